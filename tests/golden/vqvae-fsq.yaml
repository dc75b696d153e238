extends: vqvae-simvq.yaml
model:
  quantizer: {use: fsq, levels: [8, 5, 4, 3]}
