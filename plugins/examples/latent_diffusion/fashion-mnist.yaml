# Clothes and shoes by class, in a few minutes on a CPU.
# First: graft train fashion-mnist-vqgan.yaml --run-dir runs/vqgan
plugin_path: build
model: {plugin: latent_diffusion, vqgan: runs/vqgan, width: 64, depth: 3}
data:
  train: {source: idx, dataset: fashion-mnist, pad: 2}
  val: {source: idx, dataset: fashion-mnist, split: test, pad: 2, limit: 1000}
optim:
  model: {lr: 3e-3, clip_norm: 1, schedule: {use: cosine, warmup: 100}}
train: {steps: 4000, batch_size: 32}
eval: {every: 1000, batch_size: 100, samples: false}
sample: {every: 1000, count: 60}
log: {every: 250}
