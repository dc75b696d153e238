model: {plugin: averaging, patch_size: 4, width: 8, depth: 1, heads: 2, mlp_ratio: 1}
data:
  train: {source: tar, path: "shards/train-{0..1}.tar", size: 8, mean: 0.4, std: 0.3, flip: true}
  val: {source: tar, path: shards/val-0.tar, size: 8, mean: 0.4, std: 0.3}
optim:
  model: {lr: 1e-2, eps: 1e-3}
train: {steps: 8, batch_size: 6, threads: 1}
eval: {samples: false}
sample: {every: 0}
log: {every: 4, tensorboard: false}
