"""DCGAN."""

from typing import Any

import torch
from torch import nn
from torch.nn.functional import softplus

from .base import Config, Peer, Tensors, channels_of


def network(layers: list[Any]) -> Any:
    result = nn.Sequential()
    result.add_module("main", nn.Sequential(*layers))
    return result


class Dcgan(Peer):
    def __init__(self, config: Config, variant: str, device: str) -> None:
        model = config["model"]
        scales = [2**i for i in range(config["data"]["train"]["size"][0].bit_length() - 3)]
        up: list[Any] = []
        width = model["latent_dim"]
        for out in reversed([model["generator_width"] * scale for scale in scales]):
            stride, padding = (2, 1) if up else (1, 0)
            up += [
                nn.ConvTranspose2d(width, out, 4, stride, padding, bias=False),
                nn.BatchNorm2d(out),
                nn.ReLU(True),
            ]
            width = out
        up += [nn.ConvTranspose2d(width, channels_of(config), 4, 2, 1, bias=False), nn.Tanh()]

        down: list[Any] = []
        width = channels_of(config)
        for out in [model["discriminator_width"] * scale for scale in scales]:
            norm = [nn.BatchNorm2d(out)] if down else []
            down += [nn.Conv2d(width, out, 4, 2, 1, bias=False), *norm, nn.LeakyReLU(0.2, True)]
            width = out
        down.append(nn.Conv2d(width, 1, 4, bias=False))

        super().__init__(config, {"generator": network(up), "discriminator": network(down)}, variant, device)
        self.generate = self.compiled(self.networks["generator"])
        self.judge = self.compiled(self.networks["discriminator"])

    def draw_batch(self) -> Tensors:
        return {
            "image": self.images(),
            "noise": torch.randn(self.batch_size, self.config["model"]["latent_dim"], 1, 1),
        }

    def step(self, batch: Tensors) -> Tensors:
        fake = self.generate(batch["noise"])
        critic = softplus(-self.judge(batch["image"])).mean() + softplus(self.judge(fake.detach())).mean()
        self.update("discriminator", critic)
        self.networks["discriminator"].requires_grad_(False)
        generator = softplus(-self.judge(fake)).mean()
        self.update("generator", generator)
        self.networks["discriminator"].requires_grad_(True)
        return {"discriminator": critic, "generator": generator}
