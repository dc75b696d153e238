#!/usr/bin/env python3
"""Time and peak memory of two steps on a manifest and on Parquet files, at a size and at ten times it.

The first opening copies the rows into the cache, and later ones find them there. A tenth of each class is
held out, and one checkpoint is written. --memory limits each process's data segment, so that a set can be
larger than that. It needs pyarrow, and about 10 GB on the disk of --folder.

  bench/tables.py [--rows 1000000] [--megabytes 500] [--memory 1000]
"""

import argparse
import os
import resource
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PICTURE = ROOT / "tests/inputs/images/rgb.jpg"
CLASSES = 1000
CONFIG = """
model: {plugin: averaging, patch_size: 8, width: 32, depth: 1, heads: 2}
data:
  train: {source: %s, path: %s, size: 32, fields: {image: {column: file}, label: {column: kind}}}
  val: {split: val, limit: 64}
  allow_overlap: true
train: {steps: 2, batch_size: 64}
sample: {every: 0}
"""


def write_manifest(folder: Path, rows: int) -> Path:
    """The names all differ. They lead through links to the same thousand files."""
    (folder / "pictures").mkdir()
    for number in range(1000):
        shutil.copyfile(PICTURE, folder / f"pictures/{number:03}.jpg")
    for number in range(rows // 1000 + 1):
        (folder / f"part-{number:05}").symlink_to("pictures")
    with open(folder / "table.csv", "w") as table:
        table.write("file,kind,note\n")
        table.writelines(
            f"part-{i // 1000:05}/{i % 1000:03}.jpg,kind {i * 7 % CLASSES},row {i}\n" for i in range(rows)
        )
    return folder / "table.csv"


def write_parquet(folder: Path, megabytes: int) -> Path:
    """Files of one row group of 500 MB. Noise after each picture brings it to 100 kB."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    picture = PICTURE.read_bytes()
    (folder / "data").mkdir()
    for first in range(0, 10 * megabytes, 5000):
        rows = range(first, min(first + 5000, 10 * megabytes))
        files = [{"bytes": picture + os.urandom(100_000 - len(picture)), "path": f"{i}.jpg"} for i in rows]
        table = pa.table({"file": files, "kind": [i % 10 for i in rows]})
        pq.write_table(table, folder / f"data/train-{first}.parquet", write_batch_size=64)
    return folder / "data"


def train(folder: Path, run: str, memory: int) -> str:
    def limit() -> None:
        if memory > 0:
            resource.setrlimit(resource.RLIMIT_DATA, (memory << 20, memory << 20))

    command: list[str | Path] = [
        ROOT / "build/bin/graft",
        "train",
        folder / "c.yaml",
        "--run-dir",
        folder / run,
    ]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, preexec_fn=limit) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit("graft failed")
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the smaller manifest")
    parser.add_argument("--megabytes", type=int, default=500, help="of the smaller Parquet set")
    parser.add_argument("--memory", type=int, default=0, help="in MB, for Parquet")
    parser.add_argument("--folder", help="for the data")
    args = parser.parse_args()
    for source, write, size, unit in (
        ("manifest", write_manifest, args.rows, "rows"),
        ("parquet", write_parquet, args.megabytes, "MB"),
    ):
        for amount in (size, 10 * size) if size > 0 else ():
            with tempfile.TemporaryDirectory(dir=args.folder) as scratch:
                folder = Path(scratch)
                # In a process of its own, whose memory would otherwise count as graft's.
                with ProcessPoolExecutor(1) as pool:
                    path = pool.submit(write, folder, amount).result()
                (folder / "c.yaml").write_text(CONFIG % (source, path))
                first, again = (train(folder, run, args.memory if source == "parquet" else 0) for run in "ab")
                print(f"{source}, {amount:,} {unit}: first {first}; again {again}", flush=True)


if __name__ == "__main__":
    main()
