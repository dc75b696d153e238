model: {plugin: duel}
losses:
  penalty: {use: penalty, slot: critic, weight: 0.5}
data:
  train: {source: synthetic, samples: 128, size: 4}
optim:
  generator: &adam {use: adam, lr: 1e-2, eps: 1e-3}
  critic: *adam
train: {steps: 5, batch_size: 32, threads: 1}
eval: {every: 0}
log: {every: 1}
