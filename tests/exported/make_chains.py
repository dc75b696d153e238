#!/usr/bin/env python3
# mypy: allow-subclassing-any
"""Writes tiny archives with each chain that graft fuses, and with chains that it must leave alone.

It runs in tests/crosscheck/environment.yml. What it writes is committed.
"""

import json
import math
import sys
from typing import Any

import timm
import torch
import transformers
from make_architectures import save
from make_inputs import INPUTS
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

RATE = 0.01


class Convolutional(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1),
            nn.MaxPool2d(2),
            timm.models.resnet.BasicBlock(8, 8),
            timm.models._efficientnet_blocks.InvertedResidual(
                8, 8, exp_ratio=2, act_layer=nn.SiLU, se_layer=timm.models._efficientnet_blocks.SqueezeExcite
            ),
            timm.models.convnext.ConvNeXtBlock(8, mlp_ratio=1, ls_init_value=0.5),
            nn.BatchNorm2d(8),
            nn.ReLU6(inplace=True),
            nn.Upsample(scale_factor=2),
            nn.GroupNorm(2, 8),
        )

    def forward(self, image: Tensor) -> Tensor:
        x = self.blocks(image) / 1.0
        return (x.contiguous() * 2 + x * x.sigmoid()).relu_().view(x.shape[0], -1)[:, ::7].square().mean()


class Leaky(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            nn.Conv2d(3, 8, 4, stride=2, padding=1),
            nn.BatchNorm2d(8),
            nn.LeakyReLU(0.2, inplace=True),
            nn.Conv2d(8, 8, (3, 1), padding=(2, 0), dilation=2, groups=2, bias=False),
            nn.GroupNorm(2, 8),
            nn.LeakyReLU(),
            nn.Linear(4, 8),
            nn.LeakyReLU(-0.5),
            nn.Linear(8, 4),
        )

    def forward(self, image: Tensor) -> Tensor:
        return (self.blocks(image) - 1).square().mean()


class Convolutions(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 16, 3, padding=1)
        self.branch = nn.Conv2d(16, 16, 1)
        self.signal = nn.Conv1d(16, 16, 3, padding=2, dilation=2)
        self.head = nn.Conv1d(16, 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        x = functional.leaky_relu(self.stem(image), 0.1)
        x = (self.branch(x) + x).flatten(2)
        return functional.silu(self.head(x + self.signal(x).relu())).square().mean()


class Parts(nn.Module):
    """Permuted tensors that are taken apart, and calls that change nothing; first those to be rewritten."""

    def __init__(self) -> None:
        super().__init__()
        self.packed = nn.Linear(8, 24)
        self.branch = nn.Linear(8, 8)
        self.gain = nn.Parameter(torch.randn(8))

    def forward(self, image: Tensor) -> Tensor:
        x = functional.pad(torch.ops.aten.slice(image.flatten(1, 2) + self.gain, 1, 0, sys.maxsize), (0, 0))

        def permuted() -> Tensor:
            return self.packed(x).unflatten(2, (3, 2, 4)).permute(-3, 0, 3, 1, -1)

        def joined(*heads: Tensor) -> Tensor:
            return functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)

        parts = permuted()
        x = x + joined(parts[0], parts[-1], parts[1])
        first, _, last = permuted().unbind()
        x = x + joined(first, last, last)
        x = x + x.mean(1, keepdim=True) * self.branch(x)
        x = x + self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-3))

        parts = permuted()
        x = x + joined(parts[0], parts[1], parts[0])
        parts = permuted()
        x = x + joined(parts[0], parts[1].mul_(2), parts[2])
        parts = permuted()
        with torch.no_grad():
            fixed = parts[1].tanh()
        x = x + joined(parts[0], fixed, parts[2])
        return (x + functional.pad(x, (0, 0)).relu_() + functional.pad(x, (1, -1))).square().mean() / 100


class WrittenOut(nn.Module):
    """Five ways to write attention, and then seven things that only resemble it."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False),
            nn.InstanceNorm2d(8, eps=0.1, affine=True),
            nn.ReLU(inplace=True),
            nn.InstanceNorm2d(8),
            nn.InstanceNorm2d(8, eps=0.5, track_running_stats=True),
        )
        self.bias = nn.Parameter(torch.randn(8, 8, 8))

    def forward(self, image: Tensor) -> Tensor:
        x = self.stem(image).contiguous()
        later = torch.ones(8, 8, dtype=torch.bool).triu(1)

        def scores() -> Tensor:
            return x @ x.cos().transpose(-2, -1)

        weights = (scores() / 9).softmax(-1)
        results = [
            (scores() / 3).masked_fill(later, -math.inf).softmax(-1) @ x,
            (self.bias + (x * 0.2) @ (0.5 * x.sin()).transpose(2, 3)).softmax(3) @ x,
            functional.softmax(scores() * 0.1, -1, dtype=x.dtype).to(x.dtype) @ x,
            scores().div_(9).add_(self.bias[0]).softmax(-1) @ x,
            functional.dropout(scores().softmax(-1), 1.0) @ x,
            scores().masked_fill(later | later.mT, -2).softmax(-1) @ x,
            scores().softmax(-2) @ x,
            ((scores() + self.bias) * 0.1).softmax(-1) @ x,
            (x @ x.cos().transpose(1, 3)).softmax(-1) @ x,
            (x[:, :1] @ x[:, :1].transpose(2, 3) / 9 + self.bias).softmax(-1) @ x,
            ((scores() / 9).softmax(-1) @ x).tanh_(),
            weights @ x + weights,
        ]
        return (torch.stack(results) - x).square().mean()


class Language(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        return functional.cross_entropy(self.model(tokens).logits[:, :-1].mT, tokens[:, 1:])


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = timm.models.VisionTransformer(
            8, 4, num_classes=4, embed_dim=8, depth=2, num_heads=2, init_values=0.5
        )

    def forward(self, image: Tensor) -> Tensor:
        return (self.model(image) - 1).square().mean()


class NearMisses(nn.Module):
    """Each line would give another result if it were fused as what it resembles."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 1)
        self.norm = nn.BatchNorm2d(8, momentum=0.5)
        self.layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(8))
        self.gain = nn.Parameter(torch.randn(8))

    def forward(self, image: Tensor) -> Tensor:
        a, b, c, d, e, f, g, h = self.layers
        x = self.conv(image)
        first, second = self.norm(x), self.norm(2 * x + 1)  # The statistics see them in this order.
        x = second.relu() + functional.hardtanh(first, 0, 0.5) + self.norm.running_mean.clone()
        x = x.mean(3)
        hidden = functional.gelu(a(x))
        x = b(hidden) + hidden
        x = torch.add(c(x), x, alpha=2)
        x = d(functional.silu(e(x)) * f(x + 1))
        x = self.gain * (x * torch.rsqrt(x.pow(2).mean(1, keepdim=True) + 1e-3))
        x = 0.5 * x * (1 + torch.tanh(0.7 * (x + 0.044715 * x.pow(3))))
        q = x[:, None]
        q = q * q.detach().cos() + torch.cat([-q[..., :4], q[..., 4:]], -1) * q.detach().sin()
        pair = torch.cat([q, 2 * q], 1)
        tiled = pair[:, None].expand(-1, 2, -1, -1, -1).reshape(-1, 4, 8, 8)
        x = functional.scaled_dot_product_attention(q.expand(-1, 4, -1, -1), tiled, tiled).cumsum(1).mean(1)
        trunk = x + 1
        view = trunk[:, 1]
        trunk += g(x)  # The view sees this.
        with torch.no_grad():
            fixed = trunk / 1.0
        copy = torch.cond(image.sum() < 1e9, lambda y: y * 1, lambda y: y * 2, (trunk,))
        view = view + (copy.relu_() + functional.linear(fixed, h.weight, self.gain.expand(8, 8).tril()))[:, 3]
        view = view + functional.linear(fixed, h.weight, self.gain.expand(8, 8).triu())[:, 3]
        x = h(trunk)
        return (x[:, 0] * x[:, 2] + view).square().mean() / 100


class Strided(nn.Module):
    """In channels-last, `flatten` would make a copy, and the write would miss x."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(3, 8, 3)

    def forward(self, image: Tensor) -> Tensor:
        x = self.conv(image)
        x.flatten(1).mul_(3)
        return x.square().mean()


class OwnAutocast(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rough = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 8))
        self.exact = nn.Linear(8, 4)

    def forward(self, image: Tensor) -> Tensor:
        with torch.autocast("cpu", dtype=torch.bfloat16):
            x = self.rough(image.flatten(0, 2))
        return (self.exact(x.float()) - 1).square().mean()


def three_steps(module: nn.Module, data: Tensor) -> dict[str, list[float]]:
    """Of plain SGD; in float64, unless that would switch autocast off."""
    dtype = torch.float32 if isinstance(module, OwnAutocast) else torch.float64
    module.to(dtype).train()
    results: dict[str, list[float]] = {"loss/objective": [], "grad_norm/model": []}
    for _ in range(3):
        module.zero_grad()
        loss = module(data.to(dtype) if data.is_floating_point() else data)
        loss.backward()
        results["loss/objective"].append(loss.item())
        results["grad_norm/model"].append(
            torch.cat([each.grad.flatten() for each in module.parameters()]).norm().item()
        )
        torch.optim.SGD(module.parameters(), lr=RATE).step()
    return results


def main() -> None:
    torch.manual_seed(0)
    data = {"image": torch.randn(4, 3, 8, 8), "tokens": torch.randint(12, (4, 8))}
    common: dict[str, Any] = {
        "vocab_size": 12,
        "bos_token_id": 0,
        "eos_token_id": 0,
        "use_cache": False,
        "initializer_range": 0.3,
    }
    llama = transformers.LlamaConfig(
        hidden_size=16,
        intermediate_size=12,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        **common,
    )
    gpt2 = transformers.GPT2Config(
        n_positions=8, n_embd=8, n_layer=1, n_head=2, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0, **common
    )
    expected = {}
    for name, module in {
        "convolutional": Convolutional(),
        "llama": Language(transformers.LlamaForCausalLM(llama)),
        "gpt2": Language(transformers.GPT2LMHeadModel(gpt2)),
        "classifier": Classifier(),
        "near-misses": NearMisses(),
        "strided": Strided(),
        "leaky": Leaky(),
        "autocast": OwnAutocast(),
        "convolutions": Convolutions(),
        "parts": Parts(),
        "written-out": WrittenOut(),
    }.items():
        example = data["tokens" if isinstance(module, Language) else "image"]
        save(f"chains-{name}", module, example)
        expected[name] = three_steps(module, example)
    save_file(data, INPUTS / "chains.safetensors")
    (INPUTS / "chains.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
