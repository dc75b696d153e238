# Full size: vqvae.yaml with codes that are moving averages.
extends: vqvae.yaml
model:
  quantizer: {ema_update: true}
