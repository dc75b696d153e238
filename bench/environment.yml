# The PyTorch that `./run bench` measures graft against. Keep it at environment.yml's LibTorch.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch=2.14.1=cpu*
  - python=3.13
  - numpy=2.5
  - pyyaml=6.0
  - safetensors=0.7
