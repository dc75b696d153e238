# Clothes and shoes in a minute or two on a CPU. The first run fetches the data.
model: {plugin: dcgan, generator_width: 24, discriminator_width: 16}
data:
  train: {source: idx, dataset: fashion-mnist, pad: 2}
optim:
  generator: {lr: 1e-3}
  discriminator: {lr: 5e-4}
train: {steps: 1200, batch_size: 32}
checkpoint: {every: 400}
eval: {every: 0}
sample: {every: 50, count: 64}
