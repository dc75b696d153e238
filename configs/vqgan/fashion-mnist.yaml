# Clothes in 7 x 7 tokens, with a discriminator, in under a minute on a CPU. The first run fetches the data.
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 32, num_res_blocks: 1}
  quantizer: {use: simvq, codebook_size: 256, codebook_dim: 8}
  discriminator: {use: patchgan, dim: 16, num_layers: 2}
losses:
  adversarial: {use: hinge, weight: 0.1, start: 400, adaptive: true}
  discriminator: {use: hinge, start: 300}
data:
  train: {source: idx, dataset: fashion-mnist}
  val: {source: idx, dataset: fashion-mnist, split: test, limit: 1000}
optim:
  model: {lr: 3e-3, schedule: {use: cosine, warmup: 50, floor: 3e-5}}
  discriminator: {lr: 1e-3, betas: [0.5, 0.9]}
train: {steps: 1500, batch_size: 16}
eval: {every: 500, batch_size: 100}
sample: {every: 500, count: 32}
log: {every: 100}
