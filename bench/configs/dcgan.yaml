# DCGAN at 64 px, width 64.
model: {plugin: dcgan}
data:
  train: {source: synthetic, size: 64}
train: {steps: 10, batch_size: 64}
