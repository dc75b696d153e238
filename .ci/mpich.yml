# For .ci/launchers.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mpich=5.0.2
