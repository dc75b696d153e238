# Pre-trains on pictures of clothes, without their labels, in a minute or two on a CPU. The first run
# fetches the data.
model:
  plugin: mae
  patch_size: 4
  width: 64
  depth: 3
  heads: 4
  mlp_ratio: 2
  decoder_width: 32
  decoder_depth: 1
  decoder_heads: 2
  target: plain
data:
  train: {source: idx, dataset: fashion-mnist, mean: 0.286, std: 0.353}
  val: {source: idx, dataset: fashion-mnist, split: test, limit: 1000, mean: 0.286, std: 0.353}
optim:
  model: {lr: 4e-3, schedule: {use: cosine, warmup: 200}}
train: {steps: 4 epochs, batch_size: 64}
checkpoint: {every: 1 epoch}
eval: {every: 1 epoch, batch_size: 250, samples: false}
sample: {every: 0.25 epochs}
log: {every: 0.25 epochs}
