# The small vocoder, for 600 of its 6,000 steps.
extends: ../../../configs/diffwave/fsdd-vocoder.yaml
optim:
  model: {schedule: {warmup: 60}}
train: {steps: 600}
checkpoint: {every: 100}
