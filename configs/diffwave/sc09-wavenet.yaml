# Full size: unconditional spoken digits from Speech Commands, with WaveNet. 24,071,681 parameters.
# Name the data set's folder with data.train.path=... and data.val.path=...
# For the published weights of albertfgu/diffwave-sashimi, add model.wavenet.step_embed_in_residual=true.
model:
  plugin: diffwave
  wavenet: {residual_channels: 256, skip_channels: 256, blocks: 36, dilation_cycle: 12}
  diffusion: {steps: 200, beta_end: 0.02}
data:
  train:
    source: audio_folder
    path: &path ~/data/speech_commands
    include: &digits [zero/*, one/*, two/*, three/*, four/*, five/*, six/*, seven/*, eight/*, nine/*]
    split: train
    val_share: 0.01
    rate: 16000
    length: 16000
    crop: start
  val: {source: audio_folder, path: *path, include: *digits, split: val, val_share: 0.01, rate: 16000, length: 16000, crop: start}
train: {steps: 1_000_000, batch_size: 16}
checkpoint: {every: 10_000}
eval: {every: 10_000}
sample: {every: 10_000, fast_betas: [1e-4, 1e-3, 0.01, 0.05, 0.2, 0.7]}
