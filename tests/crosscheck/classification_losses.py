#!/usr/bin/env python3
"""Compares the losses on logits, and their gradients, with PyTorch, torchvision and scikit-learn."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from probe_run import graft, relative_error, report
from safetensors.torch import load_file, save_file
from sklearn.metrics import average_precision_score, f1_score
from sklearn.utils.class_weight import compute_class_weight
from torch import Tensor
from torch.nn import functional
from torchvision.ops import sigmoid_focal_loss

ROOT = Path(__file__).resolve().parents[2]
WEIGHTS = [0.5, 4.0, 1.0]


def compare(slot: str, term: dict[str, Any], target: Tensor, reference: Callable[[Tensor], Tensor]) -> bool:
    """On logits [4, 3, 5, 6]."""
    logits = 4 * torch.randn(4, 3, 5, 6)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = {"model": {"plugin": "slots"}, "losses": {slot: term}, "train": {"steps": 1}}
        (folder / "config.yaml").write_text(json.dumps(config))
        save_file({"offset": torch.zeros_like(logits)}, folder / "weights")
        save_file({"output": logits, "target": target.contiguous()}, folder / "batch")
        files = ["--weights", folder / "weights", "--batch", folder / "batch", "--out", folder / "out"]
        graft("probe", folder / "config.yaml", *map(str, files))
        got = load_file(folder / "out")
    exact = logits.double().requires_grad_()
    value = reference(exact)
    errors = {
        "value": relative_error(got[f"loss.{slot}"], value),
        "gradient": relative_error(got["grad.model.offset"], torch.autograd.grad(value, exact)[0]),
    }
    return report(f"{slot} {term}", errors, 1e-5)


def dice(predicted: Tensor, actual: Tensor) -> Tensor:
    return (1 - (2 * (predicted * actual).sum((2, 3)) + 1) / ((predicted + actual).sum((2, 3)) + 1)).mean()


def losses() -> list[bool]:
    numbers = torch.randint(3, (4, 5, 6))
    some = numbers.masked_fill(torch.rand(4, 5, 6) < 0.3, -100)
    one_hot = functional.one_hot(numbers).movedim(3, 1).double()
    soft, shares = torch.randn(4, 3, 5, 6).softmax(1), torch.rand(4, 3, 5, 6)
    tags = shares.round()
    weights = torch.tensor(WEIGHTS).double()
    entropy, binary = functional.cross_entropy, functional.binary_cross_entropy_with_logits
    weighted = {"use": "cross_entropy", "class_weights": WEIGHTS}
    smoothed = weighted | {"label_smoothing": 0.1}
    single: list[tuple[dict[str, Any], Tensor, Callable[[Tensor], Tensor]]] = [
        (weighted, some, lambda x: entropy(x, some, weights, reduction="sum") / (some >= 0).sum()),
        (weighted, soft, lambda x: entropy(x, soft.double(), weights)),
        (
            smoothed,
            numbers,
            lambda x: (entropy(x, numbers, reduction="none", label_smoothing=0.1) * weights[numbers]).mean(),
        ),
        (
            smoothed,
            one_hot.float(),
            lambda x: (entropy(x, numbers, reduction="none", label_smoothing=0.1) * weights[numbers]).mean(),
        ),
        (
            {"use": "binary_cross_entropy"},
            some,
            lambda x: binary(x, one_hot, reduction="none").mean(1)[some >= 0].mean(),
        ),
        ({"use": "dice"}, numbers, lambda x: dice(x.softmax(1), one_hot)),
        ({"use": "dice", "background": False}, soft, lambda x: dice(x.softmax(1)[:, 1:], soft[:, 1:])),
    ]
    several: list[tuple[dict[str, Any], Tensor, Callable[[Tensor], Tensor]]] = [
        (
            {"use": "binary_cross_entropy", "pos_weight": WEIGHTS},
            shares,
            lambda x: binary(x, shares.double(), pos_weight=weights[:, None, None]),
        ),
        (
            {"use": "cross_entropy", "label_smoothing": 0.1},
            tags,
            lambda x: binary(x, 0.9 * tags.double() + 0.05),
        ),
        ({"use": "focal", "alpha": 0.25}, tags, lambda x: sigmoid_focal_loss(x, tags.double()).mean()),
        (
            {"use": "focal", "gamma": 0.5},
            shares,
            lambda x: sigmoid_focal_loss(x, shares.double(), -1, 0.5).mean(),
        ),
        ({"use": "dice"}, tags, lambda x: dice(x.sigmoid(), tags)),
    ]
    return [compare("classification", *case) for case in single] + [
        compare("multi_label", *case) for case in several
    ]


def evaluate(labels: Callable[[Tensor], Tensor], *overrides: str) -> tuple[dict[str, float], Tensor, Tensor]:
    """The metrics, logits and labels of a small classifier. Its labels are made from its logits."""
    archive = ROOT / "configs/exported/smoke.pt2"
    images = torch.randn(2000, 3, 16, 16) * 8
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = {"source": "tensors", "path": "data.safetensors"}
        model = {"plugin": "exported", "path": str(archive), "classes": 10}
        config = folder / "config.yaml"
        config.write_text(
            json.dumps({"model": model, "data": {"train": data, "val": data}, "train": {"steps": 1}})
        )
        save_file({"image": images}, folder / "data.safetensors")
        out = folder / "out.safetensors"
        graft(
            "predict", config, "model.multi_label=true", "--input", folder / "data.safetensors", "--out", out
        )
        logits = load_file(out)["probabilities"].logit()
        given = labels(logits)
        save_file({"image": images, "label": given}, folder / "data.safetensors")
        return json.loads(graft("eval", config, "--json", *overrides)), logits, given


def whole_sets() -> list[bool]:
    got, logits, tags = evaluate(lambda x: (x + torch.randn_like(x) > 1).float(), "model.multi_label=true")
    errors = {
        kind: abs(got[f"val/{kind}_f1"] - f1_score(tags, logits > 0, average=kind))
        for kind in ("micro", "macro")
    }
    precision = abs(got["val/mean_average_precision"] - average_precision_score(tags, logits))
    passed = [report("F1", errors, 1e-6), report("mean average precision", {"error": precision}, 2e-3)]

    got, logits, numbers = evaluate(lambda x: x.argmax(1), "losses.cross_entropy.class_weights=balanced")
    weights = torch.ones(10)
    weights[numbers.unique()] = torch.tensor(
        compute_class_weight("balanced", classes=np.unique(numbers), y=numbers.numpy())
    ).float()
    expected = functional.cross_entropy(logits, numbers, weights)
    return [
        *passed,
        report("balanced", {"value": relative_error(torch.tensor(got["val/loss"]), expected)}, 1e-5),
    ]


if __name__ == "__main__":
    torch.manual_seed(0)
    sys.exit(0 if all(losses() + whole_sets()) else 1)
