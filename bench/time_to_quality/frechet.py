"""The Fréchet distance between two sets of pictures, in the features of a pretrained ResNet-18."""

import math
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file

from .cases import RESNET


class Frechet:
    """Pictures are grey, in [−1, 1]. They stop after `layer3`, since 32 pixels have shrunk to 2 by then."""

    def __init__(self, weights: Path, real: torch.Tensor) -> None:
        net = timm.create_model(RESNET)
        net.load_state_dict(load_file(weights / "model.safetensors"))
        layers = net.conv1, net.bn1, net.act1, net.maxpool, net.layer1, net.layer2, net.layer3
        self.network = torch.nn.Sequential(*layers).eval().to(memory_format=torch.channels_last)
        self.mean, self.std = (torch.tensor(net.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
        self.real = self.moments(real)

    def moments(self, pictures: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = (127.5 * (pictures.clamp(-1, 1) + 1)).round() / 255
        inputs = ((pixels - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        features = torch.cat([self.network(each).mean((2, 3)) for each in inputs.split(100)]).double()
        return features.mean(0), features.T.cov()

    def __call__(self, pictures: torch.Tensor) -> float:
        if not pictures.isfinite().all():
            return math.nan
        (real_mean, real_covariance), (mean, covariance) = self.real, self.moments(pictures)
        trace_of_root = torch.linalg.eigvals(real_covariance @ covariance).real.relu().sqrt().sum()
        spread = real_covariance.trace() + covariance.trace() - 2 * trace_of_root
        return float((real_mean - mean).square().sum() + spread)
