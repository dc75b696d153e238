# The Free Spoken Digit Dataset, with its official split, in half a minute on a CPU. It expects a folder
# for each digit; name their parent with data.train.path=... and data.val.path=...
model: {plugin: averaging, patch_size: [32, 2], frames: 48, width: 64, depth: 3, heads: 4, mlp_ratio: 2, pooling: mean}
data:
  train:
    source: audio_folder
    path: &path ~/data/fsdd
    exclude: &test ["*_[0-4].wav"]
    mel: &mel {bands: 32, fft: 256, hop: 128}
    cache: true
  val: {source: audio_folder, path: *path, include: *test, mel: *mel, cache: true}
optim:
  model: {lr: 3e-3, betas: [0.9, 0.98], schedule: {use: cyclic_warmup, warmup: 2 epochs, first_cycle: 8 epochs, cycle: 4 epochs}}
train: {steps: 16 epochs, batch_size: 32}
checkpoint: {every: 4 epochs}  # At the end of each cycle, where the rate is lowest.
eval: {every: 4 epochs, batch_size: 300}
sample: {every: 0}
log: {every: 2 epochs}
average: {last: 3}
