# Unconditional spoken digits from the Free Spoken Digit Dataset, with a small SaShiMi. Takes 0 to 4 are held out.
# Name the folder of recordings with data.train.path=... and data.val.path=...
# For a small WaveNet, add model.backbone=wavenet.
model:
  plugin: diffwave
  backbone: sashimi
  sashimi: {width: 16, blocks: 2}
  wavenet: {residual_channels: 32, skip_channels: 32, blocks: 11, dilation_cycle: 11}
  step_embed_dims: [32, 64, 64]
  audio_gain: 8
  diffusion: {steps: 50, beta_start: 1e-4, beta_end: 0.5, spacing: geometric}
data:
  train:
    source: audio_folder
    path: &path ~/data/free-spoken-digit-dataset/recordings
    exclude: &held_out ["*_[0-4].wav"]
    length: 4096
    crop: start
    cache: true
  val: {source: audio_folder, path: *path, include: *held_out, limit: 64, length: 4096, crop: start}
optim:
  model: {lr: 3e-3, betas: [0.9, 0.99], clip_norm: 1, schedule: {use: linear, warmup: 100, floor: 1e-4}}
train: {steps: 20_000, batch_size: 8}
checkpoint: {every: 10 minutes}
eval: {every: 1000}
sample: {every: 1000, count: 9, fast_betas: [1e-4, 3e-3, 0.03, 0.2, 0.7, 0.88]}
