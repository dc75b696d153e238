# For classifying with Google's published weights, which bring their own sizes and class names:
#   graft sample configs/averaging/pretrained.yaml --weights vit-base-patch16-224 --input photos --out out
model: {plugin: averaging}
data:
  # It only says how pictures are prepared.
  train: {source: synthetic, classes: 1, size: 224, crop: none, fast_decode: false, mean: 0.5, std: 0.5}
train: {steps: 1}
