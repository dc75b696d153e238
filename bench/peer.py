#!/usr/bin/env python3
"""Trains one family in PyTorch until it is killed, and prints a line of JSON now and then.

With --export it instead writes its first weights and batch for `graft probe`, and prints the
arithmetic of a step. compare.py runs it.
"""

import argparse
import itertools
import json
from pathlib import Path
from typing import Any

import torch
import yaml
from peers.base import COMPILE_MODES, Peer, Tensors
from peers.dcgan import Dcgan
from peers.diffwave import DiffWave
from peers.options import parse_options, precision_of
from peers.vit import Classifier, Mae
from peers.vqgan import Vqgan

PEERS: dict[str, Any] = {
    "dcgan": Dcgan,
    "vqgan": Vqgan,
    "diffwave": DiffWave,
    "mae": Mae,
    "averaging": Classifier,
}


def placed(batch: Tensors, peer: Peer, device: str) -> Tensors:
    return {
        name: value.to(device, memory_format=peer.format if name == "image" else torch.preserve_format)
        for name, value in batch.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="a run's resolved config.yaml")
    args = parse_options(parser)
    config = yaml.safe_load(args.config.read_text())
    if (tf32 := config["train"].get("tf32")) is not None:  # Otherwise graft's defaults are PyTorch's.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    if args.variant in COMPILE_MODES:
        from torch._functorch import config as compiler

        compiler.donated_buffer = False  # VQGAN goes through a graph twice.
    peer = PEERS[config["model"]["plugin"]](config, args.variant, args.device)
    batches = [placed(peer.draw_batch(), peer, args.device) for _ in range(4)]

    if args.export:
        from torch.utils.flop_counter import FlopCounterMode

        torch.save(peer.networks.state_dict(), args.export / "weights.pt")
        torch.save(batches[0], args.export / "batch.pt")
        shapes_only = type(peer)(config, "eager", "meta")
        with FlopCounterMode(display=False) as counter:
            shapes_only.step(placed(batches[0], peer, "meta"))
        print(counter.get_total_flops())
        return
    for step, batch in enumerate(itertools.cycle(batches), 1):
        if args.variant == "reduce-overhead":
            torch.compiler.cudagraph_mark_step_begin()
        with precision_of(args):
            losses = peer.step(batch)
        if step == 1 or step % args.every == 0:
            print("step", json.dumps({name: loss.item() for name, loss in losses.items()}), flush=True)


if __name__ == "__main__":
    main()
