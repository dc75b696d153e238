# The VQGAN for fashion-mnist.yaml: 8 x 8 latents of 4 channels. The first run fetches the data.
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 32, num_res_blocks: 1}
  quantizer: {use: simvq, codebook_size: 1024, codebook_dim: 4}
  discriminator: {use: none}
data:
  train: {source: idx, dataset: fashion-mnist, pad: 2}
  val: {source: idx, dataset: fashion-mnist, split: test, pad: 2, limit: 1000}
optim:
  model: {lr: 3e-3, schedule: {use: cosine, warmup: 50, floor: 3e-5}}
train: {steps: 2000, batch_size: 32}
eval: {batch_size: 100}
log: {every: 250}
