# Linters, and the Python programs that cross-check graft's reports. Apart from the main
# environment, because TensorBoard and LibTorch need different versions of protobuf.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22=22.1 # For the headers that clang-tidy takes from the compiler.
  - clang-tools=22.1
  - mypy=1.20
  - numpy=2.5
  - pillow=12.3
  - pytest=9.1
  - python=3.12
  - pyyaml=6.0
  - ruff=0.16
  - shellcheck=0.11
  - tensorboard=2.20
  - types-pyyaml=6.0
  - wandb=0.25
