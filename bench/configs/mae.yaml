# MAE with ViT-B at 224 px.
model: {plugin: mae}
data:
  train: {source: synthetic, size: 224}
train: {steps: 10, batch_size: 8}
