"""DiffWave with WaveNet, as a vocoder if the data has mels."""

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


class Conditioned(Module):  # type: ignore[misc]
    """A block that adds its own view of the mel, if there is one."""

    def add_conditioner(self, model: Config, bands: int, width: int) -> None:
        if bands:
            self.upsample_conv2d = nn.ModuleList(
                Normed((1, 1, 3, 2 * s), functional.conv_transpose2d, stride=(1, s), padding=(1, s // 2))
                for s in model["mel_upsample"]
            )
            self.mel_conv = as_conv(Normed((width, bands, 1)))

    def upsampled(self, mel: torch.Tensor, length: int) -> torch.Tensor:
        mel = mel.unsqueeze(1)
        for upsample in self.upsample_conv2d:
            mel = functional.leaky_relu(upsample(mel), 0.4)
        return mel[:, 0, :, :length]


class Block(Conditioned):
    def __init__(self, model: Config, bands: int, dilation: int) -> None:
        super().__init__()
        width = model["wavenet"]["residual_channels"]
        self.fc_t = nn.Linear(model["step_embed_dims"][2], width)
        self.dilated_conv_layer = as_conv(Normed((2 * width, width, 3), padding=dilation, dilation=dilation))
        self.add_conditioner(model, bands, 2 * width)
        self.res_conv = Normed((width, width, 1))
        self.skip_conv = Normed((model["wavenet"]["skip_channels"], width, 1))

    def forward(self, x: torch.Tensor, embedding: torch.Tensor, mel: torch.Tensor | None) -> torch.Tensor:
        """The gated activations."""
        y = self.dilated_conv_layer(x + self.fc_t(embedding).unsqueeze(2))
        if mel is not None:
            y = y + self.mel_conv(self.upsampled(mel, x.size(2)))
        signal, gate = y.chunk(2, 1)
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

    def forward(self, noisy: torch.Tensor, steps: torch.Tensor, mel: torch.Tensor | None) -> torch.Tensor:
        layers = self.residual_layer
        angles = steps.unsqueeze(1) * self.frequencies
        embedding = torch.cat([angles.sin(), angles.cos()], 1)
        embedding = functional.silu(layers.fc_t2(functional.silu(layers.fc_t1(embedding))))
        x = self.init_conv(noisy)
        skips: Any = None
        for i, block in enumerate(layers.residual_blocks, 1):
            gated = block(x, embedding, mel)
            skips = block.skip_conv(gated) if skips is None else skips + block.skip_conv(gated)
            if i < len(layers.residual_blocks):
                x = (x + block.res_conv(gated)) * math.sqrt(0.5)
        return self.final_conv(skips / math.sqrt(len(layers.residual_blocks)))


class DiffWave(Peer):
    def backbone(self, config: Config, bands: int) -> Any:
        return WaveNet(config["model"], bands)

    def __init__(self, config: Config, variant: str, device: str) -> None:
        model = self.backbone(config, config["data"]["train"].get("mel", {}).get("bands", 0))
        super().__init__(config, {"model": model}, variant, device)
        diffusion = config["model"]["diffusion"]
        first, last = float(diffusion["beta_start"]), float(diffusion["beta_end"])
        if diffusion.get("spacing") == "geometric":
            betas = torch.logspace(math.log10(first), math.log10(last), diffusion["steps"])
        else:
            betas = torch.linspace(first, last, diffusion["steps"])
        self.kept = (1 - betas).cumprod(0).to(device)
        self.estimate = self.compiled(model)

    def draw_batch(self) -> Tensors:
        data = self.config["data"]["train"]
        shape = (self.batch_size, 1, data["length"])
        batch = {"audio": torch.rand(shape) - 0.5}
        if "mel" in data:
            frames = 1 + data["length"] // data["mel"]["hop"]
            batch["mel"] = torch.randn(self.batch_size, data["mel"]["bands"], frames)
        return batch | {
            "timestep": torch.randint(len(self.kept), (self.batch_size,)),
            "noise": torch.randn(shape),
        }

    def step(self, batch: Tensors) -> Tensors:
        kept = self.kept[batch["timestep"]].view(-1, 1, 1)
        noisy = kept.sqrt() * batch["audio"] + (1 - kept).sqrt() * batch["noise"]
        loss = functional.mse_loss(self.estimate(noisy, batch["timestep"], batch.get("mel")), batch["noise"])
        self.update("model", loss)
        return {"noise": loss}

    def sample(self, noise: torch.Tensor, mel: torch.Tensor | None) -> torch.Tensor:
        """Takes one reverse step for each row of `noise`: all steps, or that many evenly spaced ones."""
        count, options = len(noise), self.config["sample"]
        if "fast_betas" in options:
            kept = (1 - torch.tensor(options["fast_betas"])).cumprod(0)
        else:
            kept = self.kept[torch.arange(count) * (len(self.kept) - 1) // (count - 1)]
        import numpy  # Only here, since the benchmark must run without it.

        steps = numpy.interp(-kept.sqrt().numpy(), -self.kept.sqrt().numpy(), numpy.arange(len(self.kept)))
        x = noise[0]
        for s in reversed(range(count)):
            before = kept[s - 1] if s else 1
            beta = 1 - kept[s] / before
            estimate = self.estimate(x, torch.full((len(x),), steps[s]), mel)
            x = (x - beta / (1 - kept[s]).sqrt() * estimate) / (1 - beta).sqrt()
            if s:
                x = x + (beta * (1 - before) / (1 - kept[s])).sqrt() * noise[count - s]
        return x
