# Full size: vqvae.yaml with SimVQ.
extends: vqvae.yaml
model:
  quantizer: {use: simvq, codebook_size: 512, codebook_dim: 64}
