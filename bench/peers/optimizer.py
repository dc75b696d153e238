"""An update with what the benchmark leaves out: groups, clipping, schedules and averaged weights."""

from typing import Any

import torch

from .base import Config, Tensors
from .settings import decay_of, rate_at


class Optimizer:
    """Stands in for a peer's optimizer, and keeps the first step's gradients."""

    def __init__(self, network: Any, settings: Config, length: int) -> None:
        self.settings, self.length, self.steps = settings, length, 0
        self.weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        self.averages = {
            name: weight.detach().clone() for name, weight in self.weights.items() if "ema" in settings
        }
        self.first_gradients: Tensors = {}
        self.inner = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[settings["use"]](
            [
                {"params": [weight], "weight_decay": decay_of(settings, name, weight.dim())}
                for name, weight in self.weights.items()
            ],
            betas=tuple(settings["betas"]),
            eps=settings["eps"],
        )

    def step(self) -> None:
        self.steps += 1
        if self.steps == 1:
            self.first_gradients = {
                name: w.grad.clone() for name, w in self.weights.items() if w.grad is not None
            }
        if "clip_norm" in self.settings:
            torch.nn.utils.clip_grad_norm_(self.weights.values(), self.settings["clip_norm"])
        for group in self.inner.param_groups:
            group["lr"] = rate_at(self.settings, self.steps, self.length)
        self.inner.step()
        for name, average in self.averages.items():
            ema = self.settings["ema"]
            limit = {"none": 1, "crowsonkb": 1 - (1 + self.steps) ** (-2 / 3)}[ema.get("warmup", "none")]
            average.lerp_(self.weights[name].detach(), 1 - min(ema["decay"], limit))

    def zero_grad(self) -> None:
        self.inner.zero_grad()
