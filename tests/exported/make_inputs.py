#!/usr/bin/env python3
# mypy: allow-subclassing-any
"""Writes the tiny archives that the tests of the `exported` plugin run, their data, and PyTorch's results.

It needs PyTorch and safetensors. What it writes is committed, so the tests themselves need no Python.
"""

import io
import json
import math
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

HERE = Path(__file__).resolve().parent
INPUTS = HERE / "inputs"
RATE = 0.1


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 4, stride=2, bias=False)
        self.blocks = nn.Sequential(nn.BatchNorm2d(8), nn.ReLU(inplace=True), nn.Conv2d(8, 8, 3, stride=2))
        self.dropout = nn.Dropout(0.1)
        self.fc = nn.Linear(8 * 3 * 3, 10)

    def forward(self, image: Tensor) -> Tensor:
        return self.fc(self.dropout(self.blocks(self.stem(image)).flatten(1)))


class Everything(nn.Module):
    """Each part of the schema that a training graph can use."""

    calls: Tensor
    average: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(5, 4)
        self.project = nn.Linear(4, 5, bias=False)
        self.project.weight = self.embed.weight
        self.norm = nn.BatchNorm1d(4)
        self.rnn = nn.LSTM(4, 4, batch_first=True)
        self.half_gain = nn.Parameter(torch.rand(4).bfloat16())
        self.frozen = nn.Parameter(torch.rand(4), requires_grad=False)
        self.order = nn.Parameter(torch.tensor([2, 0, 3, 1]), requires_grad=False)
        self.strided = nn.Parameter(torch.randn(4, 4).t())
        self.spare = nn.Linear(4, 1)
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("average", torch.zeros(4), persistent=False)
        self.constant = torch.arange(4.0)

    def forward(self, x: Tensor, tokens: Tensor, gain: int = 2) -> dict[str, Any]:
        count = x.shape[0]
        x.mul_(gain)
        with torch.no_grad():
            self.calls.add_(1)
            self.average.lerp_(x.mean(0), 0.5)
            anchor = self.embed.weight.mean(0)
        hidden = (
            self.rnn(self.embed(tokens))[0][:, -1] + self.norm(x) * self.half_gain + self.average + anchor
        )
        hidden = torch.cond(self.calls > 1, lambda h: h.sin(), lambda h: h.cos(), (hidden,))
        with torch.autocast("cpu", dtype=torch.bfloat16):
            rough = hidden @ self.strided
            with torch.autocast("cpu", enabled=False):
                exact = hidden @ self.strided.t()
        first, second = (rough.float() + exact * self.frozen)[:, self.order].chunk(2, dim=1)
        hidden = torch.cat([second, first], 1).reshape(count * 2, 2).view(count, 4) * count**-0.5
        logits = self.project(hidden + self.constant * ((count - 9) // 2 % 3))
        logits = logits.masked_fill(torch.tensor([False] * 4 + [True]), -math.inf)
        penalty = hidden[hidden > 0].sum() / count
        loss = functional.cross_entropy(logits, tokens[:, 0]) + 0.1 * penalty
        return {"spare": self.spare(hidden), "nothing": None, "penalty": penalty, "loss": loss}


class Fitter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 3))

    def forward(self, x: Tensor, tokens: Tensor) -> Tensor:
        return functional.mse_loss(self.layers(x), tokens.float())


class LanguageModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(6, 4)
        self.qkv = nn.Linear(4, 12)
        self.mix = nn.ParameterDict({"weight": torch.randn(4, 8) / 2, "bias": torch.zeros(8)})
        self.head = nn.Linear(4, 6, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embed(tokens)
        q, k, v = self.qkv(x).unsqueeze(1).chunk(3, dim=-1)
        x = (
            x
            + functional.scaled_dot_product_attention(q, k, v, None, 0.2 if self.training else 0, True)[:, 0]
        )
        mixed = torch.addmm(self.mix["bias"], x.flatten(0, 1), self.mix["weight"])  # As GPT-2's Conv1D does.
        return self.head(x + functional.glu(mixed).view_as(x))


class Dense(nn.Module):
    """Maps pictures to pictures, with stochastic depth."""

    def __init__(self) -> None:
        super().__init__()
        self.branch = nn.Conv2d(3, 3, 3, padding=1)
        self.last = nn.Conv2d(3, 3, 1)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        branch = self.branch(image)
        if self.training:
            branch = branch * image.new_empty(image.shape[0], 1, 1, 1).bernoulli_(0.5) * 2
        return {"aux": branch, "out": self.last(image + branch)}


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.classes = nn.Embedding(2, 4)

    def forward(self, x: Tensor, t: Tensor, label: Tensor) -> Tensor:
        return self.layer(x) * (t[:, None] / 10).cos() + self.classes(label)


def save(
    path: Path, module: nn.Module, inputs: tuple[Any, ...], *, static: bool = False, decomposed: bool = False
) -> None:
    """A static one is also decomposed. The archive is deflated, and names no folder."""
    axes = [{0: torch.export.Dim.DYNAMIC} if isinstance(value, Tensor) else None for value in inputs]
    copies = tuple(value.clone() if isinstance(value, Tensor) else value for value in inputs)
    program = torch.export.export(module, copies, dynamic_shapes=None if static else axes)
    written = io.BytesIO()
    torch.export.save(program.run_decompositions() if static or decomposed else program, written)
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith(".json"):
                content = re.sub(rb'/[^" ]*/site-packages/', b"site-packages/", content)
                content = content.replace(f"{HERE}/".encode(), b"")
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def three_steps(module: nn.Module, x: Tensor, tokens: Tensor) -> dict[str, list[float]]:
    """Plain SGD on float32 master weights."""
    masters = {parameter: parameter.detach().float().clone() for parameter in module.parameters()}
    results: dict[str, list[float]] = {"loss/objective": [], "grad_norm/model": []}
    for _ in range(3):
        module.zero_grad()
        output = module(x.clone(), tokens)
        if isinstance(output, dict):
            results.setdefault("train/penalty", []).append(output["penalty"].item())
            output = output["loss"]
        output.backward()
        gradients = {parameter: parameter.grad.float() for parameter in masters if parameter.grad is not None}
        results["loss/objective"].append(output.item())
        results["grad_norm/model"].append(torch.cat([g.flatten() for g in gradients.values()]).norm().item())
        for parameter, gradient in gradients.items():
            parameter.data.copy_(masters[parameter].sub_(gradient, alpha=RATE))
    return results


def own_losses() -> dict[str, Any]:
    x, tokens = torch.randn(6, 4), torch.randint(4, (6, 3))
    save_file({"x": x, "tokens": tokens}, INPUTS / "rows.safetensors")
    everything, fitter = Everything(), Fitter()
    save(INPUTS / "everything.pt2", everything, (x[:4], tokens[:4], 2))
    save(INPUTS / "static.pt2", fitter, (x, tokens), static=True)
    results = {"everything": three_steps(everything, x, tokens), "static": three_steps(fitter, x, tokens)}
    results["static"]["val/loss"] = [fitter.eval()(x, tokens).item()]
    return results


def language() -> dict[str, float]:
    tokens = torch.randint(6, (5, 8))
    labels = tokens.masked_fill(torch.arange(8) >= torch.tensor([[8], [2], [5], [3], [7]]), -100)
    save_file({"tokens": tokens, "labels": labels}, INPUTS / "tokens.safetensors")
    model = LanguageModel()
    save(INPUTS / "language.pt2", model, (tokens,))
    loss = functional.cross_entropy(model.eval()(tokens)[:, :-1].flatten(0, 1), labels[:, 1:].flatten())
    return {"val/loss": loss.item(), "val/perplexity": loss.exp().item()}


def pictures() -> dict[str, Any]:
    image, target, mask = torch.randn(5, 3, 4, 4), torch.rand(5, 3, 4, 4), torch.randint(3, (5, 4, 4))
    mask[0, :3] = 255
    label = torch.tensor([3, 9, 0, 7, 7])
    small = {"image": image, "target": target, "mask": mask.to(torch.uint8)}
    save_file(small, INPUTS / "pictures.safetensors")
    dense = Dense()
    save(INPUTS / "dense.pt2", dense, (image,))
    save(INPUTS / "dense-eval.pt2", dense.eval(), (image,))
    out = dense(image)["out"]
    predicted, counted = out.argmax(1)[mask != 255], mask[mask != 255]
    ratios = [
        ((predicted == k) & (counted == k)).sum() / ((predicted == k) | (counted == k)).sum()
        for k in range(3)
    ]

    classifier = Classifier()
    save(HERE.parents[1] / "configs/exported/smoke.pt2", classifier, (torch.randn(2, 3, 16, 16),))
    large = torch.randn(5, 3, 16, 16).half()
    logits = classifier.eval()(large.float())
    label[:2] = logits[:2].argmax(1)
    save_file({"image": large, "label": label}, INPUTS / "labelled.safetensors")
    return {
        "classification": {
            "val/loss": functional.cross_entropy(logits, label).item(),
            "val/top1": (logits.argmax(1) == label).float().mean().item(),
            "val/top5": (logits.topk(5).indices == label[:, None]).any(1).float().mean().item(),
        },
        "segmentation": {
            "val/loss": functional.cross_entropy(out, mask, ignore_index=255).item(),
            "val/pixel_accuracy": (predicted == counted).float().mean().item(),
            "val/mean_iou": torch.stack(ratios).mean().item(),
        },
        "regression": {
            "val/loss": functional.mse_loss(out, target).item(),
            "val/mae": functional.l1_loss(out, target).item(),
            "val/psnr": (-10 * (out - target).square().mean((1, 2, 3)).log10()).mean().item(),
        },
    }


def diffusion() -> dict[str, list[float]]:
    """Velocities on 20 levels from beta 0.01 to 0.2, and DDIM in 4 steps."""
    x, noise, start = torch.randn(3, 2, 4)
    time, label = torch.tensor([3, 17]), torch.tensor([0, 1])
    batch = {"x": x, "label": label, "time": time, "noise": noise, "sample_noise": start}
    save_file({name: tensor.clone() for name, tensor in batch.items()}, INPUTS / "draws.safetensors")
    model = Denoiser()
    save(INPUTS / "denoiser.pt2", model, (x, time, label))
    save_file(model.state_dict(), INPUTS / "denoiser.safetensors")
    levels = (1 - torch.linspace(0.01, 0.2, 20)).cumprod(0)
    a, b = levels.sqrt(), (1 - levels).sqrt()
    noisy, velocity = a[time, None] * x + b[time, None] * noise, a[time, None] * noise - b[time, None] * x
    loss = functional.mse_loss(model(noisy, time, label), velocity)
    for t in (15, 10, 5, 0):
        v = model(start, torch.full((2,), t), label)
        clean, epsilon = a[t] * start - b[t] * v, a[t] * v + b[t] * start
        start = a[t - 5] * clean + b[t - 5] * epsilon if t > 0 else clean
    return {"loss.l2": [loss.item()], "sample.samples": start.flatten().tolist()}


def norms() -> None:
    """Decomposition spells all of these as batch norms."""
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for norm in (
        nn.InstanceNorm2d(3),
        nn.InstanceNorm2d(3, affine=True, track_running_stats=True),
        nn.BatchNorm2d(3, track_running_stats=False),
    ):
        layers += [nn.Conv2d(3, 3, 3, padding=1, bias=False), norm, nn.Tanh()]
    module = nn.Sequential(*layers, nn.Flatten(), nn.Linear(3 * 8 * 8, 10))
    save(INPUTS / "norms.pt2", module, (torch.randn(4, 3, 8, 8),))
    save(INPUTS / "norms-decomposed.pt2", module, (torch.randn(4, 3, 8, 8),), decomposed=True)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    INPUTS.mkdir(exist_ok=True)
    results = {**own_losses(), "causal_lm": language(), **pictures(), "diffusion": diffusion()}
    (INPUTS / "expected.json").write_text(json.dumps(results, indent=1) + "\n")
    norms()


if __name__ == "__main__":
    main()
