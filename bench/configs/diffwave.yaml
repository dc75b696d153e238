# The BASE WaveNet vocoder, on one clip of 16,000 samples.
model: {plugin: diffwave}
data:
  train: {source: synthetic, content: audio, rate: 22050, length: 16000, mel: {}}
train: {steps: 10, batch_size: 1}
