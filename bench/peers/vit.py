"""The Vision Transformer, as a masked autoencoder and as a classifier."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .base import Config, Module, Peer, Tensors, channels_of


class Block(Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width, 1e-6), nn.LayerNorm(width, 1e-6)
        self.attn = nn.ModuleDict({"qkv": nn.Linear(width, 3 * width), "proj": nn.Linear(width, width)})
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, hidden), "fc2": nn.Linear(hidden, width)})

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.attn.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).unbind(2)
        mixed = functional.scaled_dot_product_attention(*(part.transpose(1, 2) for part in parts))
        x = x + self.attn.proj(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp.fc2(functional.gelu(self.mlp.fc1(self.norm2(x))))


def blocks(model: Config, prefix: str = "") -> Any:
    width, depth, heads = (model[prefix + key] for key in ("width", "depth", "heads"))
    hidden = int(width * model.get(prefix + "mlp_ratio", 4))
    return nn.Sequential(*(Block(width, heads, hidden) for _ in range(depth)))


def table(rows: int, width: int, trained: bool = True) -> Any:
    return nn.Parameter(0.02 * torch.randn(1, rows, width), trained)


class Encoder(Module):  # type: ignore[misc]
    def __init__(self, config: Config, trains_positions: bool) -> None:
        super().__init__()
        model = config["model"]
        self.patch, width = model["patch_size"][0], model["width"]
        self.count = (config["data"]["train"]["size"][0] // self.patch) ** 2
        self.cls_token = table(1, width)
        self.pos_embed = table(1 + self.count, width, trains_positions)
        self.patch_embed = nn.ModuleDict(
            {"proj": nn.Conv2d(channels_of(config), width, self.patch, self.patch)}
        )
        self.blocks = blocks(model)
        self.pools_mean = model.get("pooling") == "mean"
        self.norm = nn.Identity() if self.pools_mean else nn.LayerNorm(width, 1e-6)

    def embed(self, images: torch.Tensor) -> torch.Tensor:
        return self.patch_embed.proj(images).flatten(2).mT + self.pos_embed[:, 1:]

    def encode(self, tokens: torch.Tensor) -> torch.Tensor:
        first = (self.cls_token + self.pos_embed[:, :1]).expand(len(tokens), -1, -1)
        return self.norm(self.blocks(torch.cat([first, tokens], 1)))


class ClassifierNetwork(Encoder):
    def __init__(self, config: Config) -> None:
        super().__init__(config, trains_positions=True)
        width = config["model"]["width"]
        self.fc_norm = nn.LayerNorm(width, 1e-6) if self.pools_mean else None
        self.head = nn.Linear(width, config["data"]["train"]["classes"])

    def logits(self, images: torch.Tensor) -> torch.Tensor:
        tokens = self.encode(self.embed(images))
        return self.head(self.fc_norm(tokens[:, 1:].mean(1)) if self.fc_norm else tokens[:, 0])

    def forward(self, batch: Tensors) -> torch.Tensor:
        return functional.cross_entropy(self.logits(batch["image"]), batch["label"], label_smoothing=0.1)


class MaeNetwork(Encoder):
    def __init__(self, config: Config) -> None:
        super().__init__(config, trains_positions=False)
        model = config["model"]
        width = model["decoder_width"]
        self.visible = int(self.count * (1 - model["mask_ratio"]))
        self.decoder_embed = nn.Linear(model["width"], width)
        self.mask_token = table(1, width)
        self.decoder_pos_embed = table(1 + self.count, width, trained=False)
        self.decoder_blocks = blocks(model, "decoder_")
        self.decoder_norm = nn.LayerNorm(width, 1e-6)
        self.decoder_pred = nn.Linear(width, channels_of(config) * self.patch**2)
        self.normalises = model.get("target") != "plain"

    def forward(self, batch: Tensors) -> torch.Tensor:
        order = batch["noise"].argsort(1)
        places = order.argsort(1)
        seen = self.embed(batch["image"]).take_along_dim(order[:, : self.visible, None], 1)
        x = self.decoder_embed(self.encode(seen))
        patches = torch.cat([x[:, 1:], self.mask_token.expand(len(x), self.count - self.visible, -1)], 1)
        x = torch.cat([x[:, :1], patches.take_along_dim(places[..., None], 1)], 1) + self.decoder_pos_embed
        prediction = self.decoder_pred(self.decoder_norm(self.decoder_blocks(x)))[:, 1:]

        target = batch["image"].unflatten(3, (-1, self.patch)).unflatten(2, (-1, self.patch))
        target = target.permute(0, 2, 4, 3, 5, 1).reshape(prediction.shape)
        if self.normalises:
            target = (target - target.mean(-1, keepdim=True)) / (target.var(-1, keepdim=True) + 1e-6).sqrt()
        hidden = places >= self.visible
        return ((prediction - target).square().mean(-1) * hidden).sum() / hidden.sum()


class OneLoss(Peer):
    network: type
    term: str

    def __init__(self, config: Config, variant: str, device: str) -> None:
        super().__init__(config, {"model": self.network(config)}, variant, device)
        self.loss = self.compiled(self.networks["model"])

    def step(self, batch: Tensors) -> Tensors:
        loss = self.loss(batch)
        self.update("model", loss)
        return {self.term: loss}


class Classifier(OneLoss):
    network, term = ClassifierNetwork, "cross_entropy"

    def draw_batch(self) -> Tensors:
        return {
            "image": self.images(),
            "label": torch.randint(self.config["data"]["train"]["classes"], (self.batch_size,)),
        }


class Mae(OneLoss):
    network, term = MaeNetwork, "reconstruction"

    def draw_batch(self) -> Tensors:
        return {"image": self.images(), "noise": torch.rand(self.batch_size, self.networks["model"].count)}
