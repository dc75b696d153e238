# A few seconds on generated data, to see that everything works.
model: {plugin: averaging, patch_size: 8, width: 32, depth: 2, heads: 2}
data:
  train: {source: synthetic, samples: 256, size: 32, mean: 0.15, std: 0.15}
  val: {source: synthetic, samples: 48, size: 32, seed: 1, mean: 0.15, std: 0.15}
optim:
  model: {lr: 2e-3, schedule: {use: cyclic_warmup, warmup: 10, first_cycle: 20, cycle: 20}}
train: {steps: 60, batch_size: 16}
checkpoint: {every: 20}
eval: {every: 30}
sample: {every: 20, count: 16}
log: {every: 10}
