# Ten kinds of clothes in about a minute on a CPU. The first run fetches the data.
model: {plugin: averaging, patch_size: 14, width: 96, depth: 3, heads: 4, mlp_ratio: 2, pooling: mean}
data:
  train: {source: idx, dataset: fashion-mnist, mean: 0.286, std: 0.353}
  val: {source: idx, dataset: fashion-mnist, split: test, mean: 0.286, std: 0.353}
optim:
  model: {lr: 2e-3, betas: [0.9, 0.98], schedule: {use: cyclic_warmup, warmup: 0.25 epochs, first_cycle: 1 epoch, cycle: 0.5 epochs}}
train: {steps: 6 epochs, batch_size: 128}
checkpoint: {every: 0.5 epochs}  # At the end of each cycle, where the rate is lowest.
eval: {every: 3 epochs, batch_size: 500}
sample: {every: 0}
log: {every: 0.5 epochs}
average: {last: 4}
