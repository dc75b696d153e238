#!/usr/bin/env python3
"""How `graft predict` keeps up with `graft eval`, and its peak memory at ten times the inputs.

Both commands read one folder of pictures with the same weights, in turn. A rate is that of the inputs which
the larger folder has more, so that start-up does not count. It needs no package.

  bench/predict.py configs/averaging/smoke.yaml --out predictions.csv
  bench/predict.py configs/vqgan/smoke.yaml --out codes.safetensors
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
GRAFT = str(ROOT / "build/bin/graft")
CLASSES = 10


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def cost(*arguments: str) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen([GRAFT, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"graft {' '.join(arguments)} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def fill(folder: Path, picture: Path, count: int) -> None:
    for label in range(CLASSES):
        (folder / str(label)).mkdir(parents=True)
    for index in range(count):
        shutil.copyfile(picture, folder / str(index % CLASSES) / f"{index}{picture.suffix}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config", help="of a model that takes pictures of ten classes")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--out", default="predictions.csv", help="its ending chooses the format")
    parser.add_argument("--picture", type=Path, default=ROOT / "tests/inputs/images/rgb.jpg")
    parser.add_argument("--inputs", type=int, default=5000, help="in the smaller folder")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    counts = (args.inputs, 10 * args.inputs)
    costs: dict[tuple[str, int], list[Cost]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        run, out = f"{scratch}/run", f"{scratch}/{args.out}"
        cost("train", args.config, *args.overrides, "train.steps=1", "data.val=null", "--run-dir", run)
        for count in counts:
            fill(Path(scratch, str(count)), args.picture, count)
        for _ in range(args.rounds):
            for count in counts:
                folder = f"{scratch}/{count}"
                val = ("data.val.source=image_folder", f"data.val.path={folder}")
                costs.setdefault(("eval", count), []).append(cost("eval", run, *val))
                costs.setdefault(("predict", count), []).append(
                    cost("predict", run, "--input", folder, "--out", out)
                )
    rates = {}
    for command in ("eval", "predict"):
        few, many = (Cost(*map(statistics.median, zip(*costs[command, n], strict=True))) for n in counts)
        rates[command] = (counts[1] - counts[0]) / (many.seconds - few.seconds)
        print(
            f"{command}: {rates[command]:,.0f} inputs a second; peak {few.peak_mb:.0f} MB for {counts[0]:,} "
            f"inputs and {many.peak_mb:.0f} MB for {counts[1]:,}"
        )
    print(f"predict has {rates['predict'] / rates['eval']:.2f} times eval's rate")


if __name__ == "__main__":
    main()
