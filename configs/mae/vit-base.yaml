# Full size: ViT-B/16 on ImageNet, with the recipe of facebookresearch/mae.
# Name the folder of photos with data.train.path=...
model: {plugin: mae, patch_size: 16, width: 768, depth: 12, heads: 12, mask_ratio: 0.75, target: patch_norm}
data:
  train:
    source: image_folder
    path: ~/data/imagenet/train
    size: 224
    crop: random_resized
    area: [0.2, 1]
    filter: bicubic
    flip: true
    mean: [0.485, 0.456, 0.406]
    std: [0.229, 0.224, 0.225]
optim:
  model: {lr: 1.5e-4, reference_batch_size: 256, schedule: {use: cosine, warmup: 40 epochs}}
train: {steps: 800 epochs, batch_size: 4096, micro_batch_size: 64, precision: bf16}
checkpoint: {every: 30 minutes}
eval: {every: 0}
sample: {every: 10 epochs, count: 8}
