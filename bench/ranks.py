#!/usr/bin/env python3
"""How well two ranks of one thread scale over one, with the same batch for each rank."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def samples_per_second(ranks: int, steps: int) -> float:
    with tempfile.TemporaryDirectory() as run:
        overrides = (
            "model.generator_width=64 model.discriminator_width=64 model.latent_dim=100 train.threads=1"
        )
        overrides += f" train.batch_size={64 * ranks} train.steps={steps} log.every=1 log.tensorboard=false"
        overrides += " eval.every=0 sample.every=0 checkpoint.every=0"
        command = [str(ROOT / "build/bin/graft"), "train", str(ROOT / "configs/dcgan/smoke.yaml")]
        subprocess.check_output([*command, *overrides.split(), "--run-dir", run, "--nproc", str(ranks)])
        lines = (Path(run) / "metrics.jsonl").read_text().splitlines()
    return statistics.median(float(json.loads(line)["perf/samples_per_second"]) for line in lines[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    rates = [[samples_per_second(ranks, args.steps) for ranks in (1, 2)] for _ in range(args.rounds)]
    one, two = map(statistics.median, zip(*rates, strict=True))
    print(f"1 rank: {one:.1f} samples/s; 2 ranks: {two:.1f} samples/s; {two / (2 * one):.0%} of twice one")


if __name__ == "__main__":
    main()
