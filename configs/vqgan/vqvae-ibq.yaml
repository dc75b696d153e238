# Full size: vqvae.yaml with index backpropagation, and its entropy loss.
extends: vqvae.yaml
model:
  quantizer: {use: ibq, codebook_size: 512, codebook_dim: 64}
