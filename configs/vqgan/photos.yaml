# A folder of your own photos, in crops of 64 px with 16 x 16 tokens. Name it with data.train.path=... and
# data.val.path=...; a tenth of the files is held out. For sharper results, run `graft fetch lpips` and add
# losses.lpips.weight=1, which makes a step several times slower.
model:
  plugin: vqgan
  autoencoder: {use: simple_cnn, hidden_dim: 64}
  quantizer: {use: simvq, codebook_size: 1024, codebook_dim: 8}
  discriminator: {use: patchgan, dim: 16, num_layers: 2}
losses:
  reconstruction: {use: l1}
  lpips: {use: lpips, slot: reconstruction, weight: 0}
  adversarial: {use: hinge, weight: 0.1, start: 1200, adaptive: true}
  discriminator: {use: hinge, start: 1000}
data:
  train: {source: image_folder, path: ~/Pictures, labels: false, split: train, resize: [128, 320], size: 64, crop: random, flip: true, cache: true}
  val: {source: image_folder, path: ~/Pictures, labels: false, split: val, resize: 192, size: 64}
optim:
  model: {lr: 2e-3, schedule: {use: cosine, warmup: 50, floor: 1e-4}}
  discriminator: {lr: 2e-4, betas: [0.5, 0.9]}
train: {steps: 2000, batch_size: 8}
checkpoint: {every: 10 minutes}
eval: {every: 500}
sample: {every: 500, count: 8}
