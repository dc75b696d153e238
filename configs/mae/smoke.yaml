# A few seconds on generated data, to see that everything works.
model: {plugin: mae, patch_size: 8, width: 32, depth: 2, heads: 2, decoder_width: 16, decoder_depth: 1, decoder_heads: 2}
data:
  train: {source: synthetic, samples: 256, size: 32}
  val: {source: synthetic, samples: 48, size: 32, seed: 1}
optim:
  model: {lr: 3e-3}
train: {steps: 60, batch_size: 16}
checkpoint: {every: 20}
eval: {every: 30}
sample: {every: 20, count: 16}
log: {every: 10}
