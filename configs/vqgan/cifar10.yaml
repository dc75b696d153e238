# CIFAR-10 in 8 x 8 tokens, in about a minute on a CPU. It has no discriminator, and needs no weights.
# It reads the binary version; name its folder with data.train.path=... and data.val.path=...
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 64, num_res_blocks: 1}
  quantizer: {use: simvq, codebook_size: 1024, codebook_dim: 8}
  discriminator: {use: none}
data:
  train: {source: cifar10, path: ~/data/cifar-10-batches-bin, flip: true}
  val: {source: cifar10, path: ~/data/cifar-10-batches-bin, split: test}
optim:
  model: {lr: 3e-3, schedule: {use: cosine, warmup: 50, floor: 3e-5}}
train: {steps: 1500, batch_size: 32}
eval: {every: 500, batch_size: 100}
sample: {every: 500, count: 32}
log: {every: 100}
