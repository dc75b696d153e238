# The server that mlflow_server.py reports to.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - mlflow=3.10
  - python=3.12
