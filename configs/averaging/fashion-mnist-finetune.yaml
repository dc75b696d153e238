# Learns from only 1,000 labels. Start it from a run of configs/mae/fashion-mnist.yaml with init=...;
# docs/tutorial.md compares that with starting from nothing.
extends: fashion-mnist.yaml
model: {patch_size: 4, width: 64, drop_path: 0.1}
data:
  train: {limit: 1000, flip: true}
optim:
  model: {lr: 2e-3, schedule: {warmup: 50, first_cycle: 200, cycle: 100}}
train: {steps: 600, batch_size: 50}
checkpoint: {every: 100}
eval: {every: 600}
log: {every: 100}
average: {last: 4}
