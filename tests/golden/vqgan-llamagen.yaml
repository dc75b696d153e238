model:
  plugin: vqgan
  autoencoder: {use: vqgan_net, dim: 32, dim_mults: [1, 1, 1], num_res_blocks: 1, z_channels: 16}
  quantizer: {use: vq, codebook_size: 32, codebook_dim: 8, l2_normalize: true}
  discriminator: {use: patchgan, dim: 4, num_layers: 3}
losses:
  adversarial: {weight: 0.5}
  lecam: {use: lecam, slot: discriminator, weight: 0.3}
optim:
  model:
    use: adamw
    lr: 1e-3
    betas: [0.9, 0.95]
    eps: 1e-3
    weight_decay: 1.0
    clip_norm: 1.0
    groups: &groups {no_decay: {match: ["*bias*", "*norm*", "*codebook*"], weight_decay: 0}}
    ema: {decay: 0.55, warmup: crowsonkb}
  discriminator: {use: adamw, lr: 2e-3, betas: [0.9, 0.95], eps: 1e-3, weight_decay: 0.5, clip_norm: 1.0, groups: *groups}
train: {steps: 3, batch_size: 5, micro_batch_size: 3}
probe:
  rename:
    losses.lecam.ema_real_logits_mean: discriminator.ema_real_logits_mean
    losses.lecam.ema_fake_logits_mean: discriminator.ema_fake_logits_mean
