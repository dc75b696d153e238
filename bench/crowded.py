#!/usr/bin/env python3
"""Measures how much of its rate graft keeps beside one busy process for each core.

It trains a DCGAN of the README's size, by turns with its own settings for idle threads and with OpenMP's.
"""

import argparse
import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from compare import BENCH, Contestant, endless_training, started

SIZES = [
    "model.generator_width=24",
    "model.discriminator_width=16",
    "data.train.size=32",
    "train.batch_size=32",
]
STEPS_A_TURN = 25
SETTINGS = {"graft's": {}, "OpenMP's": {"KMP_BLOCKTIME": "200", "KMP_USE_YIELD": "1"}}


def turn_beside_busy_processes(contestant: Contestant) -> float:
    with ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            busy = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(busy.kill)
        return contestant.take_turn()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    config = BENCH / "configs/dcgan.yaml"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        field = [
            stack.enter_context(
                started(endless_training(config, Path(folder, str(index)), STEPS_A_TURN, *SIZES), variables)
            )
            for index, variables in enumerate(SETTINGS.values())
        ]
        turns = [
            [(each.take_turn(), turn_beside_busy_processes(each)) for each in field] for _ in range(rounds)
        ]
    for name, own in zip(SETTINGS, zip(*turns, strict=True), strict=True):
        alone, crowded = (sum(seconds) / rounds / STEPS_A_TURN for seconds in zip(*own, strict=True))
        print(f"{name} settings: {1e3 * alone:.1f} ms alone; {alone / crowded:.2f} of that rate if busy")


if __name__ == "__main__":
    main()
