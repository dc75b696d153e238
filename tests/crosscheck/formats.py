#!/usr/bin/env python3
"""Checks graft's format layer against Pillow and PyTorch.

    ./run exec ninja -C build io_probe
    tests/crosscheck/formats.py build/tests/io_probe images            needs Pillow
    tests/crosscheck/formats.py build/tests/io_probe speed --photos DIR  needs Pillow
    tests/crosscheck/formats.py build/tests/io_probe torch [--large]   needs PyTorch and NumPy

With --keep DIR, the files that the libraries wrote stay in DIR. tests/inputs/torch is made that way.
"""

import argparse
import collections
import importlib
import io
import json
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Outcome = tuple[str, bool]


class Settings:
    """Stands for a class from the user's own code."""

    def __init__(self) -> None:
        self.me = self


def run(probe: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([probe, *map(str, arguments)], capture_output=True, text=True, check=False)


def read_pixels(path: Path) -> dict[str, bytes]:
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    offsets = {name: entry["data_offsets"] for name, entry in json.loads(content[8:start]).items()}
    return {name: content[start + begin : start + end] for name, (begin, end) in offsets.items()}


def write_images(folder: Path) -> Iterator[Path]:
    pil = importlib.import_module("PIL.Image")
    noise = pil.frombytes("RGBA", (37, 23), random.Random(0).randbytes(37 * 23 * 4))
    modes = {
        "jpg": "L RGB CMYK",
        "png": "1 L LA P RGB RGBA",
        "webp": "RGB RGBA",
        "tif": "1 L LA P RGB RGBA CMYK",
        "bmp": "1 L P RGB RGBA",
        "gif": "L P RGB RGBA",
        "ppm": "L RGB",
        "jp2": "L LA RGB RGBA CMYK",
        "j2k": "L RGB",
    }
    for suffix, names in modes.items():
        for mode in names.split():
            for orientation in range(1, 9) if suffix in ("jpg", "png", "webp", "tif") else [1]:
                exif = pil.Exif()
                exif[0x0112] = orientation
                path = folder / f"{mode}_{orientation}.{suffix}"
                noise.convert(mode).save(
                    path, exif=exif, progressive=orientation % 2, lossless=orientation % 2
                )
                yield path
    for bits in (2, 4):
        noise.convert("RGB").quantize(1 << bits).save(folder / f"P{bits}.png", bits=bits, transparency=1)
        yield folder / f"P{bits}.png"
    for path in (folder / "animated.webp", folder / "animated.gif"):
        noise.convert("RGB").save(path, save_all=True, append_images=[noise.rotate(90)])
        yield path
    variants: dict[str, tuple[str, dict[str, Any]]] = {
        "lzw.tif": ("1 L P RGB RGBA CMYK", {"compression": "tiff_lzw", "strip_size": 500}),
        "deflate.tif": ("L RGB", {"compression": "tiff_adobe_deflate", "tiffinfo": {317: 2}}),
        "packbits.tif": ("L RGB", {"compression": "packbits"}),
        "jpeg.tif": ("L RGB YCbCr CMYK", {"compression": "jpeg"}),
        "fax3.tif": ("1", {"compression": "group3"}),
        "fax4.tif": ("1", {"compression": "group4"}),
        "big.tif": ("RGB I F", {"big_tiff": True}),
        "interlaced.gif": ("P", {"interlace": True}),
        "lossy.jp2": ("L RGB", {"irreversible": True, "quality_layers": [4]}),
        "tiles.jp2": ("RGB", {"tile_size": (16, 16)}),
    }
    for name, (names, options) in variants.items():
        for mode in names.split():
            source = noise.convert("L") if mode in ("I", "F") else noise
            source.convert(mode).save(folder / f"{mode}_{name}", **options)
            yield folder / f"{mode}_{name}"


def random_resize(
    rng: random.Random, width: int, height: int
) -> tuple[float, float, float, float, int, int, int]:
    left, right = sorted(rng.sample(range(8 * width + 1), 2))
    top, bottom = sorted(rng.sample(range(8 * height + 1), 2))
    if rng.random() < 0.25:
        left, top, right, bottom = 0, 0, 8 * width, 8 * height
    shrink = rng.choice([8, 8.37])
    region = (left / shrink, top / shrink, (right - left) / shrink, (bottom - top) / shrink)
    return (*region, rng.randint(1, 80), rng.randint(1, 80), rng.randrange(3))


def check_images(probe: Path, folder: Path, out: Path) -> Iterator[Outcome]:
    pil, operations = importlib.import_module("PIL.Image"), importlib.import_module("PIL.ImageOps")
    filters = [pil.Resampling.BOX, pil.Resampling.BILINEAR, pil.Resampling.BICUBIC]
    rng = random.Random(0)
    for path in write_images(folder):
        image = operations.exif_transpose(pil.open(io.BytesIO(path.read_bytes())))
        grey = image.mode in ("1", "L", "LA", "I", "F") and path.suffix not in (".bmp", ".gif")
        image = image.convert("L") if grey else image.convert("RGBA").convert("RGB")
        resizes = [random_resize(rng, *image.size) for _ in range(30)]
        run(
            probe, "image", path, out, *(number for resize in resizes for number in resize)
        ).check_returncode()
        got = read_pixels(out)
        yield f"decoding {path.name}", got["decoded"] == image.tobytes()
        for index, (left, top, width, height, to_width, to_height, kind) in enumerate(resizes):
            expected = image.resize(
                (to_width, to_height), filters[kind], (left, top, left + width, top + height)
            )
            yield f"resizing {path.name} by {resizes[index]}", got[str(index)] == expected.tobytes()


def report_speed(probe: Path, photos: Path) -> None:
    """Times what torchvision's RandomResizedCrop asks of Pillow, and graft on the same crops."""
    pil = importlib.import_module("PIL.Image")
    rng = random.Random(0)
    crops: list[tuple[Path, int, int, int, int]] = []
    paths = sorted(photos.rglob("*.jpg"))
    while len(crops) < 500:
        path = rng.choice(paths)
        full_width, full_height = pil.open(path).size
        area, ratio = full_width * full_height * rng.uniform(0.08, 1), (4 / 3) ** rng.uniform(-1, 1)
        width, height = round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)
        if width <= full_width and height <= full_height:
            crops.append(
                (
                    path,
                    rng.randint(0, full_width - width),
                    rng.randint(0, full_height - height),
                    width,
                    height,
                )
            )
    ours, theirs = [], []
    for _ in range(7):
        ours.append(float(run(probe, "time", *(part for crop in crops for part in crop)).stdout))
        start = time.perf_counter()
        for path, left, top, width, height in crops:
            image = pil.open(path).convert("RGB").crop((left, top, left + width, top + height))
            image.resize((224, 224), pil.Resampling.BILINEAR)
        theirs.append(time.perf_counter() - start)
    our_rate, their_rate = len(crops) / min(ours), len(crops) / min(theirs)
    print(f"images a second, best of 7: graft {our_rate:.0f}, Pillow {their_rate:.0f}")


def readable_cases(torch: Any) -> dict[str, tuple[Any, str, dict[str, Any]]]:
    """By name: what is saved, the key that graft must choose, and the tensors that it must find there."""
    numpy = importlib.import_module("numpy")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    model.register_buffer("transient", torch.ones(1), persistent=False)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 2)).sum().backward()
    optimizer.step()
    state, moments = model.state_dict(), optimizer.state_dict()
    names = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
    dtypes = {name: torch.arange(6).reshape(2, 3).to(getattr(torch, name)).T for name in names.split()}
    grid, wave, tagged = torch.arange(24.0).reshape(2, 3, 4), torch.tensor([1 + 2j, 3 - 4j]), torch.ones(2)
    tagged.note = "an attribute"
    views = {
        "permuted": grid.permute(2, 0, 1),
        "sliced": grid[1, 1:, ::2],
        "scalar": grid[1, 2, 3],
        "expanded": grid[0, 0].expand(2, 4),
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(grid[1]),
        "conjugated": wave.conj(),
        "negated": wave.clone().conj().imag,
        "tagged": tagged,
    }
    extras = {
        "args": argparse.Namespace(rate=0.1, folder=Path("data")),
        "settings": Settings(),
        "numpy": [numpy.float32(1), numpy.arange(3)],
        "python": [
            None,
            1 << 70,
            -(1 << 40),
            b"bytes",
            bytearray(2),
            {1},
            frozenset({2}),
            collections.deque([1]),
            {(1, 2): 3},
        ],
        "sparse": torch.eye(2).to_sparse(),
        "loss": torch.tensor(0.5),
    }
    widths = {"uint16": torch.int32, "uint32": torch.int64, "uint64": torch.int64}
    narrow = {name: torch.tensor([[0, 1], [40000, 65535]]).to(getattr(torch, name)).T for name in widths}
    for name in ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"):
        codes = torch.arange(256, dtype=torch.uint8)
        kind = getattr(torch, f"float8_{name}")
        narrow[name] = codes[~codes.view(kind).float().isnan()].view(kind)
    wide = {name: value.to(widths.get(name, torch.float32)) for name, value in narrow.items()}
    pair = {f"{part}.{name}": value for part in ("G", "D") for name, value in state.items()}
    return {
        "dtypes": (dtypes, "", dtypes),
        "widened": (narrow, "", wide),
        "views": (views, "", views),
        "checkpoint": (
            {"optimizer": moments, "model_state_dict": state, **extras},
            "model_state_dict",
            state,
        ),
        "module": (model, "", state),
        "nested_module": ({"ema": state, "model": model}, "model", state),
        "tuple": ((moments, state), "1", state),
        "pair": ({"G": state, "D": state, "G_ema": state, "G_opt": moments}, "", pair),
    }


def converts(torch: Any, probe: Path, path: Path, out: Path, under: str, expected: dict[str, Any]) -> bool:
    result = run(probe, "convert", path, out)
    print(result.stderr, end="")
    if result.stdout != under + "\n":
        return False
    with zipfile.ZipFile(out) as archive:
        if archive.testzip() is not None:
            return False
    for mmap in (False, True):
        got = torch.load(out, weights_only=True, mmap=mmap)
        if got.keys() != expected.keys():
            return False
        if not all(
            got[name].dtype == value.dtype and torch.equal(got[name], value)
            for name, value in expected.items()
        ):
            return False
    return True


def check_torch(probe: Path, folder: Path, out: Path, large: bool) -> Iterator[Outcome]:
    torch = importlib.import_module("torch")
    cases = readable_cases(torch)
    for name, (content, under, expected) in cases.items():
        for form in ("zip", "legacy"):
            for protocol in range(2, 6):
                path = folder / f"{name}_{form}{protocol}.pt"
                torch.save(
                    content, path, pickle_protocol=protocol, _use_new_zipfile_serialization=form == "zip"
                )
                yield path.name, converts(torch, probe, path, out, under, expected)

    views, path = cases["views"][0], folder / "views_deflated.pt"
    with (
        zipfile.ZipFile(folder / "views_zip2.pt") as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for member in source.namelist():
            target.writestr(member, source.read(member))
    yield path.name, converts(torch, probe, path, out, "", views)
    torch.serialization.set_crc32_options(False)
    torch.save(views, folder / "views_unchecked.pt")
    torch.serialization.set_crc32_options(True)
    yield "views_unchecked.pt", converts(torch, probe, folder / "views_unchecked.pt", out, "", views)

    torch.jit.script(torch.nn.Identity()).save(folder / "script.pt")
    torch.save({"w": torch.eye(2).to_sparse()}, folder / "sparse.pt")
    torch.save({"w": torch.zeros(2, dtype=torch.uint8).view(torch.bits8)}, folder / "bits8.pt")
    torch.save({"w": torch.zeros(1).expand(1 << 20, 1 << 20)}, folder / "huge.pt")
    for name, cause in {
        "script": "TorchScript",
        "sparse": "is sparse",
        "bits8": "bits8",
        "huge": "limit",
    }.items():
        yield f"refusing {name}.pt", cause in run(probe, "convert", folder / f"{name}.pt", out).stderr

    if large:
        tensors = {"a": torch.arange((1 << 29) + 1000).view(torch.uint8), "b": torch.arange(5.0)}
        path = out.with_name("large.pt")
        torch.save(tensors, path)
        yield "a file past 4 GiB", converts(torch, probe, path, out, "", tensors)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("probe", type=Path, help="the io_probe program")
    parser.add_argument("check", choices=["images", "speed", "torch"])
    parser.add_argument("--photos", type=Path, help="a folder of .jpg files, for speed")
    parser.add_argument(
        "--large", action="store_true", help="also a torch file past 4 GiB; takes 14 GB of memory"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the files that Pillow or PyTorch wrote")
    options = parser.parse_args()
    if options.check == "speed":
        if options.photos is None or not any(options.photos.rglob("*.jpg")):
            parser.error("speed needs --photos, a folder with .jpg files")
        report_speed(options.probe, options.photos)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = options.keep or Path(scratch), Path(scratch) / "result"
        folder.mkdir(parents=True, exist_ok=True)
        if options.check == "images":
            outcomes = list(check_images(options.probe, folder, out))
        else:
            outcomes = list(check_torch(options.probe, folder, out, options.large))
    failures = [name for name, agrees in outcomes if not agrees]
    for name in failures:
        print("differs:", name)
    print(f"{len(outcomes) - len(failures)} of {len(outcomes)} cases agree exactly")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
