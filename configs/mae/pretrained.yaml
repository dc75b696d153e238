# For sampling with published weights, which bring their own sizes and preprocessing:
#   graft sample configs/mae/pretrained.yaml --weights hf://facebook/vit-mae-base --input photos --out out
model: {plugin: mae}
data:
  train: {source: synthetic}
  # For a bare file, which brings none: the paper's.
  assumed: {size: 224, filter: bicubic, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
train: {steps: 1}
