# A few seconds on generated data. First: graft train smoke-vqgan.yaml --run-dir runs/smoke-vqgan
plugin_path: build
model: {plugin: latent_diffusion, vqgan: runs/smoke-vqgan, width: 16, depth: 1}
data:
  train: {source: synthetic, samples: 256, size: 16, classes: 4}
  val: {source: synthetic, samples: 32, size: 16, classes: 4, seed: 1}
optim:
  model: {lr: 1e-2}
train: {steps: 60, batch_size: 16}
sample: {count: 16, steps: 4}
log: {every: 10}
