model: {plugin: dcgan, latent_dim: 16, generator_width: 6, discriminator_width: 4}
optim:
  generator: &adam {use: adam, lr: 1e-3, betas: [0.5, 0.999], eps: 1e-3}
  discriminator: *adam
train: {steps: 3, batch_size: 4}
probe:
  rename:
    loss.discriminator.real: loss.d_real
    loss.discriminator.fake: loss.d_fake
