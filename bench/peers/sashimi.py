"""DiffWave with SaShiMi. S4 is computed from dense state matrices, so this is for tiny sizes only."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .base import Config, Module
from .diffwave import Conditioned, DiffWave, Normed, as_conv

STATES = 64


def with_conjugates(parts: torch.Tensor) -> torch.Tensor:
    half = torch.view_as_complex(parts)
    return torch.cat([half, half.conj()], -1)


class Kernel(Module):  # type: ignore[misc]
    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        for name, rows in ("C", 2), ("B", 1), ("P", 1):
            self.register_parameter(name, nn.Parameter(0.1 * torch.randn(rows, width, STATES // 2, 2)))
        self.log_dt = nn.Parameter(torch.full((width,), -2.0))
        self.inv_w_real = nn.Parameter(torch.randn(width, STATES // 2))
        self.w_imag = nn.Parameter(torch.randn(width, STATES // 2))
        self.register_buffer("L", torch.tensor(length))

    def forward(self) -> torch.Tensor:
        """The taps [past and future, channels, L]. The stored C is the read-out times I - A^L."""
        poles = with_conjugates(torch.stack([-self.inv_w_real.exp(), self.w_imag], -1))
        p, b = with_conjugates(self.P)[0, ..., None], with_conjugates(self.B)[0, ..., None]
        dt, eye = self.log_dt.exp()[:, None, None], torch.eye(STATES)
        half = dt / 2 * (poles.diag_embed() - p @ p.mH)
        a, states = torch.linalg.solve(eye - half, eye + half), [torch.linalg.solve(eye - half, dt * b)]
        while len(states) < self.L:
            states.append(a @ states[-1])
        readout = with_conjugates(self.C).transpose(0, 1) @ (eye - a.matrix_power(len(states))).inverse()
        return (readout @ torch.cat(states, 2)).real.transpose(0, 1)


class S4(Module):  # type: ignore[misc]
    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.D = nn.Parameter(torch.randn(1, width))
        self.kernel = nn.ModuleDict({"kernel": Kernel(width, length)})
        self.output_linear = nn.Sequential(nn.Conv1d(width, 2 * width, 1), nn.GLU(1))

    def forward(self, u: torch.Tensor) -> torch.Tensor:
        past, future = self.kernel.kernel()
        taps = torch.cat([past.flip(1), future], 1)
        y = functional.conv1d(functional.pad(u, (u.size(2) - 1, u.size(2))), taps[:, None], groups=len(taps))
        return self.output_linear(functional.gelu(y + self.D[..., None] * u))


class Norm(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.m, self.s = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.ones(1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.s * (x - x.mean(1, keepdim=True) + self.m) / x.std(1, correction=0, keepdim=True)


class Block(Conditioned):
    def __init__(self, model: Config, bands: int, width: int, length: int, pooled: int) -> None:
        super().__init__()
        self.pooled = pooled
        self.fc_t = nn.Linear(model["step_embed_dims"][2], width)
        self.norm1, self.norm2, self.layer = Norm(), Norm(), S4(width, length)
        wide, narrow = as_conv(Normed((2 * width, width, 1))), as_conv(Normed((width, 2 * width, 1)))
        self.ff = nn.ModuleDict({"ff": nn.Sequential(wide, nn.GELU(), narrow)})
        self.add_conditioner(model, bands, width)

    def forward(self, x: torch.Tensor, embedding: torch.Tensor, mel: torch.Tensor | None) -> torch.Tensor:
        x = x + self.layer(self.norm1(x) + self.fc_t(embedding)[..., None])
        if mel is not None:
            frames = self.upsampled(mel, x.size(2) * self.pooled)
            x = x + self.mel_conv(functional.avg_pool1d(frames, self.pooled))
        return x + self.ff.ff(self.norm2(x))


class Pool(Module):  # type: ignore[misc]
    """Moves `down` neighbouring samples into channels, mixes the channels, and moves `up` out of them."""

    def __init__(self, inputs: int, outputs: int, down: int = 1, up: int = 1) -> None:
        super().__init__()
        self.down, self.up = down, up
        self.linear = as_conv(Normed((outputs * up, inputs * down, 1)))

    def forward(self, x: torch.Tensor, *_: Any) -> torch.Tensor:
        x = self.linear(x.unflatten(2, (-1, self.down)).transpose(2, 3).flatten(1, 2))
        return x.unflatten(1, (-1, self.up)).transpose(2, 3).flatten(2)


class Network(Module):  # type: ignore[misc]
    def __init__(self, model: Config, bands: int, length: int) -> None:
        super().__init__()
        sizes, (first, second, third) = model["sashimi"], model["step_embed_dims"]
        width, pooled = sizes["width"], 1
        self.fc_t1, self.fc_t2 = nn.Linear(first, second), nn.Linear(second, third)
        self.init_conv = nn.Sequential(as_conv(Normed((width, 1, 1))), nn.ReLU())
        self.norm = Norm()
        self.final_conv = nn.Sequential(
            as_conv(Normed((width, width, 1))), nn.ReLU(), as_conv(nn.Conv1d(width, 1, 1))
        )

        def stage() -> list[Any]:
            return [Block(model, bands, width, length // pooled, pooled) for _ in range(sizes["blocks"])]

        down: list[Any] = []
        up: list[Any] = []
        for factor in sizes["pool"]:
            down += [*stage(), Pool(width, 2 * width, down=factor)]
            up = [Pool(2 * width, width, up=factor), *stage(), *up]
            width, pooled = 2 * width, pooled * factor
        self.d_layers, self.c_layers, self.u_layers = (nn.ModuleList(part) for part in (down, stage(), up))

    def forward(self, noisy: torch.Tensor, steps: torch.Tensor, mel: torch.Tensor | None) -> torch.Tensor:
        angles = steps[:, None] * torch.logspace(0, -4, self.fc_t1.in_features // 2)
        embedding = functional.silu(self.fc_t1(torch.cat([angles.sin(), angles.cos()], 1)))
        embedding = functional.silu(self.fc_t2(embedding))
        skips = [self.init_conv(noisy)]
        for layer in self.d_layers:
            skips.append(layer(skips[-1], embedding, mel))
        x = skips[-1]
        for layer in self.c_layers:
            x = layer(x, embedding, mel)
        x = x + skips.pop()
        for layer in self.u_layers:
            x = layer(x, embedding, mel) + skips.pop()
        return self.final_conv(self.norm(x))


class Sashimi(DiffWave):
    def backbone(self, config: Config, bands: int) -> Any:
        return Network(config["model"], bands, config["data"]["train"]["length"])
