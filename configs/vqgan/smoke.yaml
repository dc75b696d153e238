# A few seconds on generated data, to see that everything works.
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 16, num_res_blocks: 0}
  quantizer: {use: vq, codebook_size: 256, codebook_dim: 4, l2_normalize: true}
  discriminator: {use: patchgan, dim: 4, num_layers: 2}
losses:
  adversarial: {start: 4, adaptive: true}
data:
  train: {source: synthetic, samples: 256, size: 32}
  val: {source: synthetic, samples: 48, size: 32, seed: 1}
optim:
  model: {lr: 2e-3}
train: {steps: 100, batch_size: 8}
checkpoint: {every: 20}
eval: {every: 50}
sample: {every: 20, count: 8}
log: {every: 10}
