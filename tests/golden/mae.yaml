model: {plugin: mae, patch_size: 8, width: 48, depth: 2, heads: 3, decoder_width: 32, decoder_depth: 2, decoder_heads: 4}
optim:
  model: {lr: 5e-3, eps: 1e-3, clip_norm: 0.5}
train: {steps: 3, batch_size: 4}
