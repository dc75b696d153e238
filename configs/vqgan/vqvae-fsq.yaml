# Full size: vqvae.yaml with finite scalar quantization.
extends: vqvae.yaml
model:
  quantizer: {use: fsq, levels: [8, 8, 8]}
