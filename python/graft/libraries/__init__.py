"""Models by name. Each module here has `load(name, pretrained, size)` for one library, which it imports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ..example import Inputs
from ..starter import Task


@dataclass(frozen=True)
class NamedModel:
    """A library's model, with what `graft.export` needs to know about it."""

    module: torch.nn.Module
    example_inputs: Inputs
    task: Task
    dynamic_axes: Sequence[int] = (0,)
    preprocessing: Mapping[str, Any] = field(default_factory=dict)
    class_names: Sequence[str] = ()
    tokenizer: str | None = None  # The text of a tokenizer.json.
