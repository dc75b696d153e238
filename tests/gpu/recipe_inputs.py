"""Fills a home folder with what the full-size recipes read: noise in the layout and formats of their data
sets, and pretrained networks with random weights. tests/gpu/recipes runs it."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import yaml
from PIL import Image
from scipy.io import wavfile
from timm.models._hub import save_for_hf
from torchvision.models import convnext_small, vgg

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
random = np.random.default_rng(0)


def with_folder(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def write_photos(folder: Path, names: Iterable[str], width: int, height: int) -> None:
    for name in names:
        coarse = Image.fromarray(random.integers(256, size=(6, 8, 3), dtype=np.uint8))
        coarse.resize((width, height), Image.Resampling.BILINEAR).save(with_folder(folder / name))


def write_clips(folder: Path, names: Iterable[str], rate: int, seconds: int) -> None:
    for name in names:
        wavfile.write(
            with_folder(folder / name), rate, random.integers(-3000, 3000, rate * seconds, np.int16)
        )


def write_cifar10(folder: Path) -> None:
    for name in [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]:
        records = random.integers(256, size=(100, 1 + 3 * 32 * 32), dtype=np.uint8)
        records[:, 0] %= 10
        records.tofile(with_folder(folder / name))


def write_data(data: Path) -> None:
    """A classifier's head is as wide as its data has classes, so ImageNet has all 1,000."""
    write_photos(data / "imagenet/train", (f"n{i:08}/{i}.JPEG" for i in range(1000)), 400, 300)
    write_photos(data / "imagenet/val", (f"n{i:08}/{i}.JPEG" for i in range(20)), 300, 400)
    write_photos(data / "celeba/img_align_celeba", (f"{i:06}.jpg" for i in range(100)), 178, 218)
    write_photos(data / "photos", (f"kind-{i % 3}/{i}.jpg" for i in range(60)), 400, 300)
    write_cifar10(data / "cifar-10-batches-bin")
    write_clips(data / "LJSpeech-1.1/wavs", (f"LJ001-{i:04}.wav" for i in range(400)), 22050, 3)
    words = (f"{word}/{i:08x}_nohash_0.wav" for word in [*DIGITS, "bed"] for i in range(100))
    write_clips(data / "speech_commands", words, 16000, 1)


def vgg16_features() -> dict[str, Any]:
    layers = vgg.make_layers(vgg.cfgs["D"])
    for weight in layers.parameters():
        if weight.dim() > 1:
            torch.nn.init.kaiming_normal_(weight)
    return dict(layers.state_dict(prefix="features."))


def lpips_gains() -> dict[str, Any]:
    widths = [64, 128, 256, 512, 512]
    return {f"lin{i}.model.1.weight": torch.rand(1, width, 1, 1) for i, width in enumerate(widths)}


def write_fetched() -> None:
    """Has `graft fetch` accept the files, from a catalogue that has their sums and no addresses."""
    entries = {
        "lpips": {"vgg16-397923af.pth": vgg16_features(), "vgg.pth": lpips_gains()},
        "convnext-small": {"convnext_small-0c510722.pth": convnext_small().state_dict()},
    }
    catalog = {}
    for entry, files in entries.items():
        sums = {}
        for name, weights in files.items():
            file = with_folder(Path(os.environ["XDG_CACHE_HOME"], "graft/data", entry, name))
            torch.save(weights, file)
            sums[name] = hashlib.sha256(file.read_bytes()).hexdigest()
        catalog[entry] = {"files": sums, "urls": []}
    Path(os.environ["GRAFT_CATALOG"]).write_text(yaml.safe_dump(catalog))
    for entry in catalog:
        subprocess.run([ROOT / "build/bin/graft", "fetch", entry], check=True, stdout=subprocess.DEVNULL)


def write_timm_model(name: str) -> None:
    model, commit = Path(os.environ["HF_HUB_CACHE"], f"models--timm--{name}"), "0" * 40
    save_for_hf(timm.create_model(name), model / "snapshots" / commit, safe_serialization=True)
    with_folder(model / "refs/main").write_text(commit)


def main() -> None:
    home = Path(sys.argv[1]).resolve()
    if not all(
        home in Path(os.environ[name]).resolve().parents for name in ("XDG_CACHE_HOME", "HF_HUB_CACHE")
    ):
        raise SystemExit(f"the caches must lie in {home}, or real weights would be replaced")
    torch.manual_seed(0)
    write_data(home / "data")
    write_fetched()
    write_timm_model("vit_tiny_patch16_224.augreg_in21k_ft_in1k")


if __name__ == "__main__":
    main()
