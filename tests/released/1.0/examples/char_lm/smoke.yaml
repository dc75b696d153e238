# A few seconds on forty lines, to see that everything works.
plugin_path: build
model: {plugin: char_lm, width: 32, depth: 1, heads: 2}
data:
  train: {source: text_lines, path: smoke.txt, split: train, max_length: 32}
  val: {source: text_lines, path: smoke.txt, split: val}
optim:
  model: {lr: 1e-2}
train: {steps: 100, batch_size: 16}
sample: {length: 40}
log: {every: 20}
