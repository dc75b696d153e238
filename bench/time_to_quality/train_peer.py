"""Trains a case's recipe in tuned PyTorch, from graft's initial weights, and saves snapshots."""

import argparse
import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from peers.base import Config, Tensors
from peers.products import use_faster_products
from safetensors.torch import load_file, save_file

from .data import training_data
from .folder import AVERAGE, Folder, read_json, snapshots, write_json
from .limits import check_recipe
from .models import draws, load_initial, make_peer
from .optimizer import FusedOptimizer


def batches(peer: Any, config: Config) -> Iterator[Tensors]:
    """Without end. What is left after an epoch's last whole batch is dropped."""
    data, size = training_data(config), peer.batch_size
    while True:
        for indices in torch.randperm(len(data))[: len(data) // size * size].split(size):
            yield data.batch(indices) | draws(peer)


def take_step(peer: Any, batch: Tensors, step: int) -> Tensors:
    for optimizer in peer.optimizers.values():
        optimizer.schedule(step, peer.config["train"]["steps"])
    losses: Tensors = peer.step(batch)
    return losses


def weights_of(peer: Any) -> Tensors:
    return {name: tensor.contiguous() for name, tensor in peer.networks.state_dict().items()}


def train(peer: Any, config: Config, out: Path) -> None:
    steps = config["train"]["steps"]
    for step, batch in enumerate(itertools.islice(batches(peer, config), steps), 1):
        losses = take_step(peer, batch, step)
        if step % config["checkpoint"]["every"] == 0 or step == steps:
            checkpoint = out / f"checkpoints/step-{step:08}"
            checkpoint.mkdir(parents=True)
            save_file(weights_of(peer), checkpoint / "model.safetensors")
            print("step", step, *(f"{name} {loss.item():.4g}" for name, loss in losses.items()), flush=True)
    if count := config["average"]["last"]:
        last = [load_file(each) for each in snapshots(out)[-count:]]
        save_file(
            {name: torch.stack([each[name] for each in last]).mean(0) for name in last[0]}, out / AVERAGE
        )


def write_probe(peer: Any, config: Config, out: Path) -> None:
    batch = next(batches(peer, config))
    torch.save(weights_of(peer), out / "weights.pt")
    torch.save(batch, out / "batch.pt")
    for term in config["losses"].values():
        term["start"] = 0
    write_json(out / "losses.json", {name: loss.item() for name, loss in take_step(peer, batch, 1).items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the case's")
    parser.add_argument("--seed", type=int, default=0)
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--out", type=Path, help="the run's folder")
    task.add_argument("--probe", action="store_true", help="only write one step for `graft probe`")
    args = parser.parse_args()
    folder = Folder(args.folder)
    config = read_json(folder.config)
    check_recipe(config)
    torch.manual_seed(args.seed)
    random.seed(args.seed)
    use_faster_products(compiled=False)
    peer = make_peer(config)
    load_initial(peer, folder.initial(args.seed))
    peer.optimizers = {
        name: FusedOptimizer(each, config["optim"][name]) for name, each in peer.networks.items()
    }
    if args.probe:
        write_probe(peer, config, folder.probe)
    else:
        train(peer, config, args.out)


if __name__ == "__main__":
    main()
