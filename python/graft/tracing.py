"""Traces a module into a graph, and checks that the graph holds for every batch size."""

import dataclasses
import io
import logging
import sys
import traceback
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any

import torch
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.overrides import TorchFunctionMode

from .errors import ExportError
from .example import Example
from .export_errors import cannot_export, explain, model_lines

# What tracing takes for granted about the batch size must hold for all of these, up to `largest_batch`.
_BATCH_SIZES = [*range(2, 66), 100, 128, 256, 1000, 1024]
_SHAPES_LOG = logging.getLogger("torch.fx.experimental.symbolic_shapes")


@contextmanager
def in_mode(module: torch.nn.Module, training: bool) -> Iterator[None]:
    """Switches to train() or eval(). Afterwards each submodule has its former mode and attributes."""
    was_training = module.training
    # The dicts among a module's attributes hold its buffers, its hooks and its caches.
    attributes = [vars(each) for each in module.modules()]
    nested = [value for each in attributes for value in each.values() if type(value) in (dict, OrderedDict)]
    dicts = [(each, each.copy()) for each in attributes + nested]
    requires_grad = [(each, each.requires_grad) for each in module.parameters()]
    try:
        module.train(training)
        yield
    finally:
        module.train(was_training)  # An override may do more than set flags.
        for each, saved in dicts:
            each.clear()
            each.update(saved)
        for parameter, required in requires_grad:
            parameter.requires_grad_(required)


@dataclasses.dataclass(frozen=True)
class TensorType:
    """An input or an output of a graph."""

    dtype: torch.dtype
    shape: tuple[int, ...]  # For the example.
    varies: tuple[bool, ...]  # For each axis.

    @staticmethod
    def of(value: Any) -> "TensorType":
        # Neither int() nor a comparison may touch a symbolic size: that would fix it in the graph.
        varies = tuple(bool(_symbols(size)) for size in value.shape)
        shape = tuple(size.node.hint if isinstance(size, torch.SymInt) else size for size in value.shape)
        return TensorType(value.dtype, shape, varies)


def tensor_inputs(program: ExportedProgram) -> dict[str, Any]:
    """The graph's inputs by name, as tensors with symbolic sizes and no data."""
    names = program.graph_signature.user_inputs
    values = {node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")}
    return {name: value for name, value in values.items() if name in names and torch.is_tensor(value)}


def largest_batch(program: ExportedProgram) -> int | None:
    """The bound that a line such as `if x.shape[0] >= 64` sets. The archive records it for graft."""
    symbols = set().union(*(_symbols(each.shape[0]) for each in tensor_inputs(program).values()))
    bounds = [program.range_constraints[symbol].upper for symbol in symbols]
    return min((int(bound) for bound in bounds if bound < _BATCH_SIZES[-1]), default=None)


def trace(
    module: torch.nn.Module, example: Example, training: bool, dynamic_axes: Sequence[int] = (0,)
) -> ExportedProgram:
    """The module's graph in one mode."""
    if example.batch_size > 1 or 0 not in dynamic_axes:
        return _checked_export(module, example.repeated(1), training, dynamic_axes)
    try:
        return _checked_export(module, example.repeated(2), training, dynamic_axes)
    except ExportError as error:
        raise ExportError(
            f"{error}\nThe example's batch of 1 was repeated, since torch.export takes any size of 1 for a "
            "constant. If the model works only on one sample, pass dynamic_axes=()."
        ) from error.__cause__


def _checked_export(
    module: torch.nn.Module, example: Example, training: bool, dynamic_axes: Sequence[int]
) -> ExportedProgram:
    program = _export(module, example, training, dynamic_axes)
    if 0 in dynamic_axes and (found := _batch_condition(program)):
        guard, batch_size = found
        with _GuardStacks() as stacks:
            _export(module, example, training, dynamic_axes)
        raise cannot_export(
            module,
            f"its graph would be right for a batch of {example.batch_size}, but not for one of {batch_size}",
            "Write `x.shape[0]` or -1 for the batch size, not a number, `len(x)` or `int(...)`, and neither "
            "branch on it nor loop over the samples. Or pass dynamic_axes=() to keep the example's size.",
            model_lines(stacks.of.get(guard.expr, [guard.sloc.framework_loc])),
        )
    inputs = [TensorType.of(each) for each in tensor_inputs(program).values()]
    for axis in dynamic_axes:
        if not any(axis < len(each.shape) and each.varies[axis] for each in inputs):
            raise cannot_export(
                module,
                f"axis {axis} cannot vary in any of its inputs",
                "Take it out of dynamic_axes. If its size in the example is 1, give a larger example.",
            )
    return program


def _export(
    module: torch.nn.Module, example: Example, training: bool, dynamic_axes: Sequence[int]
) -> ExportedProgram:
    shapes = ShapesCollection()
    for tensor in example.tensors:
        shapes[tensor] = {axis: Dim.AUTO for axis in dynamic_axes if axis < tensor.dim()}

    def attempt() -> ExportedProgram:
        printed = io.StringIO()  # When it fails, torch.export prints the whole graph so far.
        with (
            in_mode(module, training),
            module.register_forward_hook(lambda _module, _inputs, output: plain(output)),
            torch.enable_grad(),
            redirect_stderr(printed),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".*_flat_weights")  # Every recurrent layer causes it.
            program = torch.export.export(
                module, example.args, example.kwargs, dynamic_shapes=shapes, strict=False
            )
        sys.stderr.write(printed.getvalue())
        return program

    def wanted(record: logging.LogRecord) -> bool:
        return "Unable to find user code" not in str(record.msg)  # `explain` finds it.

    _SHAPES_LOG.addFilter(wanted)
    try:
        with suppress(GuardOnDataDependentSymNode):
            return attempt()
        with _LayerDropOff():
            return attempt()
    except Exception as error:
        raise explain(module, error) from error
    finally:
        _SHAPES_LOG.removeFilter(wanted)


def plain(output: Any) -> Any:
    """The output in dicts and tuples, which an archive can hold. Other objects, such as caches, are None."""
    if isinstance(output, Mapping):
        return {key: plain(value) for key, value in output.items()}
    if hasattr(output, "_asdict"):
        return plain(output._asdict())
    if dataclasses.is_dataclass(output):
        return {field.name: plain(getattr(output, field.name)) for field in dataclasses.fields(output)}
    if isinstance(output, tuple | list):
        return tuple(map(plain, output))
    return output if torch.is_tensor(output) else None


def _symbols(size: Any) -> set[Any]:
    return set(size.node.expr.free_symbols) if isinstance(size, torch.SymInt) else set()


def _batch_condition(program: ExportedProgram) -> tuple[Any, int] | None:
    """The first guard that some batch size fails, and that size. A guard is what tracing took for granted."""
    shape_env = next(iter(tensor_inputs(program).values())).fake_mode.shape_env
    batch = [
        symbol
        for symbol, sources in shape_env.var_to_sources.items()
        if any(getattr(source, "idx", None) == 0 for source in sources)
    ]
    largest = largest_batch(program)
    sizes = [size for size in _BATCH_SIZES if largest is None or size <= largest]
    for guard in shape_env.guards:
        if guard.expr.free_symbols.isdisjoint(batch):
            continue
        for size in sizes:
            if not guard.expr.xreplace(shape_env.backed_var_to_val | dict.fromkeys(batch, size)):
                return guard, size
    return None


class _GuardStacks(TorchFunctionMode):  # type: ignore[misc]
    """Notes the Python stack of each operator that adds a guard. PyTorch keeps only its innermost frame."""

    def __init__(self) -> None:
        super().__init__()
        self.of: dict[Any, traceback.StackSummary] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        fake_mode = torch._guards.active_fake_mode()
        guards = fake_mode.shape_env.guards if fake_mode else []
        known = len(guards)
        result = function(*args, **(kwargs or {}))
        for guard in guards[known:]:
            self.of.setdefault(guard.expr, traceback.extract_stack())
        return result


class _LayerDropOff(TorchFunctionMode):  # type: ignore[misc]
    """Knows that `torch.rand([]) < 0` is false.

    Whisper, BART and their kin ask this before each layer when LayerDrop is off, and torch.export would
    take it for a branch on data.
    """

    def __init__(self) -> None:
        super().__init__()
        self.last_draw: Any = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        draw, self.last_draw = self.last_draw, None
        if (
            function is torch.Tensor.lt
            and args[0] is draw
            and isinstance(args[1], float | int)
            and args[1] == 0
        ):
            return torch.tensor(False)
        result = function(*args, **(kwargs or {}))
        if function is torch.rand and result.dim() == 0:
            self.last_draw = result
        return result
