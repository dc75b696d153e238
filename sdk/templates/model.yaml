# graft check build/my_plugin.so config.yaml
# graft train config.yaml
plugin_path: build
model: {plugin: my_plugin, width: 16}
losses:
  reconstruction: {use: l2}
data:
  # For your own pictures: {source: image_folder, path: photos, size: 32}
  train: {source: synthetic, size: 32}
  val: {source: synthetic, size: 32, samples: 32, seed: 1}
optim:
  model: {lr: 3e-3}
train: {steps: 100, batch_size: 16}
sample: {count: 16}
log: {every: 20}
