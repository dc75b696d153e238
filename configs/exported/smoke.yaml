# A few seconds on generated data, to see that everything works. tests/exported/make_inputs.py exports the network.
model: {plugin: exported, path: smoke.pt2, task: classification}
data:
  train: {source: synthetic, samples: 256, size: 16, mean: 0.15, std: 0.15}
  val: {source: synthetic, samples: 48, size: 16, seed: 1, mean: 0.15, std: 0.15}
optim:
  model: {lr: 5e-3}
train: {steps: 60, batch_size: 16}
checkpoint: {every: 20}
eval: {every: 30}
sample: {every: 20, count: 8}
log: {every: 10}
