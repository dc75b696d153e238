# A tiny exported model with BatchNorm and dropout, and around it one of each part that could spoil a resume or leak.
model: {plugin: exported, path: ../../configs/exported/smoke.pt2, task: classification}
data:
  train:
    source: synthetic
    samples: 250
    size: 16
    transforms: [{use: rand_augment, num_ops: 1}, mixup]  # On samples, and on batches across the ranks.
  val: {source: synthetic, samples: 20, size: 16, seed: 1}
optim:
  model:
    use: muon
    ns_steps: 2
    clip_norm: 1
    schedule: {use: inverse_sqrt, warmup: 20}  # It does not depend on train.steps.
    ema: {decay: 0.99, warmup: tensorflow}
train: {steps: 1_000_000, batch_size: 8, device: cpu, threads: 1}
distributed: {shard_optimizer: true}
# The other intervals divide the first, so a job that ends at a checkpoint does nothing that a longer one would not.
checkpoint: {every: 12, keep: 2}
eval: {every: 6}
sample: {every: 4, count: 2}
log: {every: 1, histograms: 12, reporters: [csv]}
