# For .ci/other-libtorch.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.10.0=cpu*
