# The tutorial's fine-tuning of a pretrained ResNet-18 at 64 px. The benchmark exports it, and sets model.path.
model: {plugin: exported, task: classification, classes: 10}
data:
  train: {source: idx, dataset: fashion-mnist, size: 64, filter: bilinear, channels: 3, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
optim:
  model: {use: adamw, lr: 1e-3, clip_norm: 1, schedule: {use: cosine, warmup: 10}}
train: {steps: 100, batch_size: 32}
checkpoint: {every: 20}
