# The ViT-Tiny classifier at 32 px.
model: {plugin: averaging, patch_size: 4, width: 192, depth: 12, heads: 3}
data:
  train: {source: synthetic, size: 32}
train: {steps: 10, batch_size: 64}
