# A few seconds on generated data, to see that everything works.
plugin_path: build
model: {plugin: wgan_gp, latent_dim: 16, width: 4}
data:
  train: {source: synthetic, samples: 256, size: 16}
  val: {source: synthetic, samples: 32, size: 16, seed: 1}
optim:
  generator: {lr: 1e-3}
  critic: {lr: 1e-3}
train: {steps: 40, batch_size: 16}
sample: {count: 16}
log: {every: 10}
