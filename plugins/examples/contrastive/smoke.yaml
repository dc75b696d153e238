# A few seconds on generated data, to see that everything works.
plugin_path: build
model: {plugin: contrastive, width: 8}
data:
  train: {source: synthetic, samples: 256, size: 16, transforms: [cropped_views]}
  val: {source: synthetic, samples: 32, size: 16, seed: 1, transforms: [cropped_views]}
optim:
  model: {lr: 3e-3}
train: {steps: 40, batch_size: 16, sync_batch_norm: true}
log: {every: 10}
