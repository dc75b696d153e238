"""A case's part of the work folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

AVERAGE = "average.safetensors"


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def write_json(path: Path, value: Any) -> None:
    """The file appears whole, so that it can stand for a finished job."""
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value, indent=2))
    partial.replace(path)


def snapshots(run: Path) -> list[Path]:
    """In order. The peer names its files as graft does."""
    return sorted(run.glob("checkpoints/step-*/model.safetensors"))


@dataclass(frozen=True)
class Folder:
    root: Path

    @property
    def config(self) -> Path:
        """graft's resolved config as JSON, with the folders of the data and of the pretrained weights."""
        return self.root / "config.json"

    @property
    def probe(self) -> Path:
        """The peer's weights, batch and losses of one step."""
        return self.root / "probe"

    def initial(self, seed: int) -> Path:
        """Has NETWORK.safetensors for each network."""
        return self.root / f"initial-{seed}"

    def run(self, name: str) -> Path:
        return self.root / name

    def times(self, run: str) -> Path:
        return self.root / f"{run}-times.json"

    def scores(self, run: str) -> Path:
        return self.root / f"{run}-scores.json"
