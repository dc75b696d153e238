"""VQGAN: vqgan_net or simple_cnn, a plain quantizer or SimVQ, PatchGAN and the adaptive weight."""

from collections import OrderedDict
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .base import Config, Module, Peer, Tensors, channels_of


def named(**layers: Any) -> Any:
    return nn.Sequential(OrderedDict(layers))


def same(inputs: int, outputs: int, kernel: int, bias: bool = True) -> Any:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=bias)


def activated(width: int) -> list[Any]:
    return [nn.GroupNorm(32, width, eps=1e-6), nn.SiLU()]


class Residual(Module):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        first = [*activated(inputs), same(inputs, outputs, 3)]
        self.block = nn.Sequential(*first, *activated(outputs), nn.Identity(), same(outputs, outputs, 3))
        self.shortcut = nn.Identity() if inputs == outputs else same(inputs, outputs, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.shortcut(x) + self.block(x)


class Attention(Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width)
        self.q, self.k, self.v, self.proj = (same(width, width, 1) for _ in range(4))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        u = self.norm(x)
        q, k, v = (layer(u).flatten(2).mT.contiguous().unsqueeze(1) for layer in (self.q, self.k, self.v))
        return x + self.proj(functional.scaled_dot_product_attention(q, k, v).mT.reshape(x.shape))


class RectifiedResidual(Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            nn.Identity(), same(width, width, 3, False), nn.ReLU(), same(width, width, 1, False)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.relu()
        return x + self.blocks(x)


def vqgan_net(options: Config, channels: int = 3) -> tuple[Any, Any, int]:
    """The encoder, the decoder, and the width between them."""
    widths = [options["dim"] * factor for factor in options["dim_mults"]]
    count, latent = options["num_res_blocks"], options["z_channels"]

    def stage(inputs: int, outputs: int, blocks: int, attends: bool) -> Any:
        layers = nn.Sequential()
        for i in range(blocks):
            layers.append(Residual(outputs if i else inputs, outputs))
            if attends:
                layers.append(Attention(outputs))
        return layers

    def bottleneck() -> Any:
        return stage(widths[-1], widths[-1], 1, True).append(Residual(widths[-1], widths[-1]))

    down, up = nn.Sequential(), nn.Sequential()
    for i, (width, mirrored) in enumerate(zip(widths, reversed(widths), strict=True)):
        last = i == len(widths) - 1
        down.append(stage(widths[i - 1] if i else options["dim"], width, count, last))
        up.append(stage(widths[-max(i, 1)], mirrored, count + 1, i == 0))
        if not last:
            down[i].append(named(pad=nn.ZeroPad2d((0, 1, 0, 1)), conv=nn.Conv2d(width, width, 3, 2)))
            up[i].append(named(grow=nn.Upsample(scale_factor=2), conv=same(mirrored, mirrored, 3)))
    encoder = named(
        conv_in=same(channels, options["dim"], 3),
        down_blocks=down,
        bottleneck_block=bottleneck(),
        out_block=nn.Sequential(*activated(widths[-1]), same(widths[-1], latent, 3)),
    )
    decoder = named(
        in_block=same(latent, widths[-1], 3),
        bottleneck_block=bottleneck(),
        up_blocks=up,
        conv_out=nn.Sequential(*activated(widths[0]), same(widths[0], channels, 3)),
    )
    return encoder, decoder, latent


def simple_cnn(options: Config, channels: int = 3) -> tuple[Any, Any, int]:
    width = options["hidden_dim"]
    act = nn.LeakyReLU()

    def residuals() -> Any:
        return nn.Sequential(*(RectifiedResidual(width) for _ in range(options["num_res_blocks"])))

    down = [
        nn.Conv2d(channels, width // 2, 4, 2, 1),
        act,
        nn.Conv2d(width // 2, width, 4, 2, 1),
        act,
        same(width, width, 3),
    ]
    up = [act, same(width, width, 3), act, nn.ConvTranspose2d(width, width // 2, 4, 2, 1), act]
    up += [nn.ConvTranspose2d(width // 2, channels, 4, 2, 1), nn.Tanh()]
    encoder = named(downblocks=nn.Sequential(*down), resblocks=residuals())
    return encoder, named(resblocks=residuals(), upblocks=nn.Sequential(*up)), width


def patchgan(options: Config, channels: int = 3) -> Any:
    width = options["dim"]
    layers = [nn.Conv2d(channels, width, 4, 2, 1), nn.LeakyReLU(0.2, True)]
    for i in range(1, options["num_layers"] + 1):
        out = options["dim"] * min(2**i, 8)
        stride = 1 if i == options["num_layers"] else 2
        layers += [
            nn.Conv2d(width, out, 4, stride, 1, bias=False),
            nn.BatchNorm2d(out),
            nn.LeakyReLU(0.2, True),
        ]
        width = out
    return named(seq=nn.Sequential(*layers, nn.Conv2d(width, 1, 4, 1, 1)))


class Vqgan(Peer):
    def __init__(self, config: Config, variant: str, device: str) -> None:
        options, channels = config["model"]["autoencoder"], channels_of(config)
        autoencoder = {"vqgan_net": vqgan_net, "simple_cnn": simple_cnn}[options["use"]]
        encoder, decoder, width = autoencoder(options, channels)
        codes, length = (config["model"]["quantizer"][key] for key in ("codebook_size", "codebook_dim"))
        self.model = named(
            encoder=encoder,
            enc2code=same(width, length, 1),
            quantizer=named(codebook=nn.Embedding(codes, length)),
            code2dec=same(length, width, 1),
            decoder=decoder,
        )
        self.projects = config["model"]["quantizer"]["use"] == "simvq"
        if self.projects:
            self.model.quantizer.codebook.requires_grad_(False)
            self.model.quantizer.codebook_proj = nn.Linear(length, length)
        discriminator = patchgan(config["model"]["discriminator"], channels)
        super().__init__(config, {"model": self.model, "discriminator": discriminator}, variant, device)
        self.steps = 0
        # The adaptive weight differentiates up to the last layer, which a compiled graph could not stop at.
        last = max(i for i, layer in enumerate(decoder[-1]) if hasattr(layer, "weight"))
        self.trunk = nn.Sequential(self.model.code2dec, decoder[:-1], decoder[-1][:last])
        self.head = decoder[-1][last:]
        self.features = self.compiled(self.encode_and_decode)
        self.judge = self.compiled(self.networks["discriminator"])

    def encode_and_decode(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        z = self.model.enc2code(self.model.encoder(images)).permute(0, 2, 3, 1)
        codes, wanted = self.model.quantizer.codebook.weight, z.detach()
        if self.projects:
            codes = self.model.quantizer.codebook_proj(codes)
        elif self.config["model"]["quantizer"]["l2_normalize"]:
            codes, wanted = functional.normalize(codes, dim=-1), functional.normalize(wanted, dim=-1)
        with torch.no_grad():
            indices = (codes.square().sum(1) - 2 * wanted @ codes.T).argmin(-1)
        q = functional.embedding(indices, codes)
        through = (z + (q - z).detach()).permute(0, 3, 1, 2).contiguous(memory_format=self.format)
        return self.trunk(through), functional.mse_loss(z, q.detach()), functional.mse_loss(q, z.detach())

    def draw_batch(self) -> Tensors:
        return {"image": self.images()}

    def has_started(self, term: str) -> bool:
        return bool(self.steps >= self.config["losses"].get(term, {}).get("start", 0))

    def step(self, batch: Tensors) -> Tensors:
        self.steps += 1
        terms = self.config["losses"]
        real = batch["image"]
        features, commitment, codebook = self.features(real)
        fake = self.head(features)
        distance = {"l1": functional.l1_loss, "l2": functional.mse_loss}[terms["reconstruction"]["use"]]
        losses = {"reconstruction": distance(fake, real), "commitment": commitment, "codebook": codebook}
        total = sum(terms[name]["weight"] * loss for name, loss in losses.items())

        if self.has_started("adversarial"):
            self.networks["discriminator"].requires_grad_(False)
            losses["adversarial"] = -self.judge(fake).mean()
            ours, theirs = (
                torch.autograd.grad(losses[name], self.head[0].weight, retain_graph=True)[0].norm()
                for name in ("reconstruction", "adversarial")
            )
            adaptive = (ours / (theirs + 1e-4)).clamp(0, 1e4)
            total = total + terms["adversarial"]["weight"] * adaptive * losses["adversarial"]
        self.update("model", total)
        self.networks["discriminator"].requires_grad_(True)

        if self.has_started("discriminator"):
            losses["discriminator"] = (
                (1 + self.judge(fake.detach())).relu().mean() + (1 - self.judge(real)).relu().mean()
            ) / 2
            self.update("discriminator", losses["discriminator"])
        return losses
