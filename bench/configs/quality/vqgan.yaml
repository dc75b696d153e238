# The small recipe as it is.
extends: ../../../configs/vqgan/fashion-mnist.yaml
checkpoint: {every: 150}
