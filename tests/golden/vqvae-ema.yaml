extends: vqvae-simvq.yaml
model:
  quantizer: {use: vq, codebook_size: 32, codebook_dim: 8, ema_update: true, ema_decay: 0.9}
