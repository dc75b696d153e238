model: {plugin: veteran}
data:
  train: {source: veteran_waves}
  val: {source: veteran_waves, count: 9}
optim:
  model: {lr: 1e-2, eps: 1e-3}
train: {steps: 8, batch_size: 6, threads: 1}
eval: {samples: false}
sample: {every: 0}
log: {every: 4, tensorboard: false}
