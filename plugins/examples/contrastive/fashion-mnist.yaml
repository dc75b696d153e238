# Features of clothes and shoes without labels, in a few minutes on a CPU. The first run fetches the data.
plugin_path: build
model: {plugin: contrastive}
data:
  train: {source: idx, dataset: fashion-mnist, transforms: [cropped_views]}
  val: {source: idx, dataset: fashion-mnist, limit: 2000, transforms: [cropped_views]}
optim:
  model: {use: lamb, lr: 1e-2, schedule: {use: one_cycle, pct_start: 0.1}}
  probe: {schedule: {use: cosine}}
metrics:
  confusion: {slot: probe}
train: {steps: 1000, batch_size: 128, sync_batch_norm: true}
eval: {every: 250}
sample: {every: 0, count: 500}
