# Full size: the VQGAN of "Taming Transformers" on ImageNet at 256 px, with 16 x 16 tokens.
# Run `graft fetch lpips` once, and name the folders with data.train.path=... and data.val.path=...
model:
  plugin: vqgan
  autoencoder: {use: vqgan_net}
  quantizer: {use: vq, codebook_size: 1024, codebook_dim: 256}
  discriminator: {use: patchgan}
losses:
  reconstruction: {use: l1}
  lpips: {use: lpips, slot: reconstruction}
  adversarial: {use: hinge, weight: 0.8, start: 250_001, adaptive: true}
  discriminator: {use: hinge}
data:
  train: {source: image_folder, path: ~/data/imagenet/train, labels: false, resize: [256, 320], filter: bicubic, size: 256, crop: random, flip: true}
  val: {source: image_folder, path: ~/data/imagenet/val, labels: false, resize: 256, filter: bicubic, size: 256}
optim:
  model: &adam {use: adam, lr: 5.4e-5, betas: [0.5, 0.9]}
  discriminator: *adam
train: {steps: 1_000_000, batch_size: 12}
checkpoint: {every: 30 minutes}
eval: {every: 50_000}
sample: {every: 5000, count: 8}
