# Full size: ViT-L/16 on ImageNet.
extends: vit-base.yaml
model: {width: 1024, depth: 24, heads: 16}
