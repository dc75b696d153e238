# Clothes and shoes in a few minutes on a CPU. The first run fetches the data.
plugin_path: build
model: {plugin: wgan_gp, latent_dim: 64, width: 16}
data:
  train: {source: idx, dataset: fashion-mnist, pad: 2}
  val: {source: idx, dataset: fashion-mnist, split: test, pad: 2, limit: 1000}
optim:
  generator: {lr: 2e-3, betas: [0.5, 0.9], schedule: {use: linear, floor: 1e-4}}
  critic: {lr: 1e-3, betas: [0.5, 0.9], schedule: {use: linear, floor: 1e-4}}
train: {steps: 1500, batch_size: 32}
eval: {every: 250, batch_size: 100}
sample: {every: 50, count: 64}
