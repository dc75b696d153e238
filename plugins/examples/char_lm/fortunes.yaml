# English sayings, in a few minutes on a CPU. README.md says how to make fortunes.txt.
plugin_path: build
model: {plugin: char_lm, width: 96, depth: 3, heads: 4}
data:
  train: {source: text_lines, path: fortunes.txt, split: train, max_length: 80}
  val: {source: text_lines, path: fortunes.txt, split: val}
optim:
  model: {use: adamw, lr: 4e-3, betas: [0.9, 0.99], clip_norm: 1, schedule: {use: cosine, warmup: 100}}
train: {steps: 4000, batch_size: 16}
eval: {every: 1000, batch_size: 64, samples: false}
sample: {every: 1000}
log: {every: 250}
