#!/usr/bin/env python3
# mypy: allow-subclassing-any
"""Writes what the bundled optimizers, schedules and metrics must compute for the models of known.cpp.

It needs PyTorch, timm, transformers, SciPy, scikit-image and scikit-learn. What it writes is committed, so
the tests themselves need no Python. Each case has graft's config beside the reference's own arguments.
"""

import importlib
import inspect
import json
import math
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import save_file
from scipy.linalg import sqrtm
from skimage.metrics import structural_similarity
from sklearn import metrics as scores
from timm.optim import Lamb, Lars, Lion
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import _muon
from torch.optim.lr_scheduler import OneCycleLR
from transformers import get_inverse_sqrt_schedule, get_wsd_schedule

HERE = Path(__file__).resolve().parent
STEPS = 20
SHAPES = {"wide": (3, 5), "tall": (6, 3), "kernel": (3, 2, 2, 2), "token": (1, 1, 4), "bias": (5,)}
SEEDS = torch.arange(1, 2 * STEPS + 1)

Weights = dict[str, Tensor]
Rule = Callable[[Weights], list[Any]]


def points(seeds: Tensor, count: int) -> Tensor:
    index = torch.arange(count) + count
    return (seeds[:, None] * index * index % 1009 % 17 - 8).float() / 8


def descend(rule: Rule, *, with_state: bool) -> Weights:
    """The model `bowl`, on two samples a step."""
    weights = {name: points(torch.tensor([500]), math.prod(shape)) for name, shape in SHAPES.items()}
    weights["bias"].zero_()
    # PyTorch's Muon takes a kernel only as a matrix, and to the others the shape means nothing.
    weights = {name: flat.view(SHAPES[name][0], -1).requires_grad_() for name, flat in weights.items()}
    optimizers = rule(weights)
    for seeds in SEEDS.split(2):
        for weight in weights.values():
            weight.grad = None
            ((weight.flatten() - points(seeds, weight.numel())).square().sum(1).mean() / 2).backward()
        for optimizer in optimizers:
            optimizer.step()
    results = {f"model.{name}": weight.detach().view(SHAPES[name]) for name, weight in weights.items()}
    for name, weight in weights.items():
        for optimizer in optimizers if with_state else []:
            state = dict(optimizer.state.get(weight, {}))
            if "step" in optimizer.param_groups[0]:  # timm's Lamb counts by group.
                state["step"] = torch.tensor(float(optimizer.param_groups[0]["step"]))
            for key, value in state.items():
                results[f"state.{name}.{key}"] = value.view(SHAPES[name]) if value.dim() > 0 else value
    return results


def timm(kind: Any, *, spare_bias: bool = False, **options: Any) -> Rule:
    def rule(weights: Weights) -> list[Any]:
        bias = {"params": [weights["bias"]]} | ({"weight_decay": 0} if spare_bias else {})
        return [kind([{"params": [w for name, w in weights.items() if name != "bias"]}, bias], **options)]

    return rule


def muon(matrices: list[str], adamw: dict[str, Any], **options: Any) -> Rule:
    shared = {"lr": options["lr"], "weight_decay": options.get("weight_decay", 0.1)}
    return lambda weights: [
        torch.optim.Muon([weights[name] for name in matrices], **options),
        torch.optim.AdamW([w for name, w in weights.items() if name not in matrices], **shared, **adamw),
    ]


def newton_schulz_in_float32() -> Any:
    """PyTorch's function, but for its one cast. That also copies, which the function relies on."""
    source = inspect.getsource(_muon._zeropower_via_newtonschulz)
    assert source.count("grad.bfloat16()") == 1
    scope = dict(vars(_muon))
    exec(source.replace("grad.bfloat16()", "grad.to(torch.float32, copy=True)"), scope)
    return patch.object(_muon, "_zeropower_via_newtonschulz", scope["_zeropower_via_newtonschulz"])


def optimizers() -> dict[str, str]:
    spare = "groups: {bias: {max_rank: 1, weight_decay: 0}}"
    usual_muon = muon(["wide", "tall", "kernel"], {"betas": (0.9, 0.95)}, lr=0.05)
    cases = {
        "lion": ("use: lion, lr: 0.03", timm(Lion, lr=0.03)),
        "lion_options": (
            f"use: lion, lr: 0.03, betas: [0.7, 0.9], weight_decay: 0.3, {spare}",
            timm(Lion, lr=0.03, betas=(0.7, 0.9), weight_decay=0.3, spare_bias=True),
        ),
        "lamb": ("use: lamb, lr: 0.1", timm(Lamb, lr=0.1)),
        "lamb_options": (
            "use: lamb, lr: 0.1, betas: [0.8, 0.9], eps: 0.01, clip_norm: 0, trust_clip: true, "
            "weight_decay: 0, always_adapt: true",
            timm(
                Lamb,
                lr=0.1,
                betas=(0.8, 0.9),
                eps=0.01,
                max_grad_norm=None,
                trust_clip=True,
                weight_decay=0,
                always_adapt=True,
            ),
        ),
        "lamb_groups": (
            f"use: lamb, lr: 0.1, weight_decay: 0.2, clip_norm: 4, {spare}",
            timm(Lamb, lr=0.1, weight_decay=0.2, max_grad_norm=4, spare_bias=True),
        ),
        # timm's Lars has no momentum by default.
        "lars": ("use: lars, lr: 0.1", timm(Lars, lr=0.1, momentum=0.9)),
        "lars_options": (
            "use: lars, lr: 0.5, momentum: 0.8, nesterov: true, trust_coeff: 0.05, eps: 0.1, "
            f"weight_decay: 0.1, {spare}",
            timm(
                Lars,
                lr=0.5,
                momentum=0.8,
                nesterov=True,
                trust_coeff=0.05,
                eps=0.1,
                weight_decay=0.1,
                spare_bias=True,
            ),
        ),
        "lars_plain": (
            "use: lars, lr: 1.5, momentum: 0, always_adapt: true",
            timm(Lars, lr=1.5, always_adapt=True),
        ),
        "muon": ("use: muon, lr: 0.05", usual_muon),
        "muon_options": (
            "use: muon, lr: 0.05, ns_precision: fp32, momentum: 0.8, nesterov: false, ns_steps: 3, "
            "adjust_lr: match_rms_adamw, weight_decay: 0.3, "
            "adamw: {match: ['w*'], betas: [0.8, 0.9], eps: 0.01}",
            muon(
                ["tall", "kernel"],
                {"betas": (0.8, 0.9), "eps": 0.01},
                lr=0.05,
                momentum=0.8,
                nesterov=False,
                ns_steps=3,
                adjust_lr_fn="match_rms_adamw",
                weight_decay=0.3,
            ),
        ),
    }
    with newton_schulz_in_float32():
        results = {name: descend(rule, with_state="_" not in name) for name, (_, rule) in cases.items()}
    cases["muon_bf16"] = ("use: muon, lr: 0.05, ns_precision: bf16", usual_muon)
    results["muon_bf16"] = descend(usual_muon, with_state=False)
    flat = {f"{case}.{name}": value for case, found in results.items() for name, value in found.items()}
    save_file(flat, HERE / "optimizers.safetensors")
    save_file({"seed": SEEDS}, HERE / "seeds.safetensors")
    return {name: config for name, (config, _) in cases.items()}


def schedules() -> dict[str, Any]:
    peak = 0.5
    cycle = partial(OneCycleLR, max_lr=peak, total_steps=STEPS, cycle_momentum=False)
    root = get_inverse_sqrt_schedule
    stable = partial(get_wsd_schedule, num_training_steps=STEPS)
    cases = {
        "one_cycle": ("use: one_cycle", cycle),
        "one_cycle_options": (
            "use: one_cycle, pct_start: 0.42, div_factor: 10, final_div_factor: 50, shape: linear",
            partial(cycle, pct_start=0.42, div_factor=10, final_div_factor=50, anneal_strategy="linear"),
        ),
        "one_cycle_warmup": ("use: one_cycle, warmup: 4", partial(cycle, pct_start=4 / STEPS)),
        "inverse_sqrt": ("use: inverse_sqrt", partial(root, num_warmup_steps=0)),
        "inverse_sqrt_warmup": ("use: inverse_sqrt, warmup: 4", partial(root, num_warmup_steps=4)),
        "inverse_sqrt_options": (
            "use: inverse_sqrt, warmup: 3, timescale: 0.5 epochs",
            partial(root, num_warmup_steps=3, timescale=STEPS // 2),
        ),
        "warmup_stable_decay": (
            "use: warmup_stable_decay",
            partial(stable, num_warmup_steps=0, num_decay_steps=2),
        ),
    }
    for shape, theirs in {"cosine": "cosine", "linear": "linear", "sqrt": "1-sqrt"}.items():
        cases[f"warmup_stable_decay_{shape}"] = (
            f"use: warmup_stable_decay, warmup: 4, decay: 9, floor: 0.05, shape: {shape}",
            partial(stable, num_warmup_steps=4, num_decay_steps=9, min_lr_ratio=0.1, decay_type=theirs),
        )
    results = {}
    for name, (config, make) in cases.items():
        optimizer = torch.optim.SGD([torch.zeros(1)], lr=peak)
        schedule = make(optimizer)
        rates = []
        for _ in range(STEPS):
            rates.append(float(f"{schedule.get_last_lr()[0]:.9g}"))
            optimizer.step()
            schedule.step()
        results[name] = {"config": f"use: sgd, lr: {peak}, schedule: {{{config}}}", "rates": rates}
    return results


class Features(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.head = nn.Linear(4 * 4 * 4, 6)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        maps = self.layers(image)
        return {
            "vector": self.head(maps.flatten(1)),
            "maps": maps,
            "tokens": maps.flatten(2),
            "flat": maps.flatten(1),
            "total": maps.sum(),
        }


def frechet(x: Any, y: Any) -> float:
    one, other = np.cov(x, rowvar=False), np.cov(y, rowvar=False)
    return float(np.square(x.mean(0) - y.mean(0)).sum() + np.trace(one + other - 2 * sqrtm(one @ other).real))


def squared_mmd(x: Any, y: Any) -> float:
    def mean_kernel(a: Any, b: Any) -> Any:
        pairs = [(p, q) for i, p in enumerate(a) for j, q in enumerate(b) if a is not b or i != j]
        return np.mean([(p @ q / len(p) + 1) ** 3 for p, q in pairs])

    return float(mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y))


def confusion(name: str, labels: Tensor, logits: Tensor) -> dict[str, Any]:
    true, predicted = labels[labels != 255].numpy(), logits.argmax(1)[labels != 255].numpy()
    return {
        f"{name}/accuracy": scores.accuracy_score(true, predicted),
        f"{name}/balanced_accuracy": scores.balanced_accuracy_score(true, predicted),
        f"{name}/macro_f1": scores.f1_score(true, predicted, average="macro"),
        f"{name}/mean_iou": scores.jaccard_score(true, predicted, average="macro"),
    }


def metrics() -> dict[str, Any]:
    """The model `parrot`. Class 3 is only ever predicted, and class 4 not even that."""
    count = 13
    coarse = functional.interpolate(torch.rand(count, 3, 3, 3), size=8, mode="bilinear")
    image = (coarse * 255).to(torch.uint8)
    guess = (image + 40 * torch.randn(image.shape)).clamp(0, 255).to(torch.uint8)
    label = torch.arange(count) % 3
    logits = torch.randn(count, 5) + functional.one_hot(label, 5)
    logits[0, 3], logits[:, 4] = 9, -9
    regions = image.argmax(1).to(torch.uint8)
    regions[:, 0] = 255
    data = {"image": image, "guess": guess, "label": label, "logits": logits, "regions": regions}
    save_file(data, HERE / "pictures.safetensors")

    network = Features()
    network(torch.randn(4, 3, 6, 6) * 3 + 1)  # So that BatchNorm has statistics.
    sys.path.append(str(HERE.parent / "exported"))
    archives = importlib.import_module("make_inputs")
    with patch.object(archives, "HERE", HERE):
        archives.save(HERE / "features.pt2", network.eval(), (torch.zeros(2, 3, 6, 6),))

    real, raw = image / 255, (guess * 1.25 - 20.1) / 255
    predicted = raw.clamp(0, 1)

    def features(
        made: Tensor, output: str, mean: Any = (0.485, 0.456, 0.406), std: Any = (0.229, 0.224, 0.225)
    ) -> list[Any]:
        found = []
        for pixels in (made, real):
            small = functional.interpolate((pixels * 255).round() / 255, 6, mode="bilinear", antialias=True)
            result = network((small - torch.tensor(mean).view(-1, 1, 1)) / torch.tensor(std).view(-1, 1, 1))
            pooled = result | {"maps": result["maps"].mean((2, 3)), "tokens": result["tokens"].mean(1)}
            found.append(pooled[output].detach().double().numpy())
        return found

    def ssim(**options: Any) -> float:
        pairs = zip(predicted.double().numpy(), real.double().numpy(), strict=True)
        return float(
            np.mean([structural_similarity(*p, data_range=1, channel_axis=0, **options) for p in pairs])
        )

    samples = predicted.flip(3)
    x, y = features(predicted, "tokens")
    blocks = [squared_mmd(x[first::3], y[first::3]) for first in range(3)]
    return {
        "scores": {
            "frechet": frechet(*features(samples, "vector")),
            "frechet_slot": frechet(*features(predicted, "maps", 0.4, 0.3)),
            "frechet_wide": frechet(*features(samples, "flat")),
            "kid": squared_mmd(*features(samples, "vector")),
            "kid_blocks": np.mean(blocks),
            "kid_blocks/std_error": np.std(blocks, ddof=1) / math.sqrt(3),
            "ssim": ssim(),
            "ssim_small": ssim(win_size=3),
            **confusion("confusion", label, logits),
            **confusion("regions", regions, raw),
        },
        "matrix": scores.confusion_matrix(label, logits.argmax(1), labels=range(5)).flatten().tolist(),
    }


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    libraries = ["torch", "timm", "transformers", "numpy", "scipy", "scikit-image", "scikit-learn"]
    results = {
        "versions": {name: version(name) for name in libraries},
        "optimizers": optimizers(),
        "schedules": schedules(),
        "metrics": metrics(),
    }
    (HERE / "expected.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
