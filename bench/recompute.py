#!/usr/bin/env python3
"""What train.recompute saves in activation memory, and what it costs in time.

Activation memory is what the peak grows by with the micro-batch: the peak at SIZE samples, less that at 1,
times SIZE / (SIZE - 1). A step has two micro-batches, so the gradients are held in either case.

  bench/recompute.py bench/configs/mae.yaml 8
  bench/exported_peer.py llama --export FOLDER && bench/recompute.py FOLDER/model.yaml 8
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    peak_mb: float
    seconds: float


def cost(args: argparse.Namespace, size: int, *, recompute: bool) -> Cost:
    overrides = f"train.recompute={recompute} train.batch_size={2 * size} train.micro_batch_size={size}"
    overrides += f" train.steps={args.steps} data.val=null eval.every=0 sample.every=0 checkpoint.every=0"
    overrides += " log.every=1 log.histograms=0 log.tensorboard=false"
    with tempfile.TemporaryDirectory() as run:
        command = [str(ROOT / "build/bin/graft"), "train", args.config, "--run-dir", run]
        subprocess.check_output([*command, *overrides.split(), *args.overrides])
        lines = [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]
    peak = max(line.get("perf/gpu_memory_mb", line["perf/peak_memory_mb"]) for line in lines)
    return Cost(peak, statistics.median(2 * size / line["perf/samples_per_second"] for line in lines[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config")
    parser.add_argument("size", type=int, help="samples in a micro-batch, at least 2")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rounds = [[cost(args, args.size, recompute=on) for on in (False, True)] for _ in range(args.rounds)]
    found = []
    for recompute in (False, True):
        one = cost(args, 1, recompute=recompute)
        full = Cost(*map(statistics.median, zip(*(each[recompute] for each in rounds), strict=True)))
        activations = (full.peak_mb - one.peak_mb) * args.size / (args.size - 1)
        found.append((activations, full.seconds))
        print(
            f"recompute={recompute}: peak {full.peak_mb:.0f} MB, activations {activations:.0f} MB, "
            f"{full.seconds:.2f} s a step"
        )
    memory, time = (after / before for before, after in zip(*found, strict=True))
    print(f"{memory:.2f} times the activation memory, in {time:.2f} times the time")


if __name__ == "__main__":
    main()
