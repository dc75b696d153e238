#!/usr/bin/env python3
"""Times timm's ViT-Tiny, exported, against the bundled one, which calls graft::transformer_block.

The Python that runs it must have PyTorch and timm.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack

from compare import BENCH, GRAFT, ONLY_TRAINING, started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        subprocess.check_output([sys.executable, BENCH / "exported_peer.py", "vit_tiny", "--export", folder])
        options = [*ONLY_TRAINING, "train.steps=1000000", "log.every=1"]
        field = [
            stack.enter_context(started([GRAFT, "train", config, *options, "--run-dir", f"{folder}/{index}"]))
            for index, config in enumerate([f"{folder}/model.yaml", f"{BENCH}/configs/averaging.yaml"])
        ]
        turns = [[each.take_turn() for each in field] for _ in range(1 + rounds)][1:]
    plain, bundled = map(statistics.median, zip(*turns, strict=True))
    print(f"A step takes {1e3 * plain:.0f} ms exported, {1e3 * bundled:.0f} bundled: {plain / bundled:.2f}x")


if __name__ == "__main__":
    main()
