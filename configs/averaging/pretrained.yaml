# For classifying with published weights, which bring their own sizes, class names and preprocessing:
#   graft sample configs/averaging/pretrained.yaml --weights hf://google/vit-base-patch16-224 --input photos --out out
model: {plugin: averaging}
data:
  train: {source: synthetic, classes: 1}
  # For a bare file, which brings none: Google's.
  assumed: {size: 224, crop: none, fast_decode: false, mean: 0.5, std: 0.5}
train: {steps: 1}
