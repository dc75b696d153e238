# A folder of your own photos, at 64 px: add data.train.path=...
model: {plugin: dcgan, generator_width: 32, discriminator_width: 32}
data:
  train: {source: image_folder, path: ~/Pictures, size: 64, crop: random_resized, area: [0.3, 1], flip: true, cache: true}
train: {steps: 5000, batch_size: 32}
checkpoint: {every: 10 minutes}
eval: {every: 0}
sample: {every: 250}
