"""graft.Run: a run's folder, read from its files alone."""

import json
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

from .arguments import AnyPath
from .errors import InputError


class Run:
    """The folder of a run, which may still be training. It serves wherever a path does."""

    def __init__(self, folder: AnyPath) -> None:
        self.folder = Path(folder).absolute()
        if not any((self.folder / name).exists() for name in ("run.json", "metrics.jsonl", "checkpoints")):
            cause = "it has no run.json" if self.folder.is_dir() else "there is no such folder"
            raise InputError(f"{self.folder} is not a run: {cause}")

    def metrics(self) -> dict[str, NDArray[Any]]:
        """metrics.jsonl as columns of one length, as `pandas.DataFrame` takes them.

        There is a row for each logged or validated step. "step" is int64 and ascends. The others are float64,
        with NaN where the step has no value, or one that was not finite.
        """
        return _columns(self.folder / "metrics.jsonl")

    def epochs(self) -> dict[str, NDArray[Any]]:
        """epochs.jsonl in the same way: the means of each epoch."""
        return _columns(self.folder / "epochs.jsonl")

    def __fspath__(self) -> str:
        return str(self.folder)

    def __str__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"graft.Run({str(self.folder)!r})"


def _parse(line: bytes) -> dict[str, Any]:
    values = json.loads(line)
    if not isinstance(values, dict) or type(values.get("step")) is not int:
        raise ValueError('it is no object with a whole number as its "step"')
    for name, value in values.items():
        if value is not None and type(value) not in (int, float):
            raise ValueError(f"{name} is {value!r}, which is no number")
    return values


def _columns(path: Path) -> dict[str, NDArray[Any]]:
    rows: dict[int, dict[str, Any]] = {}
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            values = _parse(line)
        except ValueError as error:
            if not line.endswith((b"\n", b"\r")):  # The job is still writing it, or died while it did.
                break
            raise InputError(f"{path}:{number}: this is not a line of metrics: {error}") from None
        rows.setdefault(values.pop("step"), {}).update(values)
    steps = sorted(rows)
    columns: dict[str, NDArray[Any]] = {"step": numpy.array(steps, numpy.int64)}
    for name in sorted({name for row in rows.values() for name in row}):
        columns[name] = numpy.array([rows[step].get(name) for step in steps], numpy.float64)  # None is NaN.
    return columns
