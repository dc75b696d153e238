"""DiffWave's WaveNet as a vocoder."""

import math
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .base import Config, Module, Peer, Tensors


class Normed(Module):  # type: ignore[misc]
    """A weight-normalised convolution."""

    def __init__(self, shape: tuple[int, ...], function: Any = functional.conv1d, **options: Any) -> None:
        super().__init__()
        v = torch.randn(shape) / math.sqrt(3 * math.prod(shape[1:]))
        self.bias = nn.Parameter(torch.zeros(shape[0]))
        self.weight_g = nn.Parameter(torch.norm_except_dim(v))
        self.weight_v = nn.Parameter(v)
        self.function, self.options = function, options

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.function(x, torch._weight_norm(self.weight_v, self.weight_g), self.bias, **self.options)


def as_conv(layer: Any) -> Any:
    wrapper = nn.Sequential()
    wrapper.add_module("conv", layer)
    return wrapper


class Block(Module):  # type: ignore[misc]
    def __init__(self, model: Config, bands: int, dilation: int) -> None:
        super().__init__()
        width = model["wavenet"]["residual_channels"]
        self.fc_t = nn.Linear(model["step_embed_dims"][2], width)
        self.dilated_conv_layer = as_conv(Normed((2 * width, width, 3), padding=dilation, dilation=dilation))
        self.upsample_conv2d = nn.ModuleList(
            Normed((1, 1, 3, 2 * s), functional.conv_transpose2d, stride=(1, s), padding=(1, s // 2))
            for s in model["mel_upsample"]
        )
        self.mel_conv = as_conv(Normed((2 * width, bands, 1)))
        self.res_conv = Normed((width, width, 1))
        self.skip_conv = Normed((model["wavenet"]["skip_channels"], width, 1))

    def forward(self, x: torch.Tensor, embedding: torch.Tensor, mel: torch.Tensor) -> torch.Tensor:
        """The gated activations."""
        for upsample in self.upsample_conv2d:
            mel = functional.leaky_relu(upsample(mel), 0.4)
        y = self.dilated_conv_layer(x + self.fc_t(embedding).unsqueeze(2))
        signal, gate = (y + self.mel_conv(mel[:, 0, :, : x.size(2)])).chunk(2, 1)
        return signal.tanh() * gate.sigmoid()


class WaveNet(Module):  # type: ignore[misc]
    def __init__(self, model: Config, bands: int) -> None:
        super().__init__()
        sizes, (first, second, third) = model["wavenet"], model["step_embed_dims"]
        self.register_buffer("frequencies", torch.logspace(0, -4, first // 2), persistent=False)
        self.init_conv = nn.Sequential(as_conv(Normed((sizes["residual_channels"], 1, 1))), nn.ReLU())
        blocks = (Block(model, bands, 2 ** (i % sizes["dilation_cycle"])) for i in range(sizes["blocks"]))
        self.residual_layer = nn.ModuleDict(
            {
                "fc_t1": nn.Linear(first, second),
                "fc_t2": nn.Linear(second, third),
                "residual_blocks": nn.ModuleList(blocks),
            }
        )
        skip = sizes["skip_channels"]
        self.final_conv = nn.Sequential(
            as_conv(Normed((skip, skip, 1))), nn.ReLU(), as_conv(nn.Conv1d(skip, 1, 1))
        )

    def forward(self, noisy: torch.Tensor, steps: torch.Tensor, mel: torch.Tensor) -> torch.Tensor:
        layers = self.residual_layer
        angles = steps.unsqueeze(1) * self.frequencies
        embedding = torch.cat([angles.sin(), angles.cos()], 1)
        embedding = functional.silu(layers.fc_t2(functional.silu(layers.fc_t1(embedding))))
        x = self.init_conv(noisy)
        skips: Any = None
        for i, block in enumerate(layers.residual_blocks, 1):
            gated = block(x, embedding, mel.unsqueeze(1))
            skips = block.skip_conv(gated) if skips is None else skips + block.skip_conv(gated)
            if i < len(layers.residual_blocks):
                x = (x + block.res_conv(gated)) * math.sqrt(0.5)
        return self.final_conv(skips / math.sqrt(len(layers.residual_blocks)))


class DiffWave(Peer):
    def __init__(self, config: Config, variant: str, device: str) -> None:
        model = WaveNet(config["model"], config["data"]["train"]["mel"]["bands"])
        super().__init__(config, {"model": model}, variant, device)
        diffusion = config["model"]["diffusion"]
        betas = torch.linspace(
            float(diffusion["beta_start"]), float(diffusion["beta_end"]), diffusion["steps"]
        )
        self.kept = (1 - betas).cumprod(0).to(device)
        self.estimate = self.compiled(model)

    def draw_batch(self) -> Tensors:
        data = self.config["data"]["train"]
        shape = (self.batch_size, 1, data["length"])
        return {
            "audio": torch.rand(shape) - 0.5,
            "mel": torch.randn(
                self.batch_size, data["mel"]["bands"], 1 + data["length"] // data["mel"]["hop"]
            ),
            "timestep": torch.randint(len(self.kept), (self.batch_size,)),
            "noise": torch.randn(shape),
        }

    def step(self, batch: Tensors) -> Tensors:
        kept = self.kept[batch["timestep"]].view(-1, 1, 1)
        noisy = kept.sqrt() * batch["audio"] + (1 - kept).sqrt() * batch["noise"]
        loss = functional.mse_loss(self.estimate(noisy, batch["timestep"], batch["mel"]), batch["noise"])
        self.update("model", loss)
        return {"noise": loss}
