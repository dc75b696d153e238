# Clothes and shoes in about a minute on a CPU. The first run fetches the data.
model: {plugin: dcgan, generator_width: 24, discriminator_width: 16}
data:
  train: {source: idx, dataset: fashion-mnist, pad: 2}
optim:
  generator: {lr: 1e-3, schedule: {use: linear, floor: 1e-4}}
  discriminator: {lr: 1e-3, schedule: {use: linear, floor: 1e-4}}
train: {steps: 1500, batch_size: 32}
checkpoint: {every: 500}
eval: {every: 0}
sample: {every: 50, count: 64}
