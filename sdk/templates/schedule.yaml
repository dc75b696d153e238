# graft check build/my_plugin.so
# graft train config.yaml
plugin_path: build
optim:
  model: {lr: 3e-3, schedule: {use: my_plugin, warmup: 10, power: 1}}
data:
  train: {source: synthetic, size: 32}
  val: {source: synthetic, size: 32, samples: 32, seed: 1}
train: {steps: 200, batch_size: 16}
log: {every: 20}
model: {plugin: averaging, patch_size: 8, width: 32, depth: 2, heads: 2}
