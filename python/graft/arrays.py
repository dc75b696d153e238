"""Between what a caller has, NumPy's arrays, and the raw tensors of library_server.py."""

import importlib
import pickle
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy
from numpy.typing import NDArray

from .arguments import word
from .errors import InputError

if TYPE_CHECKING:
    from .library_server import RawFields, RawResults, RawTensor

Array = NDArray[Any]
# By field; None is the model's one input. The items of a list are converted when their batch is due.
Columns = dict[str | None, Array | list[Any]]
Batch = dict[str | None, Array]

_DLPACK_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}  # By NumPy's kind.
_KINDS = {code: kind for kind, code in _DLPACK_CODES.items()}
_DLPACK_BFLOAT = 4


def _is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: whoever has such a value has imported its module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _title(name: str | None) -> str:
    return "the input" if name is None else f"the field {name!r}"


def _pixels(picture: Any) -> Array:
    """uint8 [H, W, C], as graft would read the picture's file: upright, grey or RGB, and without alpha."""
    picture = importlib.import_module("PIL.ImageOps").exif_transpose(picture)
    if picture.mode in ("I", "F"):
        raise ValueError(f"a picture of mode {picture.mode} has no fixed range; convert it to L or RGB")
    if picture.mode.startswith("I;16"):
        pixels = numpy.rint(numpy.asarray(picture) / 257).astype(numpy.uint8)
    else:
        pixels = numpy.asarray(picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB"))
    return numpy.atleast_3d(pixels)


def _to_numpy(value: Any, name: str | None) -> Array:
    try:
        if _is_a(value, "PIL.Image", "Image"):
            return _pixels(value)
        if _is_a(value, "torch", "Tensor"):
            value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy(force=True)
        elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            value = numpy.from_dlpack(value)
        array = numpy.asarray(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{_title(name)} is no array in main memory: {error}") from error
    if array.dtype.kind not in _DLPACK_CODES:
        hint = "; open files first, as with PIL.Image.open" if array.dtype.kind in "US" else ""
        raise InputError(
            f"{_title(name)} must hold numbers, not {array.dtype} ({type(value).__name__}){hint}"
        )
    return array


def _column(value: Any, name: str | None) -> Array | list[Any]:
    if _is_a(value, "PIL.Image", "Image"):
        return [value]
    if isinstance(value, list | tuple) and value:
        first = value[0]
        if _is_a(first, "PIL.Image", "Image") or hasattr(first, "__dlpack__"):
            return list(value)
    array = _to_numpy(value, name)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{_title(name)} has the shape {array.shape}, but it needs a row for each sample")
    return array


def columns_of(inputs: Any, fields: Mapping[str, Any]) -> Columns:
    """`inputs` is None, a mapping of fields, or the model's one input. All must have as many rows."""
    given: dict[str | None, Any] = {}
    if isinstance(inputs, Mapping):
        given.update(inputs)
    elif inputs is not None:
        given[None] = inputs
    for name, value in fields.items():
        if name in given:
            raise InputError(f"{_title(name)} is given twice")
        given[name] = value
    columns = {name: _column(value, name) for name, value in given.items()}
    if len({len(column) for column in columns.values()}) > 1:
        counts = ", ".join(f"{_title(name)} has {len(column)}" for name, column in columns.items())
        raise InputError(f"all fields need a row for each sample, but {counts}")
    return columns


def row_count(columns: Columns) -> int:
    return max(map(len, columns.values()), default=0)


def batches(columns: Columns, size: int) -> Iterator[Batch]:
    """Of `size` rows. One ends early where the items of a list change their shape or type."""
    for start in range(0, row_count(columns), size):
        parts = {name: column[start : start + size] for name, column in columns.items()}
        cuts = {0, row_count(parts)}
        for name, part in parts.items():
            if isinstance(part, list):
                parts[name] = rows = [_to_numpy(item, name) for item in part]
                forms = [(row.shape, row.dtype) for row in rows]
                cuts.update(index for index in range(1, len(rows)) if forms[index] != forms[index - 1])
        edges = sorted(cuts)
        for first, end in zip(edges, edges[1:], strict=False):
            yield {name: numpy.asarray(part[first:end]) for name, part in parts.items()}


def one_batch(columns: Columns) -> Batch:
    whole, *more = list(batches(columns, max(row_count(columns), 1))) or [{}]
    if more:
        row = row_count(dict(whole))
        raise InputError(f"the rows of a batch must have one shape and type, but row {row} has another")
    return whole


def _to_raw(array: Array) -> "RawTensor":
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "u" and dtype.itemsize > 1 and array.max(initial=0) < 2**63:  # Such as tokens.
        dtype = numpy.dtype(numpy.int64)
    elements = numpy.ascontiguousarray(array, dtype).reshape(-1).view(numpy.uint8)
    buffer = pickle.PickleBuffer(elements.data.toreadonly())
    return _DLPACK_CODES[dtype.kind], 8 * dtype.itemsize, array.shape, buffer


def _from_raw(tensor: "RawTensor") -> Array:
    code, bits, shape, data = tensor
    if code == _DLPACK_BFLOAT:  # NumPy lacks it. It is the upper half of a float32.
        widened = numpy.frombuffer(data, numpy.uint16).astype(numpy.uint32) << 16
        return widened.view(numpy.float32).reshape(shape)
    return numpy.frombuffer(data, f"{_KINDS[code]}{bits // 8}").reshape(shape)


def raw_fields(batch: Batch) -> "RawFields":
    return {
        None if name is None else word(name, "a field's name"): _to_raw(array)
        for name, array in batch.items()
    }


def from_results(results: "RawResults") -> dict[str, Any]:
    """Arrays and texts."""
    return {
        name.decode(errors="surrogateescape"): (
            value.decode(errors="surrogateescape") if isinstance(value, bytes) else _from_raw(value)
        )
        for name, value in results.items()
    }
