# A few seconds on generated data, to see that everything works.
plugin_path: build
model: {plugin: self_distillation, patch_size: 4, width: 16, depth: 2, heads: 2, prototypes: 16}
data:
  train: {source: synthetic, samples: 256, size: 16, transforms: [shifted_views]}
  val: {source: synthetic, samples: 32, size: 16, seed: 1, transforms: [shifted_views]}
train: {steps: 40, batch_size: 16}
log: {every: 10}
