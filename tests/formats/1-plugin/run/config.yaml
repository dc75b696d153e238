model:
  plugin: veteran
  noise: 0.1
seed: 0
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
  every: 1000
  keep: 3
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
sample:
  every: 0
  count: 36
  fit: true
log:
  every: 4
  histograms: 1 epoch
  tensorboard: false
distributed:
  timeout: 30 minutes
  bucket_mb: 25.0
losses:
  classes:
    slot: classes
    weight: 1.0
    start: 0
    use: veteran_brier
optim:
  model:
    use: adam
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
    betas: [0.9, 0.999]
    eps: 0.001
data:
  prefetch: 2
  shuffle: true
  on_error: replace
  max_bad_share: 0.2
  train:
    source: veteran_waves
    count: 24
    cache: false
  val:
    source: veteran_waves
    count: 9
    cache: false
init_skip: []
