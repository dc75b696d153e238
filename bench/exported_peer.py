#!/usr/bin/env python3
"""Trains one of peers/exported.py in PyTorch until it is killed, and prints a line of JSON now and then.

With --export it instead writes the model, its data and its config for graft, and prints the arithmetic
of a step. compare.py runs it.
"""

import argparse
import itertools
import json
import math
import sys
from pathlib import Path
from typing import Any

import torch
from peers.base import COMPILE_MODES, Tensors
from peers.exported import CASES, Case
from peers.options import parse_options, precision_of
from safetensors.torch import save_file

BATCHES = 4
LEARNING_RATE = 1e-4


def convolution_backward_flop(gradient: Any, _input: Any, weight: Any, *rest: Any, **_: Any) -> int:
    """PyTorch's own count overlooks groups. None of these models has a transposed convolution."""
    return int(2 * math.prod(gradient) * math.prod(weight[1:]) * sum(rest[-1][:2]))


def export(case: Case, model: Any, batches: list[Tensors], folder: Path) -> None:
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))
    import graft

    first = batches[0]
    example = tuple(first[name] for name in case.options["inputs"])
    files = graft.export(model, example, folder / "model.pt2", task=case.options["task"])
    save_file(
        {name: torch.cat([each[name] for each in batches]) for name in first}, folder / "train.safetensors"
    )
    save_file(first, folder / "val.safetensors")
    paths = {"path": files.path.name, "eval_path": files.eval_path.name}
    config = {
        "model": {"plugin": "exported", **paths, **case.options},
        "data": {name: {"source": "tensors", "path": f"{name}.safetensors"} for name in ("train", "val")},
        "optim": {"model": {"use": "adamw", "lr": LEARNING_RATE}},
        "train": {"steps": 1, "batch_size": len(example[0])},
    }
    files.config.write_text(json.dumps(config))
    grouped = {torch.ops.aten.convolution_backward: convolution_backward_flop}
    with FlopCounterMode(display=False, custom_mapping=grouped) as counter, sdpa_kernel(SDPBackend.MATH):
        case.loss(model, first).backward()
    print(counter.get_total_flops())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=CASES)
    args = parse_options(parser)
    case = CASES[args.model]
    model, batches = case.build().to(args.device), [case.draw() for _ in range(BATCHES)]
    if args.export:
        export(case, model, batches, args.export)
        return

    batches = [{name: each.to(args.device) for name, each in batch.items()} for batch in batches]
    with torch.no_grad(), precision_of(args):
        checked = {"loss": case.loss(model.eval(), batches[0]).item()}
    model.train()
    if args.variant != "eager":
        model.to(memory_format=torch.channels_last)
    mode = COMPILE_MODES.get(args.variant)
    loss_of = torch.compile(case.loss, mode=mode) if mode else case.loss
    fused = None if args.variant == "eager" else True
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=fused)
    for step, batch in enumerate(itertools.cycle(batches), 1):
        if args.variant == "reduce-overhead":
            torch.compiler.cudagraph_mark_step_begin()
        with precision_of(args):
            loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 1 or step % args.every == 0:
            print("step", json.dumps(checked if step == 1 else {"loss": loss.item()}), flush=True)


if __name__ == "__main__":
    main()
