# Full size: the DiffWave paper's BASE vocoder on LJSpeech. 2,637,305 parameters.
# Name the folder of WAV files with data.train.path=... and data.val.path=...
model: {plugin: diffwave, mel_distance: true}
data:
  train: {source: audio_folder, path: ~/data/LJSpeech-1.1/wavs, split: train, val_share: 0.005, rate: 22050, length: 16000, crop: random, mel: {}}
  val: {source: audio_folder, path: ~/data/LJSpeech-1.1/wavs, split: val, val_share: 0.005, rate: 22050, length: 64000, crop: start, mel: {}}
train: {steps: 1_000_000, batch_size: 16}
checkpoint: {every: 1000}
eval: {every: 10_000, batch_size: 4}
sample: {every: 10_000, sampler: fast}
