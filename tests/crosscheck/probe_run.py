"""Runs `graft probe` on PyTorch tensors, for the cross-checks of images."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

BUILD = Path(__file__).resolve().parents[2] / "build"
Tensors = dict[str, Any]


def graft(*arguments: str | Path) -> str:
    """Runs graft, with the tests' plugins in reach, and returns what it prints."""
    command = [BUILD / "bin/graft", *arguments, "--plugin-path", BUILD / "tests/plugins/good"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return done.stdout


def probe(config: dict[str, Any], weights: Tensors, images: Any) -> Tensors:
    """Takes one step from these weights, which must be all that the model has."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.yaml").write_text(
            json.dumps(config | {"train": config.get("train", {}) | {"steps": 1}})
        )
        torch.save({key: value.detach() for key, value in weights.items()}, folder / "weights.pt")
        save_file({"image": images.contiguous()}, folder / "batch")
        files = ["--weights", folder / "weights.pt", "--batch", folder / "batch", "--out", folder / "out"]
        graft("probe", folder / "config.yaml", *map(str, files))
        return dict(load_file(folder / "out"))


def relative_error(got: Any, expected: Any) -> float:
    expected = expected.detach().double()
    return float((got.double() - expected).norm() / expected.norm().clamp_min(1e-30))


def report(case: str, errors: dict[str, float], tolerance: float) -> bool:
    """Prints the errors, and returns whether all are within the tolerance."""
    passed = all(error <= tolerance for error in errors.values())
    print(
        "ok  " if passed else "FAIL", case, ", ".join(f"{name} {error:.1e}" for name, error in errors.items())
    )
    return passed
