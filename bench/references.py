#!/usr/bin/env python3
"""Writes tests/peers: what the PyTorch peers compute in float64 for the cases of references.yaml.

It never runs graft. To keep the files small, inputs are stored as the seeds that they are drawn from, and
results as sketches. tests/families/peers_e2e.cpp has the same two functions.
"""

import argparse
import itertools
import json
import math
from pathlib import Path
from typing import Any

import numpy
import torch
import yaml
from peer import PEERS
from peers.base import Config, Tensors
from peers.diffwave import DiffWave
from peers.optimizer import Optimizer
from peers.sashimi import Sashimi
from peers.tokenizer import Tokenizer
from safetensors.torch import save_file

BENCH = Path(__file__).resolve().parent
SKETCH_LENGTH = 16
LEAST_MARGIN = 1e-5
FunctionMode: Any = torch.overrides.TorchFunctionMode


def mt19937(seed: int, count: int) -> torch.Tensor:
    """The outputs of C++'s std::mt19937."""
    return torch.from_numpy(
        numpy.random.RandomState(seed).randint(0, 2**32, count, dtype=numpy.uint32).astype(float)
    )


def drawn(seed: int, middle: float, spread: float, shape: list[int]) -> torch.Tensor:
    """Uniform in middle ± spread, and exact in float32."""
    return (middle + spread * (mt19937(seed, math.prod(shape)) / 2**31 - 1)).float().double().view(shape)


def sketch(tensor: torch.Tensor) -> torch.Tensor:
    """A count sketch: a few sums with random signs. It has about the same relative error as the tensor."""
    signed = tensor.detach().flatten() * (1 - 2 * (mt19937(0, tensor.numel()) % 2))
    sums = torch.zeros(min(len(signed), SKETCH_LENGTH))
    return sums.index_add(0, torch.arange(len(signed)) % len(sums), signed).float()


class Margins(FunctionMode):  # type: ignore[misc]
    """Finds how near any value comes to a kink or a tie, where rounding could change the result."""

    least = math.inf

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, gaps = getattr(function, "__name__", ""), None
        if name in ("relu", "leaky_relu", "sign"):
            gaps = args[0]
        elif name == "l1_loss":
            gaps = args[0] - args[1]
        elif name == "round":
            gaps = args[0] % 1 - 0.5
        elif name in ("argmin", "argmax"):
            gaps = args[0].topk(2, largest=name == "argmax").values.diff()
        if gaps is not None and gaps.any():
            sizes = gaps.detach().abs()
            self.least = min(self.least, float(sizes[sizes != 0].min() / sizes.mean()))
        return function(*args, **(kwargs or {}))


def range_of(name: str, tensor: torch.Tensor) -> tuple[float, float]:
    """The middle and the spread of a drawn input. Those of weights keep each layer's values near 1."""
    if name.startswith("batch."):
        return (0.5, 0.5) if tensor.min() >= 0 else (0, 1)
    if name.endswith("weight_g"):
        return 1, 0.3
    if tensor.dim() == 1:
        return round(float(tensor.mean())), 0.2
    return 0, min(0.7, round(3.5 * float(tensor.std()), 3))


def is_lively(results: Tensors) -> bool:
    """In so narrow a network, a ReLU can be off everywhere, which leaves nothing to compare."""
    reached = [bool(tensor.any()) for name, tensor in results.items() if name.startswith("grad.")]
    return sum(reached) >= 0.95 * len(reached) and all(tensor.isfinite().all() for tensor in results.values())


def compute(case: Config, seed: int) -> tuple[Config, Tensors, float]:
    """The drawn inputs' recipes, all other inputs and the results, and the least margin, or 0 if unfit."""
    config = case["config"]
    torch.manual_seed(seed)
    peer = (PEERS | {"sashimi": Sashimi, "tokenizer": Tokenizer})[case["peer"]](config, "eager", "cpu")
    batch = peer.draw_batch()
    if isinstance(peer, DiffWave):
        fast = config["sample"]["sampler"] == "fast"
        count = len(config["sample"].get("fast_betas", range(6))) if fast else len(peer.kept)
        batch["sample_noise"] = torch.randn(count, *batch["audio"].shape)

    state = peer.networks.state_dict(keep_vars=True)
    inputs = {f"weights.{name}": t for name, t in state.items()} | {
        f"batch.{name}": t for name, t in batch.items()
    }
    recipes, stored = {}, {}
    for number, (name, tensor) in enumerate(inputs.items(), 1000 * seed + 1):
        if tensor.requires_grad or (name.startswith("batch.") and tensor.is_floating_point()):
            recipes[name] = (number, *range_of(name, tensor.detach()), list(tensor.shape))
            tensor.data.copy_(drawn(*recipes[name]))
        else:
            stored[name] = tensor.detach().to(
                torch.float32 if tensor.is_floating_point() else torch.int64, copy=True
            )
            tensor.data.copy_(stored[name])
    first = {name: tensor.detach().clone() for name, tensor in state.items()}

    results: Tensors = {}
    if isinstance(peer, DiffWave):
        results["sample.audio"] = peer.sample(batch["sample_noise"], batch.get("mel"))
    steps = config["train"]["steps"]
    peer.optimizers = {
        name: Optimizer(peer.networks[name], config["optim"][name], steps) for name in peer.optimizers
    }
    with Margins() as margins:
        losses = [peer.step(batch) for _ in range(steps)]
    results |= {f"loss.{name}": loss for name, loss in losses[0].items()}
    # Weights count by how far they have moved, which is a stricter test than their values.
    results |= {f"final.{name}": tensor - first[name] for name, tensor in state.items()}
    for network, optimizer in peer.optimizers.items():
        results |= {f"grad.{network}.{name}": t for name, t in optimizer.first_gradients.items()}
        results |= {
            f"ema.{network}.{name}": t - first[f"{network}.{name}"] for name, t in optimizer.averages.items()
        }
    return (
        recipes,
        stored | {name: sketch(t) for name, t in results.items()},
        margins.least if is_lively(results) else 0,
    )


def main() -> None:
    cases = yaml.safe_load((BENCH / "references.yaml").read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default, all")
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    for name in parser.parse_args().cases or cases:
        for seed in itertools.count():
            recipes, tensors, margin = compute(cases[name], seed)
            if margin >= LEAST_MARGIN:
                break
        metadata = {"config": cases[name]["config"], "slip": cases[name]["slip"], "drawn": recipes}
        path = BENCH.parent / f"tests/peers/{name}.safetensors"
        save_file(tensors, path, {"case": json.dumps(metadata, separators=(",", ":"))})
        print(f"{name}: seed {seed}, margin {margin:.1e}, {path.stat().st_size} bytes")


if __name__ == "__main__":
    main()
