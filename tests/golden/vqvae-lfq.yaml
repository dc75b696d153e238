extends: vqvae-simvq.yaml
model:
  quantizer: {use: lfq, bits: 5, entropy_temperature: 0.5}
