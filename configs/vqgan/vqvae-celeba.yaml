# Full size: vqvae.yaml on CelebA's aligned faces. Name their folder with data.train.path=... and
# data.val.path=... It holds out a tenth at random, which is not the official split.
extends: vqvae.yaml
data:
  train: {path: ~/data/celeba/img_align_celeba, split: train, box: [57, 25, 128, 128], resize: 64, filter: bilinear, crop: center}
  val: {path: ~/data/celeba/img_align_celeba, split: val, box: [57, 25, 128, 128], filter: bilinear}
