"""Refuses what torch.export accepts, but graft could not run or would train wrongly."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from .example import Example
from .export_errors import cannot_export
from .tracing import in_mode, plain

# What graft runs. The second is how transformers' mixtures of experts spell an operator of ATen on a CPU.
_LIBRARIES = {"aten", "higher_order"}
_OTHER_OPERATORS = {"transformers.grouped_mm_fallback.default"}


def check_operators(module: torch.nn.Module, program: ExportedProgram) -> None:
    graphs = [each.graph for each in program.graph_module.modules() if isinstance(each, torch.fx.GraphModule)]
    for node in (node for graph in graphs for node in graph.nodes):
        library = getattr(node.target, "namespace", "aten")
        if library not in _LIBRARIES and str(node.target) not in _OTHER_OPERATORS:
            raise cannot_export(
                module,
                f"it calls {node.target}, and graft has only ATen's operators",
                "Write that part with PyTorch's own functions.",
                "\n".join(node.meta.get("stack_trace", "").splitlines()[-2:]),
            )


@contextmanager
def autograd_functions(module: torch.nn.Module) -> Iterator[set[str]]:
    """Collects the names of the `autograd.Function`s that the module's outputs come through."""
    names: set[str] = set()

    def collect(_module: Any, _inputs: Any, output: Any) -> None:
        pending, seen = [each.grad_fn for each in _differentiable(output)], set()
        while pending:
            if (node := pending.pop()) is not None and node not in seen:
                seen.add(node)
                pending += [earlier for earlier, _ in node.next_functions]
        found = {node.name() for node in seen if isinstance(node, torch.autograd.function.BackwardCFunction)}
        names.update(name.removesuffix("Backward") for name in found)

    with module.register_forward_hook(collect):
        yield names


def check_gradients(module: torch.nn.Module, program: ExportedProgram, functions: set[str]) -> None:
    """A graph has only an `autograd.Function`'s forward, which does if backward is its derivative."""
    if "CheckpointFunction" in functions:
        raise cannot_export(
            module,
            "it uses reentrant gradient checkpointing, whose layers would get no gradient in a graph",
            "Turn checkpointing off, or pass it use_reentrant=False.",
        )
    example = Example(*program.example_inputs)
    with in_mode(module, training=True):
        expected = _gradient(module, module, example)
        got = _gradient(module, program.module(), example)
    if (got - expected).norm() > 1e-3 * expected.norm():
        raise cannot_export(
            module,
            f"it uses the autograd.Function {', '.join(sorted(functions))}, whose backward a graph "
            "cannot hold, and without which its gradients differ",
            "Get the same gradient from detach(): `x + (f(x) - x).detach()` passes it straight through f, "
            "and `2 * x.detach() - x` reverses it.",
        )


def _differentiable(output: Any) -> list[torch.Tensor]:
    return [each for each in pytree.tree_leaves(plain(output)) if each is not None and each.requires_grad]


def _gradient(module: torch.nn.Module, forward: Any, example: Example) -> torch.Tensor:
    """Of a fixed random mix of the outputs, for all parameters. Buffers and generators are put back."""
    parameters = [each for each in module.parameters() if each.requires_grad]
    gradients = [torch.zeros_like(each) for each in parameters]
    buffers = [(each, each.clone()) for each in module.buffers()]
    try:
        with torch.enable_grad(), torch.random.fork_rng():
            torch.manual_seed(0)
            if outputs := _differentiable(forward(*example.args, **example.kwargs)):
                mix = sum((each * torch.randn(each.shape).to(each)).sum() for each in outputs)
                gradients = torch.autograd.grad(mix, parameters, materialize_grads=True)
    finally:
        for buffer, saved in buffers:
            buffer.detach().copy_(saved)
    return torch.cat([each.flatten().float() for each in gradients])
