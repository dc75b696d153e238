model: {plugin: mirror}
data:
  train:
    source: external
    fields: {x: [3], y: [3]}
optim:
  model: {lr: 0.1}
train: {steps: 10, batch_size: 2, threads: 1}
eval: {every: 0}
sample: {every: 0}
log: {every: 1}
