"""The quantizers. Each takes vectors [positions, d], and gives its output and its unweighted losses."""

import torch
from torch import nn
from torch.nn import functional

from .base import Config, Module, Tensors


def straight_through(value: torch.Tensor, smooth: torch.Tensor) -> torch.Tensor:
    return smooth + (value - smooth).detach()


class Quantizer(Module):  # type: ignore[misc]
    def __init__(self, options: Config) -> None:
        super().__init__()
        self.options = options
        self.width: int = options.get("codebook_dim") or options.get("bits") or len(options["levels"])
        if "codebook_size" in options:
            self.codebook = nn.Embedding(options["codebook_size"], self.width)

    def losses(self, z: torch.Tensor, chosen: torch.Tensor, scores: torch.Tensor) -> Tensors:
        log_p = (scores / self.options.get("entropy_temperature", 0.01)).log_softmax(1)
        shares = log_p.exp().mean(0)
        return {
            "commitment": functional.mse_loss(z, chosen.detach()),
            "codebook": functional.mse_loss(z.detach(), chosen),
            "entropy": (shares * (shares + 1e-5).log()).sum() - (log_p.exp() * log_p).sum(1).mean(),
        }

    def after_update(self) -> None:
        pass


class Vq(Quantizer):
    def codes(self) -> torch.Tensor:
        return self.codebook.weight

    def forward(self, z: torch.Tensor) -> tuple[torch.Tensor, Tensors]:
        codes, wanted = self.codes(), z
        if self.options.get("l2_normalize"):
            codes, wanted = functional.normalize(codes), functional.normalize(z)
        scores = -(wanted[:, None] - codes).square().sum(2)
        self.indices = scores.argmax(1)
        return straight_through(codes[self.indices], z), self.losses(z, codes[self.indices], scores)


class EmaVq(Vq):
    def __init__(self, options: Config) -> None:
        super().__init__(options)
        self.codebook.requires_grad_(False).weight.mul_(0.5)
        self.register_buffer("ema_sumn", 0.5 + torch.rand(options["codebook_size"]))
        self.register_buffer("ema_sumz", self.codebook.weight * self.ema_sumn[:, None])
        self.sums: list[tuple[torch.Tensor, torch.Tensor]] = []

    def forward(self, z: torch.Tensor) -> tuple[torch.Tensor, Tensors]:
        result = super().forward(z)
        members = functional.one_hot(self.indices, len(self.ema_sumn)).to(z.dtype)
        self.sums.append((members.sum(0), members.T @ z.detach()))
        return result

    def after_update(self) -> None:
        counts, vectors = (torch.stack(parts).sum(0) for parts in zip(*self.sums, strict=True))
        self.sums.clear()
        self.ema_sumn.lerp_(counts, 1 - self.options["ema_decay"])
        self.ema_sumz.lerp_(vectors, 1 - self.options["ema_decay"])
        self.codebook.weight[counts > 0] = (self.ema_sumz / self.ema_sumn[:, None])[counts > 0]


class SimVq(Vq):
    def __init__(self, options: Config) -> None:
        super().__init__(options)
        self.codebook.requires_grad_(False).weight.mul_(0.5)
        self.codebook_proj = nn.Linear(self.width, self.width)

    def codes(self) -> torch.Tensor:
        return self.codebook_proj(self.codebook.weight)


class Ibq(Quantizer):
    def forward(self, z: torch.Tensor) -> tuple[torch.Tensor, Tensors]:
        codes = self.codebook.weight
        scores = z @ codes.T
        indices = scores.argmax(1)
        output = straight_through(functional.one_hot(indices, len(codes)), scores.softmax(1)) @ codes
        losses = self.losses(z, codes[indices], scores)
        return output, losses | {"codebook": losses["codebook"] + functional.mse_loss(output, z)}


class Lfq(Quantizer):
    def forward(self, z: torch.Tensor) -> tuple[torch.Tensor, Tensors]:
        patterns = torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * self.width)
        return straight_through(z.sign(), z), self.losses(z, z.sign(), 2 * z @ patterns.T)


class Fsq(Quantizer):
    def forward(self, z: torch.Tensor) -> tuple[torch.Tensor, Tensors]:
        levels = torch.tensor(self.options["levels"], dtype=z.dtype)
        reach, offset = 1.001 * (levels - 1) / 2, (1 - levels % 2) / 2
        bounded = reach * (z + (offset / reach).atanh()).tanh() - offset
        return straight_through(bounded.round(), bounded) / (levels // 2), {}


def make_quantizer(options: Config) -> Quantizer:
    kinds = {"vq": Vq, "simvq": SimVq, "ibq": Ibq, "lfq": Lfq, "fsq": Fsq}
    return EmaVq(options) if options.get("ema_update") else kinds[options["use"]](options)
