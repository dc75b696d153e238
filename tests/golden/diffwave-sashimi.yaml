extends: diffwave-wavenet.yaml
model:
  backbone: sashimi
  sashimi: {width: 6, blocks: 2, pool: [4, 2]}
  step_embed_dims: [16, 12, 512]
