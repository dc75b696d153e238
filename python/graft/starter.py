"""Writes the configs that go with an archive."""

import hashlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from .tracing import TensorType

Task = Literal["loss", "classification", "segmentation", "regression", "causal_lm", "diffusion"]
TASKS: tuple[Task, ...] = get_args(Task)

_TARGETS = {"classification": "label", "segmentation": "mask", "regression": "target"}
_BEST = {"classification": "val/top1", "segmentation": "val/mean_iou"}
_TEXT_LENGTH = 256
_HEADER = "# Written by graft.export, which replaces this file only as long as you have not edited it ({}).\n"


@dataclass(frozen=True)
class Starter:
    """What a starter config is made from."""

    task: Task | None
    inputs: Mapping[str, TensorType]  # By their names in `forward`.
    fixed_batch_size: int | None
    largest_batch: int | None
    model: Mapping[str, Any]  # The archives, and further keys of the `model` section.
    preprocessing: Mapping[str, Any]
    data: Path | None

    def text(self) -> str:
        folder = self._reads_folder()
        model = {"plugin": "exported", "task": self.task, "inputs": list(self._fields()), **self.model}
        lines = ["model:"]
        for key, value in model.items():
            note = (
                f"  # {'Check' if value else 'Fill in'}: one of {', '.join(TASKS)}." if key == "task" else ""
            )
            lines.append(f"  {key}: {_yaml(value)}{note}")
        lines += ["data:", *self._data_lines()]
        lines += [
            "optim:",
            "  model:",
            "    use: adamw",
            f"    lr: {'3e-4' if folder else '5e-5'}  # For fine-tuning. From random weights, try 1e-3.",
            "    clip_norm: 1",
            "    schedule: {use: cosine, warmup: 0.5 epochs}",
            "train:",
            "  steps: 3 epochs",
            f"  batch_size: {self.fixed_batch_size or (32 if folder else 8)}",
        ]
        if most := self.fixed_batch_size or self.largest_batch:
            lines.append(f"  micro_batch_size: {most}  # The most that the graph takes at once.")
        lines.append("eval: {every: 1 epoch}")
        if folder and self.task in _BEST:
            lines.append(f"checkpoint: {{best: {_BEST[self.task]}}}")
        return "\n".join(lines) + "\n"

    def with_class_names(self, path: Path, names: Sequence[str]) -> str:
        """A config for the model's own classes. It extends the starter, which is at `path`."""
        lines = [f"extends: {_yaml(path.name)}"]
        if self._reads_folder():
            lines.append("data: {train: {source: synthetic}, val: null}  # For predictions.")
        lines += ["model:", "  class_names:", *(f"    - {_yaml(name)}" for name in names)]
        return "\n".join(lines) + "\n"

    def _takes_pictures(self) -> bool:
        first = next(iter(self.inputs.values()))
        return first.dtype.is_floating_point and len(first.shape) == 4 and first.shape[1] in (1, 3)

    def _fields(self) -> dict[str, TensorType]:
        """The inputs that the data supplies, by the names that graft's sources give them."""
        fields = list(self.inputs.items())
        if self._takes_pictures():
            fields[0] = ("image", fields[0][1])
        if self.task == "causal_lm":
            fields[0] = ("tokens", fields[0][1])
        if self.task == "diffusion":
            del fields[1]  # graft draws the time step.
            if len(fields) == 2 and len(fields[1][1].shape) == 1 and not fields[1][1].dtype.is_floating_point:
                fields[1] = ("label", fields[1][1])
        return dict(fields)

    def _reads_folder(self) -> bool:
        from_folder = self._takes_pictures() and set(self._fields()) <= {"image", "label"}
        return from_folder and self.task in ("classification", "diffusion", "loss")

    def _reads_text(self) -> bool:
        given = [self.data, *self.data.glob("*")] if self.data else []
        has_tensors = any(path.suffix in (".safetensors", ".npy") for path in given)
        return self.task == "causal_lm" and len(self.inputs) == 1 and not has_tensors

    def _path(self, what: str) -> str:
        return f"{_yaml(str(self.data.absolute()))}  # {what}" if self.data else f"null  # Fill in. {what}"

    def _data_lines(self) -> list[str]:
        if self._reads_folder():
            return self._folder_lines()
        return self._text_lines() if self._reads_text() else self._tensors_lines()

    def _folder_lines(self) -> list[str]:
        _, channels, *size = self._fields()["image"].shape
        transforms = {"size": size, "channels": channels, **self.preprocessing}
        lines = [
            "  train:",
            "    source: image_folder",
            "    path: &folder "
            + self._path("A folder for each class, or train/ and val/ with such folders."),
            "    split: train",
            *(f"    {key}: {_yaml(value)}" for key, value in transforms.items()),
        ]
        if "mean" not in transforms:
            lines += [
                "    mean: 0.5  # Pretrained weights need the mean and std of their training.",
                "    std: 0.5",
            ]
        return [*lines, "  val: {source: image_folder, path: *folder, split: val}"]

    def _text_lines(self) -> list[str]:
        tokens = self._fields()["tokens"]
        tokenizer = self.model.get("tokenizer")
        # A pretrained model takes longer texts than its example; of another, that is all that is known.
        length = _TEXT_LENGTH if tokenizer and tokens.varies[-1] else tokens.shape[-1]
        note = "" if tokenizer else "  # Fill in the model's tokenizer.json, or else tokens are bytes."
        return [
            "  train:",
            "    source: text",
            "    path: " + self._path("Text or JSONL files, or a folder of them."),
            f"    tokenizer: {_yaml(tokenizer)}{note}",
            f"    length: {length}",
            "  val: {split: val}",
        ]

    def _tensors_lines(self) -> list[str]:
        tensors = [f"{name} {_describe(each)}" for name, each in self._fields().items()]
        if self.task in _TARGETS:
            tensors.append(_TARGETS[self.task])
        return [
            "  train:",
            "    source: tensors",
            "    path: " + self._path(f"A safetensors file with {'; '.join(tensors)}."),
            *(f"    {key}: {_yaml(value)}" for key, value in self.preprocessing.items()),
            "  # val: {source: tensors, path: val.safetensors}",
        ]


def write_unless_edited(path: Path, text: str) -> None:
    """The first line has a checksum of the rest, by which an edit shows."""

    def stamped(body: bytes) -> bytes:
        return _HEADER.format(hashlib.sha256(body).hexdigest()[:12]).encode() + body

    if path.exists() and (found := path.read_bytes()) != stamped(found.partition(b"\n")[2]):
        warnings.warn(f"{path} has your edits, so it was kept. Delete it to get a new one.", stacklevel=3)
    else:
        path.write_bytes(stamped(text.encode()))


def _describe(tensor: TensorType) -> str:
    sizes = ["any" if varies else str(size) for size, varies in zip(tensor.shape, tensor.varies, strict=True)]
    return f"[{', '.join(['N', *sizes[1:]])}] {str(tensor.dtype).removeprefix('torch.')}"


def _yaml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_yaml(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_yaml, value)) + "]"
    if isinstance(value, str | Path):
        escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in str(value))
        return '"' + "".join(escaped) + '"'
    return "null" if value is None else str(value).lower()
