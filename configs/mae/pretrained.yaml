# For sampling with published weights, which bring their own sizes:
#   graft sample configs/mae/pretrained.yaml --weights vit-mae-base --input photos --out out
model: {plugin: mae}
data:
  # It only says how pictures are prepared.
  train: {source: synthetic, size: 224, filter: bicubic, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
train: {steps: 1}
