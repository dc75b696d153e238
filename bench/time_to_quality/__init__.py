"""The parts of quality.py. `train_peer` and `score_runs` are programs that it starts, and import PyTorch."""
