"""Scores a case's runs. The weights of both sides load strictly into the same PyTorch modules."""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

import torch
from peers.products import use_faster_products
from safetensors.torch import load_file
from torchvision.utils import save_image

from .folder import AVERAGE, Folder, read_json, snapshots, write_json
from .models import load_initial, make_peer
from .scorers import SCORERS, Scorer


def score_of(weights: Path, peer: Any, scorer: Scorer) -> float:
    if weights.is_dir():
        load_initial(peer, weights)
    else:
        peer.networks.load_state_dict(load_file(weights))
    if not math.isfinite(score := scorer()):
        sys.exit(f"the score of {weights} is {score}, so that run has diverged")
    return score


def score_run(run: Path, peer: Any, scorer: Scorer) -> dict[str, Any]:
    scores: dict[str, Any] = {"snapshots": [score_of(each, peer, scorer) for each in snapshots(run)]}
    if scorer.pictures is not None:
        save_image((scorer.pictures[:128] + 1) / 2, run.with_suffix(".png"), nrow=16)
    if (run / AVERAGE).exists():
        scores["average"] = score_of(run / AVERAGE, peer, scorer)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the case's")
    parser.add_argument("runs", nargs="+", help="such as graft-0, pytorch-0 or initial-0")
    args = parser.parse_args()
    folder = Folder(args.folder)
    config = read_json(folder.config)
    use_faster_products(compiled=False)
    peer = make_peer(config)
    peer.networks.eval()
    torch.manual_seed(0)
    with torch.no_grad():
        scorer = SCORERS[config["model"]["plugin"]](peer)
        for name in args.runs:
            score = score_of if name.startswith("initial") else score_run
            write_json(folder.scores(name), score(folder.run(name), peer, scorer))


if __name__ == "__main__":
    main()
