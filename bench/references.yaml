# The cases that references.py writes to tests/peers. `slip` is a small change to the mathematics, which the
# test of that case must notice. Adam's eps is large, or it would turn rounding noise into whole updates.
dcgan:
  peer: dcgan
  slip: optim.generator.betas=[0.5, 0.99]
  config:
    model: {plugin: dcgan, latent_dim: 6, generator_width: 4, discriminator_width: 3}
    data: &pictures {train: {source: synthetic, size: [16, 16], classes: 5}}
    optim:
      generator: &adam {use: adam, lr: 0.004, betas: [0.5, 0.9], eps: 0.001}
      discriminator: *adam
    train: &three {steps: 3, batch_size: 3}

mae:
  peer: mae
  slip: model.norm_eps=1e-3
  config:
    model: {plugin: mae, patch_size: [4, 4], width: 12, depth: 2, heads: 3, decoder_width: 8, decoder_depth: 1,
            decoder_heads: 2, mask_ratio: 0.7}
    data: *pictures
    optim:
      model: &adamw
        <<: *adam
        use: adamw
        weight_decay: 0.5
        groups: {no_decay: {max_rank: 1, weight_decay: 0}}
        clip_norm: 0.3
        schedule: {use: cosine, warmup: 1}
    train: {steps: 4, batch_size: 3}

averaging:
  peer: averaging
  slip: losses.cross_entropy.label_smoothing=0.101
  config:
    model: {plugin: averaging, patch_size: [4, 4], width: 12, depth: 2, heads: 3, classes: 5}
    data: *pictures
    optim:
      model: {<<: *adam, schedule: {use: cyclic_warmup, warmup: 2}, ema: {decay: 0.6}}
    train: *three

diffwave-wavenet:
  peer: diffwave
  slip: model.diffusion.beta_end=0.303
  config: &wavenet
    model: &diffwave
      plugin: diffwave
      wavenet: {residual_channels: 6, skip_channels: 5, blocks: 4, dilation_cycle: 3}
      step_embed_dims: [8, 6, 7]
      mel_upsample: [2, 4]
      diffusion: {steps: 8, beta_start: 0.0001, beta_end: 0.3}
    data: {train: {source: synthetic, content: audio, length: 48}}
    optim: {model: {<<: *adam, eps: 0.01}}
    train: *three
    sample: {sampler: full}

diffwave-vocoder:
  peer: diffwave
  slip: sample.fast_betas=[0.001, 0.1, 0.41]
  config:
    <<: *wavenet
    data: &mels {train: {source: synthetic, content: audio, length: 48, mel: {bands: 4, fft: 16, hop: 8}}}
    sample: {sampler: fast, fast_betas: [0.001, 0.1, 0.4]}

# The default fast_betas begin with less noise than these two are trained on.
diffwave-sashimi:
  peer: sashimi
  slip: model.diffusion.beta_start=0.011
  config: &sashimi
    <<: *wavenet
    model: &s4
      <<: *diffwave
      backbone: sashimi
      sashimi: {width: 6, blocks: 1, pool: [4, 2]}
      diffusion: {steps: 12, beta_start: 0.01, beta_end: 0.3}
    sample: {sampler: fast}

diffwave-sashimi-vocoder:
  peer: sashimi
  slip: model.sashimi.truncate_mel=true
  config:
    <<: *sashimi
    model: {<<: *s4, sashimi: {width: 6, blocks: 1, pool: [2]}}
    data: *mels

vqgan-taming:
  peer: vqgan
  slip: losses.adversarial.weight=0.81
  config:
    model: &vqgan
      plugin: vqgan
      autoencoder: {use: vqgan_net, dim: 32, dim_mults: [2, 1], num_res_blocks: 1, z_channels: 8}
      quantizer: {use: vq, codebook_size: 16, codebook_dim: 4, l2_normalize: false}
      discriminator: {use: patchgan, dim: 4, num_layers: 2}
    losses:
      <<: &vq_terms {reconstruction: {weight: 1}, commitment: {weight: 0.25}, codebook: {weight: 1}}
      reconstruction: {use: l1, weight: 1}
      adversarial: {weight: 0.8, adaptive: true}
    data: *pictures
    optim:
      model: {<<: *adam, lr: 0.001}
      discriminator: *adam
    train: {steps: 3, batch_size: 2}

vqgan-llamagen:
  peer: tokenizer
  slip: losses.lecam.weight=0.31
  config:
    model:
      <<: *vqgan
      autoencoder: {use: vqgan_net, dim: 32, dim_mults: [1, 1], num_res_blocks: 1, z_channels: 8}
      quantizer: {use: vq, codebook_size: 16, codebook_dim: 4, l2_normalize: true}
    losses:
      <<: *vq_terms
      adversarial: {weight: 0.5}
      discriminator: {weight: 1}
      lecam: {use: lecam, slot: discriminator, weight: 0.3}
    data: *pictures
    optim:
      model: &decayed
        <<: *adam
        use: adamw
        weight_decay: 0.5
        groups: {no_decay: {match: ["*bias*", "*codebook*"], weight_decay: 0}}
        clip_norm: 1
      discriminator: {<<: *decayed, ema: {decay: 0.55, warmup: crowsonkb}}
    train: {steps: 3, batch_size: 3, micro_batch_size: 2}

vqvae-entropy:
  peer: tokenizer
  slip: model.quantizer.entropy_temperature=0.51
  config: &vqvae
    model: &cnn
      plugin: vqgan
      autoencoder: {use: simple_cnn, hidden_dim: 8, num_res_blocks: 1}
      quantizer: {use: vq, codebook_size: 16, codebook_dim: 4, entropy_temperature: 0.5}
      discriminator: {use: none}
    losses: {<<: *vq_terms, entropy: &entropy {use: value, weight: 0.1}}
    data: *pictures
    optim: {model: *adam}
    train: *three

vqvae-ema:
  peer: tokenizer
  slip: model.quantizer.ema_decay=0.81
  config:
    <<: *vqvae
    model: {<<: *cnn, quantizer: {use: vq, codebook_size: 16, codebook_dim: 4, ema_update: true, ema_decay: 0.8}}
    losses: &committed {reconstruction: {weight: 1}, commitment: {weight: 0.25}}
    train: {steps: 3, batch_size: 3, micro_batch_size: 2}

vqvae-simvq:
  peer: tokenizer
  slip: losses.commitment.weight=0.26
  config:
    <<: *vqvae
    model: {<<: *cnn, quantizer: {use: simvq, codebook_size: 16, codebook_dim: 4}}
    losses: *vq_terms

vqvae-ibq:
  peer: tokenizer
  slip: model.quantizer.entropy_temperature=0.51
  config:
    <<: *vqvae
    model: {<<: *cnn, quantizer: {use: ibq, codebook_size: 16, codebook_dim: 4, entropy_temperature: 0.5}}

vqvae-lfq:
  peer: tokenizer
  slip: model.quantizer.entropy_temperature=0.51
  config:
    <<: *vqvae
    model: {<<: *cnn, quantizer: {use: lfq, bits: 4, entropy_temperature: 0.5}}
    losses: {<<: *committed, entropy: *entropy}

vqvae-fsq:
  peer: tokenizer
  slip: model.quantizer.levels=[8, 5, 4, 5]
  config:
    <<: *vqvae
    model: {<<: *cnn, quantizer: {use: fsq, levels: [8, 5, 4, 3]}}
    losses: {reconstruction: {weight: 1}}
