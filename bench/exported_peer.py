#!/usr/bin/env python3
"""Trains one of peers/exported.py in PyTorch until it is killed, and prints a line of JSON now and then.

With --export it instead writes the model, its data and its config for graft, and prints the arithmetic
of a step. compare.py runs it.
"""

import argparse
import itertools
import json
import sys
from pathlib import Path
from typing import Any

import torch
from peers.base import COMPILE_MODES
from peers.exported import DistilGpt2, VitSmall, resnet50
from safetensors.torch import save_file
from torch.nn import functional as F

BATCHES = 4
LEARNING_RATE = 1e-4
Batch = dict[str, Any]


def pictures() -> Batch:
    return {"image": torch.randn(8, 3, 224, 224), "label": torch.randint(1000, (8,))}


def text() -> Batch:
    return {"tokens": torch.randint(50257, (4, 128))}


MODELS = {
    "resnet50": (resnet50, pictures),
    "vit_small": (VitSmall, pictures),
    "distilgpt2": (DistilGpt2, text),
}


def loss_of(model: Any, batch: Batch) -> Any:
    if "image" in batch:
        return F.cross_entropy(model(batch["image"]), batch["label"])
    # Shifting the labels, as transformers does, spares a copy of the logits.
    labels = F.pad(batch["tokens"][:, 1:], (0, 1), value=-100)
    return F.cross_entropy(model(batch["tokens"]).flatten(0, 1), labels.flatten())


def export(model: Any, batches: list[Batch], folder: Path) -> None:
    from torch.utils.flop_counter import FlopCounterMode

    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
    import graft

    first = batches[0]
    example = next(iter(first.values()))
    task: graft.Task = "classification" if "image" in first else "causal_lm"
    files = graft.export(model, example, folder / "model.pt2", task=task)
    save_file(
        {name: torch.cat([each[name] for each in batches]) for name in first}, folder / "train.safetensors"
    )
    save_file(first, folder / "val.safetensors")
    head = {"classes": 1000} if "image" in first else {}
    config = {
        "model": {
            "plugin": "exported",
            "path": files.path.name,
            "eval_path": files.eval_path.name,
            "task": task,
            **head,
        },
        "data": {name: {"source": "tensors", "path": f"{name}.safetensors"} for name in ("train", "val")},
        "optim": {"model": {"use": "adamw", "lr": LEARNING_RATE}},
        "train": {"steps": 1, "batch_size": len(example)},
    }
    files.config.write_text(json.dumps(config))
    with FlopCounterMode(display=False) as counter:
        loss_of(model.to("meta"), {name: each.to("meta") for name, each in first.items()}).backward()
    print(counter.get_total_flops())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--variant", choices=["eager", "tuned", *COMPILE_MODES], default="eager")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--every", type=int, default=1, help="steps from line to line, after the first")
    parser.add_argument("--export", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    build, draw = MODELS[args.model]
    model, batches = build().to(args.device), [draw() for _ in range(BATCHES)]
    if args.export:
        export(model, batches, args.export)
        return

    batches = [{name: each.to(args.device) for name, each in batch.items()} for batch in batches]
    with torch.no_grad():
        checked = {"cross_entropy": loss_of(model.eval(), batches[0]).item()}
    model.train()
    if args.variant != "eager":
        model.to(memory_format=torch.channels_last)
    if args.variant in COMPILE_MODES:
        model.compile(mode=COMPILE_MODES[args.variant])
    fused = None if args.variant == "eager" else True
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=fused)
    for step, batch in enumerate(itertools.cycle(batches), 1):
        if args.variant == "reduce-overhead":
            torch.compiler.cudagraph_mark_step_begin()
        loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 1 or step % args.every == 0:
            print("step", json.dumps(checked if step == 1 else {"cross_entropy": loss.item()}), flush=True)


if __name__ == "__main__":
    main()
