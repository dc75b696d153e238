# A small Transformer learns clothes and shoes without labels, in a few minutes on a CPU. The first run fetches the data.
plugin_path: build
model: {plugin: self_distillation}
data:
  train: {source: idx, dataset: fashion-mnist, transforms: [shifted_views]}
  val: {source: idx, dataset: fashion-mnist, limit: 2000, transforms: [shifted_views]}
optim:
  student: {use: muon, lr: 3e-3, adjust_lr: match_rms_adamw, adamw: {match: [prototypes]}, schedule: {use: warmup_stable_decay, warmup: 50, decay: 400}}
  probe: {schedule: {use: cosine}}
train: {steps: 1500, batch_size: 64}
eval: {every: 500}
sample: {every: 0, count: 144}
