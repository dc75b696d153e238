# The tutorial's pre-training as it is, with its four epochs in steps.
extends: ../../../configs/mae/fashion-mnist.yaml
train: {steps: 3748}
checkpoint: {every: 625}
