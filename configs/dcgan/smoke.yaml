# A few seconds on generated data, to see that everything works.
model: {plugin: dcgan, latent_dim: 16, generator_width: 8, discriminator_width: 8}
data:
  train: {source: synthetic, samples: 256, size: 32}
  val: {source: synthetic, samples: 48, size: 32, seed: 1}
train: {steps: 60, batch_size: 16}
checkpoint: {every: 20}
eval: {every: 30}
sample: {every: 20, count: 16}
log: {every: 10}
