"""Refuses a recipe that the peer would train in another way, where one step's losses would not show it."""

import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from peers.base import Config

ALLOWED: dict[str, list[Any]] = {
    "changes*": [],
    "data.balance": [False],
    "data.shuffle": [True],
    "data.train.box": [[]],
    "data.train.flip": [False],
    "data.train.limit": [0],
    "data.train.resize": [[]],
    "data.train.transforms": [[]],
    "losses.adversarial.adaptive": [True],
    "losses.discriminator.weight": [1],
    "model.layer_decay": [1],
    "optim.*.ema.decay": [0],
    "optim.*.frozen": [False],
    "optim.*.lr_scale": [1],
    "optim.*.schedule.clock": ["step"],
    "optim.*.schedule.cycles": [0.5],
    "optim.*.schedule.length": [],
    "optim.*.schedule.start": [0],
    "train.precision": ["fp32"],
}


def flattened(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def check_recipe(config: Config) -> None:
    crop = {"idx": "center", "audio_folder": "random"}[config["data"]["train"]["source"]]
    allowed = ALLOWED | {"data.train.crop": [crop]}
    for key, value in flattened(config):
        if any(fnmatchcase(key, pattern) and value not in values for pattern, values in allowed.items()):
            sys.exit(f"the recipe has {key}={value}, which the PyTorch peer does not do")
        if key.startswith(("train.", "optim.", "losses.", "checkpoint.")) and "epoch" in str(value):
            sys.exit(f"the recipe has {key}={value}, but the PyTorch peer needs lengths in steps")
