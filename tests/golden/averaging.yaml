model: {plugin: averaging, patch_size: 8, width: 48, depth: 2, heads: 3, classes: 10}
optim:
  model: {use: adam, lr: 3e-3, betas: [0.9, 0.98], eps: 1e-3, schedule: {use: cyclic_warmup, warmup: 2}}
train: {steps: 3, batch_size: 6}
