"""Each case's score on held-out data. A scorer has the same inputs and noise for all weights."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from peers.base import Config, Tensors
from torch.nn import functional

from .data import CLASSES, Clothes, Speech
from .frechet import Frechet

FRECHET_PICTURES = 2000
PROBE_PICTURES = 5000  # To fit, and as many to test.
PROBE_DECAY = 1e-4
FINETUNE_PICTURES = 1000
VOCODED_SAMPLES = 512


def first(config: Config, count: int | None, held_out: bool = True) -> Tensors:
    data = Clothes(config, held_out)
    return data.batch(torch.arange(count or len(data)))


def in_pieces(function: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    return torch.cat([function(each) for each in inputs.split(100)])


def percent_right(logits: torch.Tensor, labels: torch.Tensor) -> float:
    return 100 * float((logits.argmax(1) == labels).double().mean()) if logits.isfinite().all() else torch.nan


class Scorer:
    """Scores the weights that its peer holds at the time."""

    pictures: torch.Tensor | None = None  # Those behind the latest score, in [−1, 1].

    def __call__(self) -> float:
        raise NotImplementedError


class PictureDistance(Scorer):
    """Of generated pictures from the real ones, or of reconstructions."""

    def __init__(self, peer: Any) -> None:
        real = first(peer.config, FRECHET_PICTURES)["image"]
        self.distance = Frechet(Path(peer.config["inputs"]["resnet"]), real)
        if "generator" in peer.networks:
            self.make = peer.networks["generator"]
            self.inputs = torch.randn(len(real), peer.config["model"]["latent_dim"], 1, 1)
        else:
            self.make = lambda images: peer.head(peer.encode_and_decode(images)[0])
            self.inputs = real

    def __call__(self) -> float:
        self.pictures = in_pieces(self.make, self.inputs)
        return self.distance(self.pictures)


class MelDistance(Scorer):
    """Of the middle of each held-out clip, vocoded."""

    def __init__(self, peer: Any) -> None:
        self.peer, self.speech = peer, Speech(peer.config, held_out=True)
        middles = [
            clip.narrow(0, (len(clip) - VOCODED_SAMPLES) // 2, VOCODED_SAMPLES) for clip in self.speech.clips
        ]
        audio = torch.stack(middles)[:, None]
        self.mel = self.speech.mel(audio)
        self.noise = torch.randn(len(peer.kept), *audio.shape)

    def __call__(self) -> float:
        pieces = zip(self.noise.split(10, 1), self.mel.split(10), strict=True)
        audio = torch.cat([self.peer.vocode(noise, mel) for noise, mel in pieces])
        return float((self.speech.mel(audio) - self.mel).abs().mean())


def fit_logistic(features: torch.Tensor, labels: torch.Tensor) -> Any:
    layer = torch.nn.Linear(features.size(1), CLASSES)
    for each in layer.parameters():
        torch.nn.init.zeros_(each)
    optimizer = torch.optim.LBFGS(
        layer.parameters(), max_iter=200, history_size=10, line_search_fn="strong_wolfe"
    )

    def objective() -> torch.Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(layer(features), labels) + PROBE_DECAY * layer.weight.square().sum()
        loss.backward()
        return loss

    optimizer.step(objective)
    return layer


class LinearProbe(Scorer):
    """Logistic regression on the standardised mean of the patches' tokens."""

    def __init__(self, peer: Any) -> None:
        self.network = peer.networks["model"]
        self.train, self.test = (first(peer.config, PROBE_PICTURES, held_out) for held_out in (False, True))

    def embed(self, images: torch.Tensor) -> torch.Tensor:
        return self.network.encode(self.network.embed(images))[:, 1:].mean(1)

    def __call__(self) -> float:
        train, test = (in_pieces(self.embed, each["image"]) for each in (self.train, self.test))
        std, mean = torch.std_mean(train, 0)
        layer = fit_logistic((train - mean) / std, self.train["label"])
        return percent_right(layer((test - mean) / std), self.test["label"])


class Accuracy(Scorer):
    def __init__(self, peer: Any) -> None:
        network, is_resnet = peer.networks["model"], peer.config["model"]["plugin"] == "exported"
        self.classify = network if is_resnet else network.logits
        self.test = first(peer.config, FINETUNE_PICTURES if is_resnet else None)

    def __call__(self) -> float:
        return percent_right(in_pieces(self.classify, self.test["image"]), self.test["label"])


SCORERS: dict[str, Callable[[Any], Scorer]] = {
    "dcgan": PictureDistance,
    "vqgan": PictureDistance,
    "diffwave": MelDistance,
    "mae": LinearProbe,
    "averaging": Accuracy,
    "exported": Accuracy,
}
