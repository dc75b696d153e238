# A vocoder for one speaker of the Free Spoken Digit Dataset, in minutes on a CPU. Takes 0 to 4 are held out.
# Name the folder of recordings with data.train.path=... and data.val.path=...
model:
  plugin: diffwave
  wavenet: {residual_channels: 24, skip_channels: 24, blocks: 8, dilation_cycle: 8}
  step_embed_dims: [32, 64, 64]
  mel_upsample: [8, 8]
  mel_distance: true
data:
  train:
    source: audio_folder
    path: &path ~/data/free-spoken-digit-dataset/recordings
    include: ["*_jackson_*"]
    exclude: &held_out ["*_jackson_[0-4].wav"]
    length: 768
    crop: random
    mel: &mel {bands: 40, fft: 256, hop: 64}
    cache: true
  val: {source: audio_folder, path: *path, include: *held_out, mel: *mel}
optim:
  model: {lr: 4e-3, betas: [0.9, 0.99], clip_norm: 1, schedule: {use: linear, warmup: 100, floor: 1e-4}}
train: {steps: 4000, batch_size: 6}
checkpoint: {every: 2000}
eval: {every: 2000, batch_size: 1}
sample: {every: 2000, sampler: fast}
log: {every: 200}
