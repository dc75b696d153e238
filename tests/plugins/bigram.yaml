model: {plugin: bigram}
data:
  train: {source: counting}
optim:
  model: {lr: 0.1, eps: 1e-3}
train: {steps: 5, batch_size: 32, threads: 1}
eval: {every: 0}
log: {every: 1}
