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
from pathlib import Path

from compare import BENCH, endless_training, started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=21)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        subprocess.check_output([sys.executable, BENCH / "exported_peer.py", "vit_tiny", "--export", folder])
        field = [
            stack.enter_context(started(endless_training(config, Path(folder, str(index)), 1)))
            for index, config in enumerate([Path(folder, "model.yaml"), BENCH / "configs/averaging.yaml"])
        ]
        turns = [[each.take_turn() for each in field] for _ in range(1 + rounds)][1:]
    plain, bundled = map(statistics.median, zip(*turns, strict=True))
    print(f"A step takes {1e3 * plain:.0f} ms exported, {1e3 * bundled:.0f} bundled: {plain / bundled:.2f}x")


if __name__ == "__main__":
    main()
