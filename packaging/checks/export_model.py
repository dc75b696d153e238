"""Exports a classifier that fits the data of configs/exported/smoke.yaml."""

import graft
import torch
from torch import nn

model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10))
graft.export(model, torch.randn(2, 3, 16, 16), "net.pt2")
