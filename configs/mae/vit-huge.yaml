# Full size: ViT-H/14 on ImageNet.
extends: vit-base.yaml
model: {patch_size: 14, width: 1280, depth: 32, heads: 16}
train: {micro_batch_size: 32}
