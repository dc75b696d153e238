# A few seconds on generated tones, to see that everything works. For SaShiMi, add model.backbone=sashimi.
model:
  plugin: diffwave
  wavenet: {residual_channels: 8, skip_channels: 8, blocks: 3, dilation_cycle: 3}
  sashimi: {width: 4, blocks: 1, pool: [4]}
  step_embed_dims: [8, 16, 16]
  mel_upsample: [4, 4]
  diffusion: {steps: 8, beta_end: 0.3}
data:
  train: {source: synthetic, content: audio, samples: 256, rate: 8000, length: 256, mel: {bands: 8, fft: 64, hop: 16}}
  val: {source: synthetic, content: audio, samples: 16, seed: 1, rate: 8000, length: 256, mel: {bands: 8, fft: 64, hop: 16}}
optim:
  model: {lr: 1e-2}
train: {steps: 60, batch_size: 8}
checkpoint: {every: 20}
eval: {every: 30}
sample: {every: 20, count: 2}
log: {every: 10}
