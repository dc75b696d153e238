"""An update with what the benchmark leaves out: groups, clipping, schedules and averaged weights."""

import math
from fnmatch import fnmatchcase
from typing import Any

import torch

from .base import Config, Tensors


def takes(group: Config, name: str, weight: torch.Tensor) -> bool:
    named = any(fnmatchcase(name, pattern) for pattern in group.get("match", ["*"]))
    return named and bool(weight.dim() <= group.get("max_rank", math.inf))


def rate_factor(schedule: Config, step: int, length: int) -> float:
    warmup = int(schedule.get("warmup", 0))
    if schedule["use"] == "cyclic_warmup":
        return min(step, warmup) / max(step, warmup)
    if step <= warmup:
        return (step - 1) / warmup
    progress = (step - 1 - warmup) / (length - warmup)
    return {"constant": 1.0, "cosine": (1 + math.cos(math.pi * progress)) / 2}[schedule["use"]]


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
                {"params": [weight], "weight_decay": self.decay_of(name)}
                for name, weight in self.weights.items()
            ],
            betas=tuple(settings["betas"]),
            eps=settings["eps"],
        )

    def decay_of(self, name: str) -> float:
        groups = [
            group
            for group in self.settings.get("groups", {}).values()
            if takes(group, name, self.weights[name])
        ]
        return float([self.settings, *groups][-1].get("weight_decay", 0))

    def step(self) -> None:
        self.steps += 1
        if self.steps == 1:
            self.first_gradients = {
                name: w.grad.clone() for name, w in self.weights.items() if w.grad is not None
            }
        if "clip_norm" in self.settings:
            torch.nn.utils.clip_grad_norm_(self.weights.values(), self.settings["clip_norm"])
        factor = rate_factor(self.settings.get("schedule", {"use": "constant"}), self.steps, self.length)
        for group in self.inner.param_groups:
            group["lr"] = self.settings["lr"] * factor
        self.inner.step()
        for name, average in self.averages.items():
            ema = self.settings["ema"]
            limit = {"none": 1, "crowsonkb": 1 - (1 + self.steps) ** (-2 / 3)}[ema.get("warmup", "none")]
            average.lerp_(self.weights[name].detach(), 1 - min(ema["decay"], limit))

    def zero_grad(self) -> None:
        self.inner.zero_grad()
