"""What the peers have in common."""

from collections.abc import Callable
from typing import Any

import torch

Config = dict[str, Any]
Tensors = dict[str, torch.Tensor]
Module: Any = torch.nn.Module  # Type checks run without PyTorch.
COMPILE_MODES = {"compile": "default", "reduce-overhead": "reduce-overhead"}


def channels_of(config: Config) -> int:
    return int(config["data"]["train"].get("channels", 3))


class Peer:
    """One family's training step, at the sizes of graft's resolved config."""

    def __init__(self, config: Config, networks: dict[str, Any], variant: str, device: str) -> None:
        self.config = config
        self.variant = variant
        self.batch_size: int = config["train"]["batch_size"]
        self.networks = torch.nn.ModuleDict(networks).to(device)
        self.format = torch.contiguous_format if variant == "eager" else torch.channels_last
        self.networks.to(memory_format=self.format)
        self.optimizers = {name: self.make_optimizer(name) for name in networks}

    def make_optimizer(self, network: str) -> Any:
        settings = self.config["optim"][network]
        return {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[settings["use"]](
            self.networks[network].parameters(),
            lr=float(settings["lr"]),
            betas=tuple(settings["betas"]),
            fused=None if self.variant == "eager" else True,
        )

    def compiled(self, function: Any) -> Callable[..., Any]:
        mode = COMPILE_MODES.get(self.variant)
        result: Callable[..., Any] = torch.compile(function, mode=mode) if mode else function
        return result

    def update(self, network: str, loss: torch.Tensor) -> None:
        with torch.autocast("cuda" if loss.is_cuda else "cpu", enabled=False):
            loss.backward()
            self.optimizers[network].step()
        self.optimizers[network].zero_grad()
        torch.clear_autocast_cache()  # It holds casts of the old weights.

    def images(self) -> torch.Tensor:
        side = self.config["data"]["train"]["size"][0]
        return torch.rand(self.batch_size, channels_of(self.config), side, side) * 2 - 1

    def draw_batch(self) -> Tensors:
        """Random data and draws, as `graft probe` takes them."""
        raise NotImplementedError

    def step(self, batch: Tensors) -> Tensors:
        """Trains on the batch, and returns the losses under the names of graft's terms."""
        raise NotImplementedError
