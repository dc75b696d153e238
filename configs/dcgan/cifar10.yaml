# Full size: CIFAR-10 at 32 px, with the batch and length of jwkweon/gan-pytorch.
# It reads the binary version; name its folder with data.train.path=...
model: {plugin: dcgan}
data:
  train: {source: cifar10, path: ~/data/cifar-10-batches-bin}
train: {steps: 500 epochs, batch_size: 1024}
checkpoint: {every: 10 epochs}
eval: {every: 0}
sample: {every: 1 epoch}
