# graft check build/my_plugin.so
# graft train config.yaml
plugin_path: build
# A small bundled model that has a slot of the kind `pair`.
model: {plugin: mae, patch_size: 8, width: 32, depth: 2, heads: 2, decoder_width: 16, decoder_depth: 1, decoder_heads: 2}
losses:
  reconstruction: {use: my_plugin, scale: 0.5}
data:
  train: {source: synthetic, size: 32}
  val: {source: synthetic, size: 32, samples: 32, seed: 1}
optim:
  model: {lr: 3e-3}
train: {steps: 100, batch_size: 16}
log: {every: 20}
