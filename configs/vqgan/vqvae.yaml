# Full size: a VQ-VAE on ImageNet at 64 px, with 16 x 16 tokens and no discriminator.
# Name the folders with data.train.path=... and data.val.path=...
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn}
  quantizer: {use: vq, codebook_size: 512, codebook_dim: 64}
  discriminator: {use: none}
data:
  train: {source: image_folder, path: ~/data/imagenet/train, labels: false, resize: [64, 80], filter: bicubic, size: 64, crop: random, flip: true}
  val: {source: image_folder, path: ~/data/imagenet/val, labels: false, resize: 64, filter: bicubic, size: 64}
optim:
  model: {use: adam, lr: 4e-4, betas: [0.9, 0.999]}
train: {steps: 500_000, batch_size: 256}
checkpoint: {every: 30 minutes}
eval: {every: 10_000}
sample: {every: 5000, count: 32}
