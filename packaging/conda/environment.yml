# The tool that builds the conda packages.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63
