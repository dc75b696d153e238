model: {plugin: averaging, patch_size: 4, width: 8, depth: 1, heads: 2, mlp_ratio: 1}
data:
  train: {source: image_folder, path: pictures, split: train, val_share: 0.25, size: 8, resize: 10, crop: random, flip: true}
  val: {source: image_folder, path: pictures, split: val, val_share: 0.25, size: 8}
checkpoint: {every: 2}
optim:
  model: {lr: 1e-2, eps: 1e-3}
train: {steps: 8, batch_size: 6, threads: 1}
eval: {samples: false}
sample: {every: 0}
log: {every: 4, tensorboard: false}
