extends: vqvae-simvq.yaml
model:
  quantizer: {use: ibq, codebook_size: 32, codebook_dim: 8, entropy_temperature: 0.5}
