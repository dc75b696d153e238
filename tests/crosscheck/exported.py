#!/usr/bin/env python3
"""Compares three SGD steps of many exported architectures in graft and in PyTorch, and prints a table.

It runs in this folder's environment.yml. The first stage exports each architecture into a folder of its own
below CACHE, with its data, its config and PyTorch's numbers. The second trains those in graft.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
GRAFT = os.environ.get("GRAFT_UNDER_TEST") or ROOT / "build/bin/graft"
STEPS = 3
TOLERANCES = {"loss/objective": 1e-4, "grad_norm/model": 1e-3}
# PyTorch rounds these weights to 8 bits after each update, where graft trains on float32 master weights.
KNOWN_TO_DIFFER = {"bfloat16"}
# On some processors PyTorch's own float32 and float64 differ by more than the tolerance here, so
# these must agree only with the same arithmetic.
SENSITIVE = {"shufflenet_v2"}

sys.path.insert(0, str(ROOT / "python"))


def train_in_pytorch(case: Any, batch_size: int) -> tuple[float, list[dict[str, float]]]:
    """Returns the learning rate, and each step's metrics under graft's names."""
    import torch

    rate, steps = 0.0, []
    for batch in zip(*(each.split(batch_size) for each in case.data()), strict=True):
        case.zero_grad()
        loss = case(*batch)
        loss.backward()
        gradients = [each.grad.double().flatten() for each in case.parameters() if each.grad is not None]
        norm = torch.cat(gradients).norm().item()
        steps.append({"loss/objective": loss.item(), "grad_norm/model": norm})
        # The first update takes 2% off its batch's loss, whatever the scale of the model's gradients.
        rate = rate or float(f"{0.02 * loss.item() / norm**2:.1e}")
        torch.optim.SGD(case.parameters(), lr=rate).step()
    return rate, steps


def export(architecture: Any, folder: Path) -> dict[str, Any]:
    """Fills the folder, and returns PyTorch's numbers or the reason why there is no archive."""
    import torch
    from graft import ExportError
    from graft.example import Example
    from graft.tracing import trace
    from safetensors.torch import save_file

    torch.manual_seed(0)
    case = architecture.build().train()
    data = {f"x{index}": each for index, each in enumerate(case.data())}
    batch_size = len(data["x0"]) // STEPS
    # A dynamic batch is traced at another size than it trains at.
    size, axes = (batch_size, ()) if architecture.fixed_batch else (2, (0,))
    try:
        program = trace(case, Example.of([each[:size] for each in data.values()]), True, axes)
    except ExportError as error:
        return {"error": str(error)}
    torch.export.save(program, folder / "model.pt2")
    save_file(data, folder / "data.safetensors")
    rate, steps = train_in_pytorch(case, batch_size)
    config = {
        "model": {"plugin": "exported", "path": "model.pt2", "task": "loss", "inputs": list(data)},
        "data": {"train": {"source": "tensors", "path": "data.safetensors"}, "shuffle": False},
        "optim": {"model": {"use": "sgd", "lr": rate, "momentum": 0}},
        "train": {"steps": STEPS, "batch_size": batch_size},
        "log": {"every": 1, "tensorboard": False},
    }
    (folder / "config.yaml").write_text(json.dumps(config, indent=2))
    return {"steps": steps}


def fill(cache: Path, names: list[str]) -> None:
    """Exports those that the cache lacks."""
    from exported_models import ARCHITECTURES

    for name in names or ARCHITECTURES:
        result = cache / name / "pytorch.json"
        if not result.exists():
            print("exporting", name, file=sys.stderr, flush=True)
            result.parent.mkdir(parents=True, exist_ok=True)
            found = export(ARCHITECTURES[name], result.parent)
            result.write_text(json.dumps({"library": ARCHITECTURES[name].library} | found, indent=2))


def compare(folder: Path, expected: list[dict[str, float]], overrides: list[str]) -> tuple[bool, str]:
    """Whether graft agrees, and the table's cells: the largest relative errors of the steps."""
    with tempfile.TemporaryDirectory() as name:
        run = Path(name) / "run"
        command = [str(GRAFT), "train", str(folder / "config.yaml"), *overrides, "--run-dir", str(run)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return False, f" | | FAILS with status {done.returncode}: {' '.join(done.stderr.split())[-400:]}"
        lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    errors = {
        metric: [abs(ours[metric] / theirs[metric] - 1) for ours, theirs in zip(lines, expected, strict=True)]
        for metric in TOLERANCES
    }
    agrees = all(error <= TOLERANCES[metric] for metric in errors for error in errors[metric])
    cells = [f"{max(each):.0e}" for each in errors.values()]
    return agrees, " | ".join([*cells, "agrees" if agrees else "DIFFERS"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, metavar="CACHE")
    parser.add_argument("names", nargs="*", metavar="NAME", help="of exported_models.py; by default all")
    parser.add_argument("--only", choices=["export", "compare"], help="one stage; compare needs no PyTorch")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="for graft")
    args = parser.parse_args()
    if args.only != "compare":
        fill(args.cache, args.names)
    if args.only == "export":
        return

    print("| Architecture | From | Loss | Gradient norm | Result |\n|---|---|---|---|---|")
    verdicts, passes = {}, True
    for name in args.names or sorted(each.parent.name for each in args.cache.glob("*/pytorch.json")):
        pytorch = json.loads((args.cache / name / "pytorch.json").read_text())
        if "error" in pytorch:
            cells = " | | " + pytorch["error"].splitlines()[0]
        else:
            agrees, cells = compare(args.cache / name, pytorch["steps"], args.set)
            verdicts[name] = agrees
            if not agrees and name in SENSITIVE:
                agrees, _ = compare(args.cache / name, pytorch["steps"], [*args.set, "train.kernels=none"])
                cells += "; agrees with train.kernels=none" if agrees else ""
            passes = passes and (agrees or name in KNOWN_TO_DIFFER)
        print(f"| {name} | {pytorch['library']} | {cells} |", flush=True)
    print(f"\n{sum(verdicts.values())} of the {len(verdicts)} that export agree.")
    sys.exit(0 if verdicts and passes else 1)


if __name__ == "__main__":
    main()
