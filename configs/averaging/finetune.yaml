# Fine-tunes a classifier from the model hub on a folder that has a folder of pictures for each class:
#   graft train configs/averaging/finetune.yaml data.train.path=photos
# The weights bring the architecture and the preprocessing, and the head is new. Any ViT will do, such as
# init=hf://google/vit-base-patch16-224.
init: hf://timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k
model: {plugin: averaging}
data:
  train: {source: image_folder, path: ~/data/photos, flip: true}
  val: {split: val}
optim:
  model: {lr: 2e-4, schedule: {use: cosine, warmup: 0.5 epochs}}
train: {steps: 5 epochs, batch_size: 16}
eval: {every: 1 epoch}
