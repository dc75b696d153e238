# Clothes and shoes in a few minutes on a CPU. The first run fetches the data.
model: {plugin: dcgan, generator_width: 32, discriminator_width: 32}
data:
  train: {source: idx, dataset: fashion-mnist, pad: 2}
train: {steps: 1200, batch_size: 64}
checkpoint: {every: 400}
eval: {every: 0}
sample: {every: 50, count: 64}
