# What tests/fuzz/run adds to the main environment: a compiler that has libFuzzer.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=21
  - compiler-rt=21
