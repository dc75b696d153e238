#!/usr/bin/env python3
"""Fine-tunes models from the hub in graft, and compares with PyTorch.

It runs in this folder's environment.yml.

resnet18 FOLDER    logits, and the accuracy after an epoch of CIFAR-10's binary batches
distilgpt2 FILE    LoRA on a text file, and the merged weights' perplexity in transformers
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

ROOT = Path(__file__).resolve().parents[2]
GRAFT = os.environ.get("GRAFT_UNDER_TEST") or ROOT / "build/bin/graft"
SIDE = 64
BATCH_SIZE = 32
LEARNING_RATE = 1e-3
CONTEXT = 64
SEEDS = 3  # Rounding alone moves one run's accuracy on 1,000 pictures by about a point.


def output_of(*command: str | Path) -> str:
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    return subprocess.check_output(list(map(str, command)), text=True, env=variables)


def export(model: str, folder: Path, *options: str) -> None:
    output_of(sys.executable, "-m", "graft", "export", model, "--out", folder / "model.pt2", *options)


def write_config(folder: Path, **sections: Any) -> Path:
    """The starter config with these changes."""
    path = folder / "config.yaml"
    path.write_text(json.dumps({"extends": "model.yaml", "sample": {"every": 0}, **sections}))
    return path


def validations(run: Path, metric: str) -> list[float]:
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line[metric] for line in lines if metric in line]


def check(passed: bool, text: str) -> bool:
    print("ok  " if passed else "FAIL", text, flush=True)
    return passed


def read_cifar(files: list[Path], transform: Any) -> tuple[Any, Any]:
    data = bytearray(b"".join(each.read_bytes() for each in files))
    records = torch.frombuffer(data, dtype=torch.uint8).view(-1, 3073)
    pictures = records[:, 1:].view(-1, 3, 32, 32).permute(0, 2, 3, 1).numpy()
    return torch.stack([transform(Image.fromarray(each)) for each in pictures]), records[:, 0].long()


def accuracy(model: Any, images: Any, labels: Any) -> float:
    with torch.no_grad():
        logits = torch.cat([model.eval()(batch) for batch in images.split(100)])
    return float((logits.argmax(1) == labels).double().mean())


def fine_tune(model: Any, images: Any, labels: Any) -> None:
    """One epoch in the data's order, as the config in `resnet18` has it."""
    steps = len(images) // BATCH_SIZE
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for batch in torch.arange(steps * BATCH_SIZE).split(BATCH_SIZE):
        F.cross_entropy(model(images[batch]), labels[batch]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def compare_logits(name: str, data: Path, folder: Path) -> bool:
    """At the model's own size."""
    export(f"timm:{name}", folder)
    model = timm.create_model(name, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = read_cifar([data / "test_batch.bin"], transform)[0][:100].contiguous()
    save_file({"image": images}, folder / "batch.safetensors")
    inputs: list[str | Path] = ["--input", folder / "batch.safetensors", "--out", folder / "out"]
    output_of(GRAFT, "sample", folder / "model-classes.yaml", "sample.logits=true", *inputs)
    (logits,) = load_file(folder / "out/batch-logits.safetensors").values()
    with torch.no_grad():
        error = (logits - model(images)).abs().max().item()
    return check(error <= 1e-4, f"the logits of 100 pictures differ by at most {error:.1e}")


def resnet18(data: Path, folder: Path) -> list[bool]:
    name = "resnet18.a1_in1k"
    results = [compare_logits(name, data, folder)]
    export(f"timm:{name}", folder, "--size", str(SIDE))
    model = timm.create_model(name, pretrained=True).eval()
    # Without a crop, since torchvision would round its odd margin the other way.
    settings = timm.data.resolve_model_data_config(model) | {"input_size": (3, SIDE, SIDE), "crop_pct": 1}
    transform = timm.data.create_transform(**settings)
    train = read_cifar(sorted(data.glob("data_batch_*.bin")), transform)
    test = read_cifar([data / "test_batch.bin"], transform)

    source = {"source": "cifar10", "path": str(data), "resize": SIDE}
    config = write_config(
        folder,
        data={"train": source | {"split": "train"}, "val": source | {"split": "test"}, "shuffle": False},
        optim={"model": {"lr": LEARNING_RATE, "schedule": {"warmup": 0}}},
        train={"steps": "1 epoch", "batch_size": BATCH_SIZE},
    )
    ours, theirs = [], []
    for seed in range(SEEDS):
        # PyTorch starts from graft's new head, so that only arithmetic tells the two runs apart.
        start, tuned, run = (folder / f"{seed}-{each}" for each in ("0.safetensors", "1.safetensors", "run"))
        output_of(GRAFT, "export", config, f"seed={seed}", "--out", start)
        output_of(GRAFT, "train", config, f"seed={seed}", "--run-dir", run)
        output_of(GRAFT, "export", run, "--out", tuned)
        ours.append(validations(run, "val/top1")[-1])
        model.reset_classifier(10)
        model.load_state_dict(load_file(tuned), strict=True)
        exported = accuracy(model, *test)
        model.load_state_dict(load_file(start), strict=True)
        fine_tune(model, *train)
        theirs.append(accuracy(model, *test))
        text = f"graft {ours[-1]:.1%}, its weights in timm {exported:.1%}, PyTorch {theirs[-1]:.1%}"
        results.append(check(abs(ours[-1] - exported) <= 0.002, text))
    text = f"the mean top-1 is {mean(ours):.1%} in graft and {mean(theirs):.1%} in PyTorch"
    return [*results, check(abs(mean(ours) - mean(theirs)) <= 0.01, text)]


def perplexity(model: Any, tokens: Any) -> float:
    return math.exp(sum(model.eval()(row, labels=row).loss.item() for row in tokens.split(1)) / len(tokens))


def distilgpt2(text: Path, folder: Path) -> list[bool]:
    name = "distilbert/distilgpt2"
    export(f"hf:{name}", folder, "--data", str(folder / "train.safetensors"))
    tokens = torch.tensor(transformers.AutoTokenizer.from_pretrained(name)(text.read_text()).input_ids)
    rows = tokens[: len(tokens) // CONTEXT * CONTEXT].view(-1, CONTEXT)
    sets = dict(zip(["train", "val"], rows.tensor_split([len(rows) * 9 // 10]), strict=True))
    for key, each in sets.items():
        save_file({"tokens": each}, folder / f"{key}.safetensors")
    config = write_config(
        folder,
        model={"lora": {"rank": 8, "alpha": 16, "match": ["*.c_attn", "*.c_fc"]}},
        data={key: {"source": "tensors", "path": f"{key}.safetensors"} for key in sets},
        optim={"model": {"lr": 2e-3, "schedule": {"warmup": 3}}},
        train={"steps": 28, "batch_size": 4},
        eval={"every": 28},
    )
    output_of(GRAFT, "train", config, "--run-dir", folder / "run")
    output_of(GRAFT, "export", folder / "run", "--out", folder / "tuned.safetensors")
    before, after = validations(folder / "run", "val/perplexity")
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    original = perplexity(model, sets["val"])
    model.load_state_dict(load_file(folder / "tuned.safetensors"), strict=True)
    merged = perplexity(model, sets["val"])
    return [
        check(math.isclose(before, original, rel_tol=1e-4), f"transformers starts at {original:.4f}"),
        check(after < before, f"LoRA takes the held-out perplexity from {before:.4f} to {after:.4f}"),
        check(
            math.isclose(after, merged, rel_tol=1e-4), f"the merged weights give {merged:.4f} in transformers"
        ),
    ]


def main() -> None:
    checks = {"resnet18": resnet18, "distilgpt2": distilgpt2}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=checks)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if all(checks[args.model](args.data.resolve(), Path(folder))) else 1)


if __name__ == "__main__":
    main()
