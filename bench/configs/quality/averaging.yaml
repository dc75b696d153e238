# The small classifier as it is, with its lengths in steps. An epoch has 468.
extends: ../../../configs/averaging/fashion-mnist.yaml
model: {classes: 10}  # A probe's batch does not tell.
optim:
  model: {schedule: {warmup: 117, first_cycle: 468, cycle: 234}}
train: {steps: 2808}
checkpoint: {every: 234}
