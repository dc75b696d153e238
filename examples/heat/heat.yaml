# heat.c gives the batches. The model is the plugin of surrogate.cpp.
plugin_path: build
model: {plugin: surrogate}
data:
  train:
    source: external
    fields: {before: [64], after: [64]}
optim:
  model: {lr: 3e-3, schedule: {use: cosine}}
train: {steps: 600, batch_size: 16}
log: {every: 100}
