model: {plugin: witness}
data:
  train: {source: witness}
  val: {source: witness}
  shuffle: false
optim:
  line: {use: sgd, lr: 0.05, momentum: 0}
train: {steps: 3, batch_size: 4, micro_batch_size: 2}
eval: {every: 3, batch_size: 3}
sample: {every: 3, count: 2}
log: {every: 1}
