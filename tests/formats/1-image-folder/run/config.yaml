model:
  plugin: averaging
  patch_size: [4]
  width: 8
  depth: 1
  heads: 2
  mlp_ratio: 1.0
  norm_eps: 1e-06
  classes: 0
  pooling: class_token
  linear_probe: false
  dropout: 0.0
  drop_path: 0.0
  layer_decay: 1.0
  frames: 0
  init_grid: [0]
sample:
  top: 5
  logits: false
  every: 0
  count: 36
  fit: true
seed: 3
train:
  steps: 8
  batch_size: 6
  micro_batch_size: 0
  precision: fp32
  loss_scale: 65536.0
  loss_scale_growth: 2000
  max_skips: 50
  max_time: 0
  device: auto
  threads: 1
  kernels: cpu_kernels
  cudnn_benchmark: true
  tf32: false
checkpoint:
  every: 2
  keep: 0
  keep_steps: []
  best_mode: auto
average:
  steps: []
  last: 0
  best: 0
  norm_batches: 100
eval:
  every: 1000
  samples: false
log:
  every: 4
  histograms: 1 epoch
  tensorboard: false
distributed:
  timeout: 30 minutes
  bucket_mb: 25.0
losses:
  cross_entropy:
    slot: classification
    weight: 1.0
    start: 0
    use: cross_entropy
    label_smoothing: 0.1
optim:
  model:
    use: adamw
    lr: 0.02
    schedule:
      use: constant
      warmup: 0
      start: 0.0
      clock: step
    clip_norm: 0.0
    ema:
      decay: 0.0
      warmup: none
      inv_gamma: 1.0
      power: 0.6666666666666666
    weight_decay: 0.05
    betas: [0.9, 0.999]
    eps: 0.001
    groups:
      no_decay:
        match: []
        max_rank: 1
        weight_decay: 0.0
        lr_scale: 1.0
        frozen: false
      tokens:
        match: [cls_token, pos_embed]
        weight_decay: 0.0
        lr_scale: 1.0
        frozen: false
data:
  prefetch: 2
  shuffle: true
  on_error: replace
  max_bad_share: 0.2
  train:
    source: image_folder
    path: /tmp/graft-1.0.0/pictures
    include: []
    exclude: []
    labels: true
    split: train
    val_share: 0.25
    split_seed: 0
    cache: false
    box: []
    resize: [10]
    pad: 0
    crop: random
    area: [0.08, 1.0]
    aspect: [0.75, 1.3333333333333333]
    flip: true
    fast_decode: true
    mean: [0.5]
    std: [0.5]
    filter: bilinear
    size: [8]
  val:
    source: image_folder
    path: /tmp/graft-1.0.0/pictures
    include: []
    exclude: []
    labels: true
    split: val
    val_share: 0.25
    split_seed: 0
    cache: false
    box: []
    resize: []
    pad: 0
    crop: center
    area: [0.08, 1.0]
    aspect: [0.75, 1.3333333333333333]
    flip: false
    fast_decode: true
    mean: [0.5]
    std: [0.5]
    filter: bilinear
    size: [8]
init_skip: []
