#!/usr/bin/env python3
"""Time and peak memory of the source `text`, on a generated file and on one of ten times the size.

`graft inspect` runs twice on each: first with an empty cache. Both times it reads every sample.
"""

import argparse
import json
import os
import random
import re
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GRAFT = ROOT / "build/bin/graft"


def write_text(path: Path, megabytes: int) -> None:
    """Lines of the manual's words, which are as frequent as they are there."""
    pages = " ".join(page.read_text(encoding="utf-8") for page in sorted(ROOT.glob("docs/*.md")))
    words = re.findall(r"[\w',.]+", pages)
    draw = random.Random(0)
    lines = [" ".join(draw.choices(words, k=14)).encode() + b"\n" for _ in range(100_000)]
    with path.open("wb") as file:
        while file.tell() < megabytes * 1_000_000:
            file.write(b"".join(draw.choices(lines, k=1000)))


def inspect(config: Path) -> str:
    start = time.perf_counter()
    variables = os.environ | {"XDG_CACHE_HOME": str(config.parent)}
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(
        os.posix_spawn(GRAFT, [str(GRAFT), "inspect", str(config)], variables, file_actions=quiet), 0
    )
    if status != 0:
        sys.exit("graft inspect has failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="a tokenizer.json, such as GPT-2's")
    parser.add_argument("--megabytes", type=int, default=100, help="the smaller file's size")
    args = parser.parse_args()
    source = {
        "source": "text",
        "path": "text.txt",
        "tokenizer": str(args.tokenizer.resolve()),
        "length": 1024,
    }
    model = {"plugin": "exported", "task": "causal_lm", "path": str(ROOT / "tests/data/text/bigram.pt2")}
    print("| Text | First time | From the cache |\n|---|---|---|")
    for megabytes in (args.megabytes, 10 * args.megabytes):
        with tempfile.TemporaryDirectory() as scratch:
            write_text(Path(scratch) / "text.txt", megabytes)
            config = Path(scratch) / "config.yaml"
            config.write_text(json.dumps({"model": model, "data": {"train": source}, "train": {"steps": 1}}))
            print(f"| {megabytes:,} MB | {inspect(config)} | {inspect(config)} |", flush=True)


if __name__ == "__main__":
    main()
