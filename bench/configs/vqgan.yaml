# The VQGAN of "Taming Transformers" at 64 px, with the discriminator on and without LPIPS.
model:
  plugin: vqgan
  autoencoder: {use: vqgan_net}
  quantizer: {use: vq, codebook_size: 1024, codebook_dim: 256}
  discriminator: {use: patchgan}
losses:
  reconstruction: {use: l1}
  adversarial: {weight: 0.8, adaptive: true}
data:
  train: {source: synthetic, size: 64}
optim:
  model: &adam {use: adam, lr: 5.4e-5, betas: [0.5, 0.9]}
  discriminator: *adam
train: {steps: 10, batch_size: 4}
