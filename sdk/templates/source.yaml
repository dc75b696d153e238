# graft check build/my_plugin.so
# graft train config.yaml
plugin_path: build
# A small bundled classifier, which learns from the fields `image` and `label`.
model: {plugin: averaging, patch_size: 8, width: 32, depth: 2, heads: 2}
data:
  train: {source: my_plugin, count: 256}
  val: {source: my_plugin, count: 32}
optim:
  model: {lr: 3e-3}
train: {steps: 100, batch_size: 16}
log: {every: 20}
