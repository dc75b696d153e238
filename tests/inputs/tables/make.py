"""Writes the Parquet files and masks beside it. It needs pyarrow, Pillow and NumPy."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

HERE = Path(__file__).parent


def grey_png(level: int) -> bytes:
    file = io.BytesIO()
    Image.new("L", (4, 4), level).save(file, "PNG")
    return file.getvalue()


def write_part(name: str, levels: range, labelled: bool = True) -> None:
    """A picture's grey level gives all else in its row. The classes are not in the order of their names."""
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["dog", "cat"]}}
    table = pa.table(
        {
            "image": [{"bytes": grey_png(level), "path": f"{level}.png"} for level in levels],
            "label": pa.array([level % 2 if labelled else -1 for level in levels], pa.int32()),
            "caption": pa.array([f"no. {level}" for level in levels], pa.large_string()),
            "kind": pa.array(["odd" if level % 2 else "even" for level in levels]).dictionary_encode(),
            "tags": [["a", "b"][: level % 3] for level in levels],
            "point": pa.array([[level / 4, -level] for level in levels], pa.list_(pa.float32(), 2)),
        }
    ).replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    (HERE / "hub/data").mkdir(parents=True, exist_ok=True)
    pq.write_table(table, HERE / "hub/data" / name, row_group_size=4, compression="zstd")


def write_masks() -> None:
    """Each has the classes 0, 1 and 2 in its first three columns; the palettes' last column is void."""
    numbers: Any = np.tile(np.array([0, 1, 2, 0], np.uint8), (4, 1))
    void = numbers.copy()
    void[:, 3] = 255
    palette = Image.fromarray(void, "P")
    palette.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [224, 224, 192] * 253)
    palette.save(HERE / "palette.png")
    palette.save(HERE / "palette.tif")
    for name in ("deep.png", "deep.tif"):
        Image.fromarray(numbers.astype(np.uint16)).save(HERE / name)
    Image.fromarray(np.array([0, 128, 255], np.uint8)[numbers]).save(HERE / "spread.png")
    Image.fromarray(np.array([[0, 0, 0], [0, 255, 0], [255, 0, 0]], np.uint8)[numbers]).save(
        HERE / "colours.png"
    )


if __name__ == "__main__":
    write_part("train-00000-of-00002.parquet", range(10))
    write_part("train-00001-of-00002.parquet", range(10, 20))
    write_part("validation-00000-of-00001.parquet", range(20, 24))
    write_part("test-00000-of-00001.parquet", range(30, 33), labelled=False)
    write_masks()
