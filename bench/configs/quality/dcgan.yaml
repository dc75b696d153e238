# The README's recipe as it is.
extends: ../../../configs/dcgan/fashion-mnist.yaml
checkpoint: {every: 150}
