# The VQGAN for smoke.yaml.
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 16, num_res_blocks: 0}
  quantizer: {use: vq, codebook_size: 256, codebook_dim: 4, l2_normalize: true}
  discriminator: {use: none}
data:
  train: {source: synthetic, samples: 256, size: 16, classes: 4}
optim:
  model: {lr: 2e-3}
train: {steps: 60, batch_size: 8}
eval: {every: 0}
