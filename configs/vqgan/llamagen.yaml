# Full size: LlamaGen's tokenizer (arXiv:2406.06525), with many short codes on the unit sphere.
# It needs what taming.yaml needs.
extends: taming.yaml
model:
  quantizer: {codebook_size: 16384, codebook_dim: 8, l2_normalize: true}
losses:
  reconstruction: {use: l2}
  adversarial: {weight: 0.5, start: 20_001, adaptive: false}
optim:
  model: &adam {lr: 1e-4, betas: [0.9, 0.95], clip_norm: 1.0}
  discriminator: *adam
train: {steps: 400_000, batch_size: 128, micro_batch_size: 16}
eval: {every: 20_000}
