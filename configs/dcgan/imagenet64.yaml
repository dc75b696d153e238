# Full size: ImageNet at 64 px, with the batch and length of jwkweon/gan-pytorch.
# Name the folder of class folders with data.train.path=...
model: {plugin: dcgan}
data:
  train: {source: image_folder, path: ~/data/imagenet/train, size: 64, crop: random_resized, flip: true}
train: {steps: 500 epochs, batch_size: 1024}
checkpoint: {every: 30 minutes}
eval: {every: 0}
sample: {every: 1 epoch}
