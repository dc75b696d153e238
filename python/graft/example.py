"""The inputs that a module is traced with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch.utils import _pytree as pytree

from .errors import ExportError

Inputs: TypeAlias = torch.Tensor | tuple[Any, ...] | list[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class Example:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @staticmethod
    def of(inputs: Inputs) -> "Example":
        """From one tensor, positional arguments or keyword arguments."""
        if isinstance(inputs, Mapping):
            example = Example((), dict(inputs))
        else:
            example = Example(tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,), {})
        shapes = [list(tensor.shape) for tensor in example.tensors]
        if not shapes:
            raise ExportError(
                "example_inputs holds no tensor. Give a tensor, a tuple of forward's arguments, "
                "or a dict of its keyword arguments."
            )
        if any(shape[:1] in ([], [0]) or shape[0] != shapes[0][0] for shape in shapes):
            raise ExportError(
                f"The example inputs have the shapes {shapes}, but graft feeds each input from a batch, so "
                "all must have the batch as their first axis. Make a tensor that is the same for all samples "
                "a buffer of the module, and give a recurrent layer batch_first=True."
            )
        return example

    @property
    def tensors(self) -> list[torch.Tensor]:
        leaves = pytree.tree_leaves((self.args, self.kwargs))
        return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]

    @property
    def batch_size(self) -> int:
        return int(self.tensors[0].shape[0])

    def repeated(self, times: int) -> "Example":
        """A copy in which each tensor has memory of its own.

        torch.export takes a tensor that is passed twice, as in `labels=input_ids`, for one input. And the
        archive stores the example, so a slice would bring its whole data set along.
        """
        args, kwargs = pytree.tree_map_only(
            torch.Tensor, lambda tensor: torch.cat([tensor.detach()] * times), (self.args, self.kwargs)
        )
        return Example(args, kwargs)
