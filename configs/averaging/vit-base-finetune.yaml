# Full size: fine-tunes an MAE's ViT-B/16 on ImageNet. Name the MAE's run or weights with init=...,
# and the folders of class folders with data.train.path=... and data.val.path=...
model: {plugin: averaging, patch_size: 16, width: 768, depth: 12, heads: 12, pooling: mean, drop_path: 0.1, layer_decay: 0.65}
data:
  train:
    source: image_folder
    path: ~/data/imagenet/train
    size: 224
    crop: random_resized
    filter: bicubic
    flip: true
    mean: &mean [0.485, 0.456, 0.406]
    std: &std [0.229, 0.224, 0.225]
  val: {source: image_folder, path: ~/data/imagenet/val, resize: 256, size: 224, filter: bicubic, mean: *mean, std: *std}
optim:
  model:
    lr: 5e-4
    reference_batch_size: 256
    schedule: {use: cyclic_warmup, warmup: 2 epochs, first_cycle: 20 epochs, cycle: 20 epochs}
train: {steps: 100 epochs, batch_size: 1024, micro_batch_size: 64, precision: bf16}
checkpoint: {every: 1 epoch}
eval: {every: 5 epochs}
sample: {every: 0}
average: {steps: [60 epochs, 80 epochs, 100 epochs]}  # The ends of the last three cycles.
