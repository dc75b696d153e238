"""A recipe's data for PyTorch. All of it is in memory, and a batch is a few operations on whole tensors."""

import gzip
import random
import sys
import wave
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import torch
from peers.base import Config, Tensors
from torch.nn import functional

from .mel import LogMel

SIDE = 28
CLASSES = 10
RATE = 8000


class Clothes:
    """Fashion-MNIST."""

    def __init__(self, config: Config, held_out: bool = False) -> None:
        def read(name: str, header: int) -> torch.Tensor:
            path = Path(config["inputs"]["data"], f"{'t10k' if held_out else 'train'}-{name}-ubyte.gz")
            return torch.frombuffer(
                bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8, offset=header
            )

        self.options = config["data"]["train"]
        self.pixels = read("images-idx3", 16).view(-1, 1, SIDE, SIDE)
        self.labels = read("labels-idx1", 8).long()
        self.mean, self.std = (torch.tensor(self.options[key]).view(-1, 1, 1) for key in ("mean", "std"))

    def __len__(self) -> int:
        return len(self.labels)

    def batch(self, indices: torch.Tensor) -> Tensors:
        pixels = functional.pad(self.pixels[indices], [self.options["pad"]] * 4)
        if size := self.options["size"]:
            pixels = functional.interpolate(pixels, size[0], mode="bilinear", antialias=True)
        return {"image": (pixels / 255 - self.mean) / self.std, "label": self.labels[indices]}


def read_clip(path: Path) -> torch.Tensor:
    with wave.open(str(path)) as clip:
        if clip.getparams()[:3] != (1, 2, RATE):
            sys.exit(f"{path} is not mono, 16-bit and {RATE} Hz, as the Free Spoken Digit Dataset is")
        return torch.frombuffer(bytearray(clip.readframes(clip.getnframes())), dtype=torch.int16) / 32768


class Speech:
    """The Free Spoken Digit Dataset. What the recipe excludes is held out."""

    def __init__(self, config: Config, held_out: bool = False) -> None:
        options, folder = config["data"]["train"], Path(config["inputs"]["data"])

        def is_in(key: str, path: Path) -> bool:
            return any(fnmatchcase(path.name, pattern) for pattern in options[key])

        paths = [path for path in folder.rglob("*.wav") if is_in("include", path)]
        if not any(is_in("exclude", path) for path in paths):
            sys.exit(f"{folder} has no recordings to hold out; they would be {options['exclude']}")
        self.clips = [read_clip(path) for path in sorted(paths) if is_in("exclude", path) == held_out]
        self.length: int = options["length"]
        self.mel = LogMel(options["mel"], RATE)

    def __len__(self) -> int:
        return len(self.clips)

    def batch(self, indices: torch.Tensor) -> Tensors:
        clips = [self.clips[i] for i in indices.tolist()]
        starts = [random.randint(0, len(clip) - self.length) for clip in clips]
        audio = torch.stack([clip[None, i : i + self.length] for clip, i in zip(clips, starts, strict=True)])
        return {"audio": audio, "mel": self.mel(audio)}


def training_data(config: Config) -> Any:
    return {"idx": Clothes, "audio_folder": Speech}[config["data"]["train"]["source"]](config)
