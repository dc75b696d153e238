#!/usr/bin/env python3
"""graft's loader against torchvision's ImageFolder and DataLoader, and its listing of large folders.

Build the other half first: ./run exec ninja -C build bench-loader
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build/bin/bench-loader"
BATCH_SIZE = 32


def graft(folder: Path, batches: int, workers: int) -> dict[str, float]:
    return dict(json.loads(subprocess.check_output([str(PROGRAM), folder, str(batches), str(workers)])))


def torchvision_rate(folder: Path, batches: int, workers: int) -> float:
    """Images a second, not counting the start of the worker processes."""
    from torch.utils.data import DataLoader, RandomSampler
    from torchvision import datasets, transforms

    steps = [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    data = datasets.ImageFolder(folder, transforms.Compose([*steps, transforms.Normalize(0.5, 0.5)]))
    sampler = RandomSampler(data, num_samples=(batches + workers) * BATCH_SIZE)
    loader = iter(DataLoader(data, BATCH_SIZE, sampler=sampler, num_workers=workers))
    for _ in range(workers):
        next(loader)
    start = time.perf_counter()
    return sum(len(labels) for _, labels in loader) / (time.perf_counter() - start)


def decode(folder: Path, batches: int, rounds: int) -> None:
    workers = len(os.sched_getaffinity(0))
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(graft(folder, batches, workers)["images_per_second"])
        theirs.append(torchvision_rate(folder, batches, workers))
    for name, rates in (("graft", ours), ("torchvision", theirs)):
        print(f"{name}: {statistics.median(rates):.0f} images/s ({min(rates):.0f} to {max(rates):.0f})")
    print(f"ratio: {statistics.median(ours) / statistics.median(theirs):.2f}, with {workers} workers")


def listing(folder: Path) -> None:
    picture = next(folder.rglob("*.jpg")).read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for label in range(1000):  # Each class is one file under a thousand names.
            first = root / f"n{label:08}" / f"n{label:08}_0.JPEG"
            first.parent.mkdir()
            first.write_bytes(picture)
            for number in range(1, 1000):
                os.link(first, f"{first.parent}/n{label:08}_{number}.JPEG")
            if label + 1 in (1, 100, 1000):
                print(graft(root, 0, 0), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["decode", "listing"])
    parser.add_argument("folder", type=Path, help="JPEG photos, in a folder for each class")
    parser.add_argument("--batches", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.what == "decode":
        decode(args.folder, args.batches, args.rounds)
    else:
        listing(args.folder)


if __name__ == "__main__":
    main()
