model:
  plugin: vqgan
  autoencoder: {use: vqgan_net, dim: 32, dim_mults: [2, 1], num_res_blocks: 1, z_channels: 16}
  quantizer: {use: vq, codebook_size: 32, codebook_dim: 8}
  discriminator: {use: patchgan, dim: 8, num_layers: 2}
losses:
  reconstruction: {use: l1}
  adversarial: {weight: 0.8, adaptive: true}
optim:
  model: {lr: 5e-4, betas: [0.5, 0.9], eps: 1e-3}
  discriminator: {lr: 1e-3, betas: [0.5, 0.9], eps: 1e-3}
train: {steps: 3, batch_size: 2}
