"""graft.export: a module's two graphs and its starter config."""

import os
import pickle
import random
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from .checks import autograd_functions, check_gradients, check_operators
from .errors import ExportError
from .example import Example, Inputs
from .export_errors import cannot_export
from .starter import TASKS, Starter, Task, write_unless_edited
from .tracing import TensorType, in_mode, largest_batch, plain, tensor_inputs, trace


@dataclass(frozen=True)
class Exported:
    """The files of an export."""

    path: Path
    eval_path: Path
    config: Path
    classes_config: Path | None


def export(
    module: torch.nn.Module,
    example_inputs: Inputs,
    path: str | os.PathLike[str],
    *,
    task: Task | None = None,
    dynamic_axes: Sequence[int] = (0,),
    data: str | os.PathLike[str] | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    class_names: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
) -> Exported:
    """Writes NAME.pt2 in training mode, NAME-eval.pt2 in evaluation mode, and the config NAME.yaml.

    The module is left as it was, and so is a config that you have edited.

    Args:
        module: The model. The archive's tensors have the names of its `state_dict`.
        example_inputs: A tensor, a tuple of `forward`'s arguments, or a dict of its keyword arguments. Each
            tensor has the batch as its first axis. Other values become constants of the graph.
        path: NAME.pt2.
        task: What the output means. By default it is guessed from the output's shape.
        dynamic_axes: The inputs' axes whose size may vary: (0, 1) for text of any length, () for none.
        data: The training data's path, for the config.
        preprocessing: graft's image transforms for the config, such as `{"mean": [...], "std": [...]}`.
        class_names: The names of the model's own classes. They go into a second config, NAME-classes.yaml.
        options: Further keys for the config's `model` section, such as `{"lora": {"rank": 8}}`.

    Raises:
        ExportError: The model does not export. No file has changed.
    """
    if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise ExportError(f"graft.export takes a plain torch.nn.Module, not a {type(module).__name__}.")
    if task not in (None, *TASKS):
        raise ExportError(f"There is no task {task!r}; there are {', '.join(TASKS)}.")
    example = Example.of(example_inputs)
    if task == "diffusion" and len(example.tensors) < 2:
        raise ExportError("The task 'diffusion' needs a module that takes a noisy sample and a time step.")

    python_draws = _python_generators()
    with autograd_functions(module) as functions:
        training = trace(module, example, True, dynamic_axes)
    check_operators(module, training)
    if functions:
        check_gradients(module, training, functions)
    evaluation = trace(module, example, False, dynamic_axes)
    check_operators(module, evaluation)
    if _python_generators() != python_draws:
        warnings.warn(
            f"{type(module).__name__} draws from Python's or NumPy's random numbers. The graph repeats this "
            "one draw in every step; draw with torch.rand to get a new one each time.",
            stacklevel=2,
        )
    outputs = _outputs(training)
    if not pytree.tree_any(torch.is_tensor, outputs):
        raise cannot_export(module, "it returns no tensor", "Return tensors, or tuples and dicts of them.")

    stem = os.fspath(path).removesuffix(".pt2")
    files = Exported(
        Path(f"{stem}.pt2"),
        Path(f"{stem}-eval.pt2"),
        Path(f"{stem}.yaml"),
        Path(f"{stem}-classes.yaml") if class_names else None,
    )
    starter = Starter(
        task=task or _guess_task(module, example, _main_output(outputs)),
        inputs={name: TensorType.of(value) for name, value in tensor_inputs(training).items()},
        fixed_batch_size=None if 0 in dynamic_axes else example.batch_size,
        largest_batch=min(filter(None, map(largest_batch, (training, evaluation))), default=None),
        model={"path": files.path.name, "eval_path": files.eval_path.name, **(options or {})},
        preprocessing=preprocessing or {},
        data=Path(data).expanduser() if data else None,
    )
    _save({files.path: training, files.eval_path: evaluation}, files.path.parent)
    write_unless_edited(files.config, starter.text())
    if files.classes_config:
        write_unless_edited(files.classes_config, starter.with_class_names(files.config, class_names))
    return files


def _python_generators() -> tuple[Any, ...]:
    return random.getstate(), pickle.dumps(numpy.random.get_state())


def _save(programs: Mapping[Path, ExportedProgram], folder: Path) -> None:
    """Replaces earlier archives only when all the new ones are whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as aside:
        for path, program in programs.items():
            with Path(aside, path.name).open("wb") as file:
                torch.export.save(program, file)
        for path in programs:
            Path(aside, path.name).replace(path)


def _outputs(program: ExportedProgram) -> Any:
    """What the module returns, as tensors without data."""
    nodes = program.graph.output_node().args[0]
    return pytree.tree_unflatten([node and node.meta["val"] for node in nodes], program.call_spec.out_spec)


def _main_output(outputs: Any) -> Any:
    """The tensor that graft takes by default."""
    if isinstance(outputs, Mapping):
        for name in ("loss", "logits", "out", "sample", "prediction"):
            if torch.is_tensor(outputs.get(name)):
                return outputs[name]
    return next(filter(torch.is_tensor, pytree.tree_leaves(outputs)))


def _guess_task(module: torch.nn.Module, example: Example, output: Any) -> Task | None:
    first, *others = example.tensors
    shape = TensorType.of(output).shape
    if not shape:
        return "loss"
    if len(shape) == 3 and first.dim() == 2 and not first.is_floating_point():
        return "causal_lm" if shape[1] == first.shape[1] and _is_causal(module, example) else None
    if shape[1:] == first.shape[1:]:
        return "diffusion" if others and others[0].dim() == 1 else "regression"
    if len(shape) in (2, 4) and shape[1] != 1:
        return "classification" if len(shape) == 2 else "segmentation"
    return "regression"


def _is_causal(module: torch.nn.Module, example: Example) -> bool:
    """Whether the first position's output ignores the later tokens. BERT's, of the same shape, does not."""
    changed = example.repeated(1)
    changed.tensors[0][:, 1:] = (changed.tensors[0][:, 1:] == 0).long()
    with in_mode(module, training=False), torch.no_grad(), torch.random.fork_rng([]):
        one, other = (_main_output(plain(module(*each.args, **each.kwargs))) for each in (example, changed))
    return one.shape[1] > 1 and bool(torch.allclose(one[:, 0], other[:, 0], atol=1e-6))
