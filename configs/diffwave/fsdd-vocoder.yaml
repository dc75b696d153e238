# A vocoder for one speaker of the Free Spoken Digit Dataset, in minutes on a CPU. Takes 0 to 4 are held out.
# Name the folder of recordings with data.train.path=... and data.val.path=...
model:
  plugin: diffwave
  wavenet: {residual_channels: 24, skip_channels: 24, blocks: 8, dilation_cycle: 4}
  step_embed_dims: [32, 64, 64]
  mel_upsample: [8, 8]
  # Inputs of about unit size and noise levels that are even in decibels let a short run get to the formants.
  audio_gain: 8
  mel_mean: -5.5
  mel_std: 2
  diffusion: {steps: 16, beta_start: 3e-4, beta_end: 0.7, spacing: geometric}
  mel_distance: true
data:
  train:
    source: audio_folder
    path: &path ~/data/free-spoken-digit-dataset/recordings
    include: ["*_jackson_*"]
    exclude: &held_out ["*_jackson_[0-4].wav"]
    length: 384
    crop: random
    mel: &mel {bands: 40, fft: 256, hop: 64}
    cache: true
  val: {source: audio_folder, path: *path, include: *held_out, mel: *mel}
optim:
  model: {lr: 6e-3, betas: [0.9, 0.99], clip_norm: 1, schedule: {use: linear, warmup: 100, floor: 1e-4}}
train: {steps: 6000, batch_size: 12}
checkpoint: {every: 2000}
eval: {every: 3000, batch_size: 1}
sample: {every: 2000, count: 6}
log: {every: 200}
