# Full size: vqvae.yaml with lookup-free quantization, and its entropy loss.
extends: vqvae.yaml
model:
  quantizer: {use: lfq, bits: 9}
