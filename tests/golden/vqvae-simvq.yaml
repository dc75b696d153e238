model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 24}
  quantizer: {use: simvq, codebook_size: 32, codebook_dim: 8}
  discriminator: {use: none}
optim:
  model: {lr: 2e-3, betas: [0.9, 0.999], eps: 1e-3}
train: {steps: 3, batch_size: 4}
