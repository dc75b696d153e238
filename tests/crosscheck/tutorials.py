#!/usr/bin/env python3
"""Runs tutorials of docs/ as they are written, each in an empty folder, and checks what they leave.

A block that follows "Save this as `NAME`:" becomes that file. Other blocks of sh and python are run, in a
virtual environment on top of this interpreter's packages: use that of environment.yml beside this file. It
needs the network, for the model hub.

  tests/crosscheck/tutorials.py [table] [unet] [pytorch] [--keep FOLDER]
"""

import argparse
import csv
import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

ROOT = Path(__file__).resolve().parents[2]


class Block(NamedTuple):
    file: str
    language: str
    text: str


def blocks_of(name: str) -> list[Block]:
    page = (ROOT / f"docs/tutorial-{name}.md").read_text()
    pattern = r"(?:Save this as `([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```$"
    return [Block(*found) for found in re.findall(pattern, page, re.MULTILINE | re.DOTALL)]


def follow(blocks: list[Block], folder: Path) -> None:
    (folder / "run").symlink_to(ROOT / "run")
    shutil.copytree(ROOT / "python", folder / "python")
    subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", folder / ".venv"], check=True)
    environment = os.environ | {"PATH": f"{folder}/.venv/bin:{os.environ['PATH']}"}
    for block in blocks:
        if block.file:
            (folder / block.file).write_text(block.text)
        elif block.language in ("sh", "python"):
            command = ["bash", "-ec"] if block.language == "sh" else ["python", "-c"]
            subprocess.run([*command, block.text], cwd=folder, env=environment, check=True)


def require(holds: bool, what: str) -> None:
    print("ok  " if holds else "FAIL", what)
    if not holds:
        raise SystemExit(1)


def check_brevity(blocks: list[Block]) -> None:
    (config,) = (block for block in blocks if block.file.endswith(".yaml"))
    lines = len(config.text.splitlines())
    commands = len([block for block in blocks if block.language == "sh"][-1].text.splitlines())
    require(lines <= 25 and commands <= 5, f"a config of {lines} lines, and {commands} commands")


def predictions_in(folder: Path) -> list[dict[str, str]]:
    require(any((folder / "scores").glob("confusion*.png")), "a confusion matrix")
    with open(folder / "predictions.csv", newline="") as file:
        return list(csv.DictReader(file))


def best_score(run: Path, metric: str) -> float:
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return max(float(line[metric]) for line in lines if metric in line)


def check_table(blocks: list[Block], folder: Path) -> None:
    check_brevity(blocks)
    rows = predictions_in(folder)
    with gzip.open(Path.home() / ".cache/graft/data/fashion-mnist/train-labels-idx1-ubyte.gz") as file:
        labels = file.read()[8:]
    names = ["T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Boot"]
    right = sum(row["label"] == names[labels[int(Path(row["path"]).stem)]] for row in rows)
    require(len(rows) == 100 and right >= 75, f"{right} of {len(rows)} new pictures are classified rightly")


def check_unet(blocks: list[Block], folder: Path) -> None:
    check_brevity(blocks)
    rows = predictions_in(folder)
    sizes = {Image.open(folder / row["mask"]).size for row in rows}
    require(len(rows) == 20 and sizes == {(96, 72)}, f"{len(rows)} masks of {sizes} pixels")
    score = best_score(folder / "runs/scenes", "val/mean_iou")
    require(score >= 0.6, f"a mean IoU of {score:.3f}")


def check_pytorch(_: list[Block], folder: Path) -> None:
    score = best_score(folder / "runs/clothes", "val/top1")
    require(score >= 0.8, f"an accuracy of {score:.3f}")


CHECKS: dict[str, Callable[[list[Block], Path], None]] = {
    "table": check_table,
    "unet": check_unet,
    "pytorch": check_pytorch,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(CHECKS))
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the results there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.names:
            folder = (args.keep or Path(scratch)).resolve() / name
            folder.mkdir(parents=True)
            blocks, start = blocks_of(name), time.perf_counter()
            follow(blocks, folder)
            CHECKS[name](blocks, folder)
            print(f"tutorial-{name}.md took {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
