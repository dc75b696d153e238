"""Puts PyTorch's reasons for not exporting a module into plain words."""

import traceback
from collections.abc import Iterable
from pathlib import Path

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from .errors import ExportError

_PYTORCH = Path(torch.__file__).parent
_PACKAGE = Path(__file__).parent

# A part of PyTorch's message; what it means; the way out.
_KNOWN_MESSAGES = [
    (
        ".numpy() is not supported",
        "it hands a tensor to NumPy, and a graph holds only PyTorch's operators",
        "Write that part with PyTorch's operators, or apply it to the data beforehand.",
    ),
    (
        "Cannot access data pointer",
        "it calls compiled code that is not one of PyTorch's operators",
        "Switch the model to its plain PyTorch implementation.",
    ),
]


def cannot_export(module: torch.nn.Module, reason: str, advice: str, place: str = "") -> ExportError:
    lines = [f"{type(module).__name__} does not export: {reason}.", place, advice]
    return ExportError("\n".join(filter(None, lines)))


def model_lines(stack: Iterable[traceback.FrameSummary]) -> str:
    """The last few frames of the model's own code, as a traceback shows them."""
    frames: list[traceback.FrameSummary] = []
    for frame in stack:
        folders = Path(frame.filename).parents
        if frame.name == "export" and _PYTORCH in folders:
            frames.clear()  # Those so far belong to whoever asked for the export.
        elif _PYTORCH not in folders and _PACKAGE not in folders:
            frames.append(frame)
    return "".join(traceback.format_list(frames[-3:])).rstrip()


def explain(module: torch.nn.Module, error: Exception) -> ExportError:
    """For an error that `torch.export` raised."""
    place = model_lines(traceback.extract_tb(error.__traceback__))
    if isinstance(error, GuardOnDataDependentSymNode):
        return cannot_export(
            module,
            "its Python code depends on the values in a tensor (data-dependent control flow), "
            "and a graph must be the same for all data",
            "Use torch.where or a mask in place of `if` and `.item()`, or torch.cond for a real branch. "
            "If the line belongs to an option such as LayerDrop, turn that off.",
            place,
        )
    for part, reason, advice in _KNOWN_MESSAGES:
        if part in str(error):
            return cannot_export(module, reason, advice, place)
    first_line = str(error).strip().partition("\n")[0].rstrip(".")
    return cannot_export(
        module,
        f"{type(error).__name__}: {first_line}",
        "Check that the module runs on the example inputs in both train() and eval() mode. If it does, "
        "torch.export cannot trace this line: write it with tensor operators.",
        place,
    )
