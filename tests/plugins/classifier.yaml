model: {plugin: classifier}
data:
  train: {source: synthetic, samples: 128, size: 8}
  val: {source: synthetic, samples: 37, size: 8, seed: 1}
optim:
  model: {use: adamw, lr: 1e-2, eps: 1e-3}
train: {steps: 20, batch_size: 32, threads: 1}
checkpoint: {every: 0}
eval: {every: 0}
sample: {every: 0, count: 4}
log: {every: 1}
