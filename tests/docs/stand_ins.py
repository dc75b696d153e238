"""Small generated data under the names that the manual uses, and a server for what `graft fetch` brings."""

import gzip
import hashlib
import json
import shutil
import struct
import threading
import wave
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pages import ROOT
from PIL import Image
from safetensors.numpy import save

_CLASSIFIER = """\
model: {plugin: averaging, patch_size: 8, width: 16, depth: 1, heads: 2}
data:
  train: {source: synthetic, size: 16}
  val: {source: synthetic, size: 16, samples: 16}
train: {steps: 1_000_000, batch_size: 4}
"""

_PROGRAM = """\
#include <graft/embed.h>
#include <stdio.h>
int main(void) { return puts(graft_version()) < 0; }
"""


def write_readers_files(folder: Path) -> None:
    """The pictures, recordings, text and configs that the pages call the reader's own."""
    random = np.random.default_rng(0)
    photos = [f"photos/{kind}/{n}.jpg" for kind in ("cat", "dog") for n in range(6)]
    for name in [*photos, "cat.jpg", "photo.jpg", "shoe.png"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8)).resize((160, 120)).save(folder / name)
    (folder / "test.csv").write_text("file,kind\n" + "".join(f"{p},{Path(p).parent.name}\n" for p in photos))

    (folder / "recordings").mkdir()
    digits = [f"recordings/{digit}_jackson_{take}.wav" for digit in range(10) for take in (0, 5)]
    for name in [*digits, "speech.wav"]:
        with wave.open(str(folder / name), "wb") as clip:
            clip.setparams((1, 2, 8000, 0, "NONE", ""))
            clip.writeframes(random.integers(-3000, 3000, 512, np.int16).tobytes())
    (folder / "DIGITS").symlink_to("recordings")

    (folder / "stories.txt").write_text(
        "".join(f"Once upon a time there were {n} bears.\n" for n in range(400))
    )
    (folder / "my.yaml").write_text(_CLASSIFIER)
    shutil.copy(ROOT / "configs/vqgan/smoke.yaml", folder / "CONFIG")
    (folder / "my_program.c").write_text(_PROGRAM)


def _fashion_mnist() -> dict[str, bytes]:
    random, files = np.random.default_rng(0), {}
    for part, count in (("train", 3000), ("t10k", 100)):
        labels = bytes((9 + n) % 10 for n in range(count))  # The first is a boot, as in the real set.
        files[f"{part}-labels-idx1-ubyte.gz"] = struct.pack(">2i", 0x801, count) + labels
        header = struct.pack(">4i", 0x803, count, 28, 28)
        files[f"{part}-images-idx3-ubyte.gz"] = header + random.bytes(784 * count)
    return files


def _lpips() -> dict[str, bytes]:
    random, vgg, linear = np.random.default_rng(0), {}, {}
    index, inputs = 0, 3
    for stage, (width, depth) in enumerate(((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))):
        for _ in range(depth):
            weight = random.standard_normal((width, inputs, 3, 3), np.float32)
            vgg[f"features.{index}.weight"] = weight * (2 / (9 * inputs)) ** 0.5
            vgg[f"features.{index}.bias"] = np.zeros(width, np.float32)
            index, inputs = index + 2, width
        index += 1
        linear[f"lin{stage}.model.1.weight"] = random.random((1, width, 1, 1), np.float32)
    return {"vgg16-397923af.pth": save(vgg), "vgg.pth": save(linear)}


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serve_downloads(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the variables that send all of the catalogue, and MLflow's reports, to a server on loopback.

    It has Fashion-MNIST and the weights of `lpips`, as random numbers, and refuses anything else.
    """
    folder.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=str(folder))) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        catalog: dict[str, dict[str, Any]] = {
            name: {"urls": [address], "debian_package": None, "debian_folder": None}
            for name in yaml.safe_load((ROOT / "catalog.yaml").read_text())
        }
        for entry, files in (("fashion-mnist", _fashion_mnist()), ("lpips", _lpips())):
            catalog[entry]["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
            for name, data in files.items():
                (folder / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
        (folder / "catalog.yaml").write_text(json.dumps(catalog))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield {"GRAFT_CATALOG": str(folder / "catalog.yaml"), "MLFLOW_TRACKING_URI": address}
        finally:
            server.shutdown()
