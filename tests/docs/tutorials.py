"""What three of the tutorials must have learnt when they are run at full length, on the real data."""

import csv
import gzip
import json
from collections.abc import Callable
from pathlib import Path

from pages import Block
from PIL import Image
from scratch import Failure, Scratch


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise Failure(f"it has {what}")
    print("    ", what)


def _check_brevity(blocks: list[Block]) -> None:
    (config,) = (block for block in blocks if block.file and block.language == "yaml")
    lines = len(config.text.splitlines())
    commands = len([block for block in blocks if block.language == "sh"][-1].commands)
    _require(lines <= 25 and commands <= 5, f"a config of {lines} lines, and {commands} commands")


def _predictions_in(folder: Path) -> list[dict[str, str]]:
    pictures = len(list((folder / "scores").glob("confusion*.png")))
    _require(pictures > 0, f"{pictures} pictures of a confusion matrix")
    with open(folder / "predictions.csv", newline="") as file:
        return list(csv.DictReader(file))


def _best_score(run: Path, metric: str) -> float:
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return max(float(line[metric]) for line in lines if metric in line)


def _check_table(blocks: list[Block], scratch: Scratch) -> None:
    _check_brevity(blocks)
    rows = _predictions_in(scratch.root)
    with gzip.open(scratch.home / ".cache/graft/data/fashion-mnist/train-labels-idx1-ubyte.gz") as file:
        labels = file.read()[8:]
    names = ["T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Boot"]
    right = sum(row["label"] == names[labels[int(Path(row["path"]).stem)]] for row in rows)
    _require(len(rows) == 100 and right >= 75, f"{right} of {len(rows)} new pictures classified rightly")


def _check_unet(blocks: list[Block], scratch: Scratch) -> None:
    _check_brevity(blocks)
    rows = _predictions_in(scratch.root)
    sizes = {Image.open(scratch.root / row["mask"]).size for row in rows}
    _require(len(rows) == 20 and sizes == {(96, 72)}, f"{len(rows)} masks of {sizes} pixels")
    score = _best_score(scratch.root / "runs/scenes", "val/mean_iou")
    _require(score >= 0.6, f"a mean IoU of {score:.3f}")


def _check_pytorch(_: list[Block], scratch: Scratch) -> None:
    score = _best_score(scratch.root / "runs/wardrobe", "val/top1")
    _require(score >= 0.8, f"an accuracy of {score:.3f}")


RESULTS: dict[str, Callable[[list[Block], Scratch], None]] = {
    "tutorial-table": _check_table,
    "tutorial-unet": _check_unet,
    "tutorial-pytorch": _check_pytorch,
}
