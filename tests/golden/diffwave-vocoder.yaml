extends: diffwave-wavenet.yaml
model:
  wavenet: {blocks: 4, dilation_cycle: 3}
  mel_upsample: [4, 8]
