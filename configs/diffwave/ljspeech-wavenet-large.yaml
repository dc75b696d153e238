# Full size: the DiffWave paper's LARGE vocoder on LJSpeech. 6,914,297 parameters.
extends: ljspeech-wavenet.yaml
model:
  wavenet: {residual_channels: 128, skip_channels: 128}
  diffusion: {steps: 200, beta_end: 0.02}
sample: {fast_betas: [1e-4, 1e-3, 0.01, 0.05, 0.2, 0.7]}
