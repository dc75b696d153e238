# The metrics whose scores make_references.py computes.
model: {plugin: parrot}
data:
  train: {source: tensors, path: pictures.safetensors}
  val: {source: tensors, path: pictures.safetensors}
metrics:
  frechet: {network: features.pt2, output: vector}
  frechet_slot: {use: frechet, slot: picture, network: features.pt2, output: maps, mean: 0.4, std: 0.3}
  frechet_wide: {use: frechet, network: features.pt2, output: flat} # More features than samples.
  kid: {network: features.pt2, output: vector}
  kid_blocks: {use: kid, slot: picture, network: features.pt2, output: tokens, block_size: 5}
  ssim: {}
  ssim_small: {use: ssim, window: 3}
  confusion: {}
  regions: {use: confusion, slot: regions}
train: {steps: 1, batch_size: 4, threads: 1}
log: {tensorboard: false}
