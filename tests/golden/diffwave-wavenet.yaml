model:
  plugin: diffwave
  wavenet: {residual_channels: 12, skip_channels: 10, blocks: 7, dilation_cycle: 4}
  step_embed_dims: [16, 24, 20]
  diffusion: {steps: 8, beta_start: 1e-4, beta_end: 0.3}
optim:
  model: {use: adam, lr: 5e-3, eps: 1e-3}
train: {steps: 3, batch_size: 3}
