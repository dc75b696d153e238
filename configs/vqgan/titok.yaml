# Full size: TiTok (arXiv:2406.07550), two transformers and 64 tokens for an image of 256 px.
# It needs what taming.yaml needs, and `graft fetch convnext-small`.
extends: taming.yaml
model:
  autoencoder: {use: titok_net}
  quantizer: {codebook_size: 4096, codebook_dim: 12, l2_normalize: true}
  discriminator: {use: titok}
losses:
  reconstruction: {use: l2}
  perceptual: {use: perceptual, network: convnext_small, weight: 0.1}
  adversarial: {weight: 0.1, start: 200_001, adaptive: false}
  lecam: {use: lecam, slot: discriminator, weight: 0.001}
optim:
  model:
    use: adamw
    lr: 1e-4
    betas: [0.9, 0.999]
    weight_decay: 1e-4
    clip_norm: 1.0
    groups: &groups {no_decay: {match: ["*ln*", "*bias*", "*embed*"], weight_decay: 0}}
    schedule: &schedule {use: cosine, warmup: 10_000, floor: 1e-5}
    ema: {decay: 0.9999, warmup: crowsonkb}
  discriminator: {use: adamw, lr: 1e-4, betas: [0.9, 0.999], weight_decay: 1e-4, clip_norm: 1.0, groups: *groups, schedule: *schedule}
train: {steps: 1_000_000, batch_size: 256, micro_batch_size: 16}
