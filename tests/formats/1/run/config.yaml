seed: 0
train:
  steps: 5
  batch_size: 4
  micro_batch_size: 0
  precision: fp32
  loss_scale: 65536.0
  loss_scale_growth: 2000
  max_skips: 50
  max_time: 0
  device: auto
  threads: 1
  cudnn_benchmark: true
  tf32: false
checkpoint:
  every: 1000
  keep: 1
  keep_steps: []
  best: val/loss
  best_mode: max
average:
  steps: []
  last: 0
  best: 0
  norm_batches: 100
eval:
  every: 100
  samples: false
sample:
  every: 100
  count: 1
log:
  every: 2
  histograms: 1 epoch
  tensorboard: false
distributed:
  timeout: 30 minutes
  bucket_mb: 25.0
model:
  plugin: dcgan
  variant: standard
  latent_dim: 4
  generator_width: 2
  discriminator_width: 2
data:
  prefetch: 2
  shuffle: true
  on_error: replace
  max_bad_share: 0.2
  train:
    source: synthetic
    content: images
    samples: 14
    classes: 2
    seed: 0
    box: []
    resize: []
    pad: 0
    crop: center
    area: [0.08, 1.0]
    aspect: [0.75, 1.3333333333333333]
    flip: true
    fast_decode: true
    mean: [0.5]
    std: [0.5]
    filter: bilinear
    size: [16]
    cache: false
  val:
    source: synthetic
    content: images
    samples: 4
    classes: 2
    seed: 1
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
    size: [16]
    cache: false
init_skip: []
losses:
  discriminator:
    slot: discriminator
    weight: 1.0
    start: 0
    use: bce
  generator:
    slot: generator
    weight: 1.0
    start: 0
    use: bce
optim:
  generator:
    use: adamw
    lr: 0.01
    schedule:
      use: cosine
      warmup: 2
      start: 0.0
      clock: step
      length: 10
      floor: 0.0
      cycles: 0.5
    clip_norm: 0.0
    ema:
      decay: 0.9
      warmup: tensorflow
      inv_gamma: 1.0
      power: 0.6666666666666666
    weight_decay: 0.01
    betas: [0.9, 0.999]
    eps: 0.001
  discriminator:
    use: sgd
    lr: 0.01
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
    weight_decay: 0.0
    momentum: 0.9
    nesterov: false
