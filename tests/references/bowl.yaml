model: {plugin: bowl}
data:
  train: {source: tensors, path: seeds.safetensors}
  shuffle: false
train: {steps: 20, batch_size: 2, threads: 1}
checkpoint: {every: 0}
log: {every: 1, tensorboard: false}
eval: {every: 0}
