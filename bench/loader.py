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
from functools import partial
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[1] / "build/bin/bench-loader"
BATCH_SIZE = 32


def graft(folder: Path, batches: int, workers: int, *transforms: str) -> dict[str, float]:
    command = [str(PROGRAM), str(folder), str(batches), str(workers), *transforms]
    return dict(json.loads(subprocess.check_output(command)))


def torchvision_rate(folder: Path, batches: int, workers: int, *, augment: bool, pillow: bool) -> float:
    """Images a second, not counting the start of the worker processes."""
    import torch
    from torch.utils.data import DataLoader, RandomSampler
    from torchvision import datasets, io
    from torchvision.transforms import v2

    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    steps += [v2.RandAugment()] if augment else []
    steps += [v2.PILToTensor()] if pillow else []
    steps += [v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.5], [0.5], inplace=True)]
    read = datasets.folder.pil_loader if pillow else partial(io.decode_image, mode="RGB")
    data = datasets.ImageFolder(folder, v2.Compose(steps), loader=read)
    sampler = RandomSampler(data, num_samples=(batches + workers) * BATCH_SIZE)
    loader = iter(DataLoader(data, BATCH_SIZE, sampler=sampler, num_workers=workers))
    for _ in range(workers):
        next(loader)
    start = time.perf_counter()
    return sum(len(labels) for _, labels in loader) / (time.perf_counter() - start)


def compare(folder: Path, batches: int, rounds: int, *, augment: bool) -> None:
    workers = len(os.sched_getaffinity(0))
    transforms = ["rand_augment"] if augment else []
    theirs = partial(torchvision_rate, folder, batches, workers, augment=augment)
    rates: dict[str, list[float]] = {"graft": [], "torchvision on Pillow": [], "torchvision on tensors": []}
    for _ in range(rounds):
        rates["graft"].append(graft(folder, batches, workers, *transforms)["images_per_second"])
        rates["torchvision on Pillow"].append(theirs(pillow=True))
        rates["torchvision on tensors"].append(theirs(pillow=False))
    for name, some in rates.items():
        print(f"{name}: {statistics.median(some):.0f} images/s ({min(some):.0f} to {max(some):.0f})")
    ours, *others = map(statistics.median, rates.values())
    print(f"ratio to the faster: {ours / max(others):.2f}, with {workers} workers")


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
    parser.add_argument("what", choices=["decode", "augment", "listing"], help="augment adds RandAugment")
    parser.add_argument("folder", type=Path, help="JPEG photos, in a folder for each class")
    parser.add_argument("--batches", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if args.what == "listing":
        listing(args.folder)
    else:
        compare(args.folder, args.batches, args.rounds, augment=args.what == "augment")


if __name__ == "__main__":
    main()
