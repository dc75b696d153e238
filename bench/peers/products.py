"""Gives PyTorch the faster of MKL's and oneDNN's float32 products, shape by shape.

It would always take MKL's, which on some of AMD's processors has a third of the speed.
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import torch

LEAST_WORK = 1 << 22  # In multiply-adds. A smaller product would lose its gain to Python.
_onednn_wins: dict[Any, bool] = {}
_library = torch.library.Library("bench", "DEF")
_overrides = torch.library.Library("aten", "IMPL")
_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_mm = torch.library.get_kernel("aten::mm", "CPU")
_addmm = torch.library.get_kernel("aten::addmm", "CPU")


def _by_mkl(a: Any, b: Any, bias: Any) -> Any:
    return _mm.call_boxed(_CPU, a, b) if bias is None else _addmm.call_boxed(_CPU, bias, a, b)


def _by_onednn(a: Any, b: Any, bias: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(a, b.t(), bias, "none", [], "")


def _seconds(product: Callable[..., Any], *operands: Any) -> float:
    start = time.perf_counter()
    product(*operands)
    return time.perf_counter() - start


def _suits(a: Any, b: Any, bias: Any) -> bool:
    large = a.dtype == torch.float32 and a.numel() * b.shape[1] >= LEAST_WORK
    return bool(large and (bias is None or bias.shape == b.shape[1:]))


def _product(a: Any, b: Any, bias: Any = None) -> Any:
    if not _suits(a, b, bias):
        return _by_mkl(a, b, bias)
    key = (a.shape, a.stride(), b.shape, b.stride())
    if key not in _onednn_wins:
        turns = [[_seconds(each, a, b, bias) for each in (_by_mkl, _by_onednn)] for _ in range(5)]
        _onednn_wins[key] = min(onednn for _, onednn in turns) < min(mkl for mkl, _ in turns)
    return (_by_onednn if _onednn_wins[key] else _by_mkl)(a, b, bias)


def _scaled_product(bias: Any, a: Any, b: Any, **scales: Any) -> Any:
    return _addmm.call_boxed(_CPU, bias, a, b, **scales) if scales else _product(a, b, bias)


def _redirect(graph: Any) -> None:
    for node in graph.nodes:
        if node.target in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default) and not node.kwargs:
            *bias, a, b = node.args
            if _suits(a.meta["val"], b.meta["val"], bias[0].meta["val"] if bias else None):
                node.target, node.args = torch.ops.bench.product.default, (a, b, *bias)


def use_faster_products(compiled: bool) -> None:
    if not compiled:
        with warnings.catch_warnings(action="ignore"):  # That a kernel is overridden.
            _overrides.impl("mm", _product, "CPU")
            _overrides.impl("addmm", _scaled_product, "CPU")
        return

    # Compiled code calls the variants with `out`, which oneDNN's product lacks, so its graph is changed.
    from torch._inductor import config, custom_graph_pass

    class Redirect(custom_graph_pass.CustomGraphPass):  # type: ignore[misc]
        __call__ = staticmethod(_redirect)

        def uuid(self) -> str:
            return "products"

    _library.define("product(Tensor a, Tensor b, Tensor? bias=None) -> Tensor")
    _library.impl("product", _product, "CPU")
    _library.impl("product", lambda a, b, bias=None: a.new_empty(a.shape[0], b.shape[1]), "Meta")
    config.post_grad_custom_post_pass = Redirect()
