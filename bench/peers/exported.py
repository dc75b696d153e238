"""The models that graft runs as exported graphs. Each returns logits."""

from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .base import Module


def convolution(inputs: int, outputs: int, side: int, stride: int = 1) -> Any:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Bottleneck(Module):  # type: ignore[misc]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            convolution(inputs, width, 1),
            nn.ReLU(inplace=True),
            convolution(width, width, 3, stride),
            nn.ReLU(inplace=True),
            convolution(width, 4 * width, 1),
        )
        self.shortcut = nn.Identity() if inputs == 4 * width else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: Any) -> Any:
        return self.branch(x).add_(self.shortcut(x)).relu_()


def resnet50() -> Any:
    layers = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            layers.append(Bottleneck(channels, width, 2 if block == 0 and width > 64 else 1))
            channels = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


class Block(Module):  # type: ignore[misc]
    """ViT's, or if it is causal GPT-2's, which has dropout and the approximate GELU."""

    def __init__(self, width: int, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.dropout = nn.Dropout(0.1 if causal else 0.0)
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.projection = nn.Linear(width, width)
        gelu = nn.GELU("tanh" if causal else "none")
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), gelu, nn.Linear(4 * width, width)
        )

    def forward(self, x: Any) -> Any:
        q, k, v = self.qkv(x).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4).unbind()
        dropout = self.dropout.p if self.training else 0.0
        attended = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=self.causal)
        x = x + self.dropout(self.projection(attended.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.mlp(x))


class VitSmall(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, 384, 16, 16)
        self.token = nn.Parameter(torch.zeros(1, 1, 384))
        self.positions = nn.Parameter(0.02 * torch.randn(197, 384))
        self.blocks = nn.Sequential(*(Block(384, causal=False) for _ in range(12)), nn.LayerNorm(384))
        self.head = nn.Linear(384, 1000)

    def forward(self, image: Any) -> Any:
        x = self.patches(image).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.positions
        return self.head(self.blocks(x)[:, 0])


class DistilGpt2(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(50257, 768)
        nn.init.normal_(self.words.weight, std=0.02)
        self.positions = nn.Parameter(0.02 * torch.randn(1024, 768))
        blocks = (Block(768, causal=True) for _ in range(6))
        self.blocks = nn.Sequential(nn.Dropout(0.1), *blocks, nn.LayerNorm(768))

    def forward(self, tokens: Any) -> Any:
        x = self.blocks(self.words(tokens) + self.positions[: tokens.shape[1]])
        return F.linear(x, self.words.weight)
