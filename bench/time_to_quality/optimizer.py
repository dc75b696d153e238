"""A recipe's update at PyTorch's best speed: one fused call for each weight decay."""

from collections import defaultdict
from typing import Any

import torch
from peers.base import Config
from peers.settings import decay_of, rate_at


class FusedOptimizer:
    def __init__(self, network: Any, settings: Config) -> None:
        self.settings = settings
        self.weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        by_decay = defaultdict(list)
        for name, weight in self.weights.items():
            by_decay[decay_of(settings, name, weight.dim())].append(weight)
        self.inner = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[settings["use"]](
            [{"params": weights, "weight_decay": decay} for decay, weights in by_decay.items()],
            betas=tuple(settings["betas"]),
            eps=settings["eps"],
            fused=True,
        )

    def schedule(self, step: int, length: int) -> None:
        for group in self.inner.param_groups:
            group["lr"] = rate_at(self.settings, step, length)

    def step(self) -> None:
        if limit := self.settings["clip_norm"]:
            torch.nn.utils.clip_grad_norm_(self.weights.values(), limit, foreach=True)
        self.inner.step()

    def zero_grad(self) -> None:
        self.inner.zero_grad()
