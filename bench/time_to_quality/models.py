"""The peer of a recipe, which also holds the weights that are scored."""

from pathlib import Path
from typing import Any

import torch
from peers.base import Config, Peer, Tensors
from peers.dcgan import Dcgan
from peers.diffwave import DiffWave
from peers.vit import Classifier, Mae
from peers.vqgan import Vqgan
from safetensors.torch import load_file
from torch.nn import functional

from .cases import RESNET
from .data import CLASSES, SIDE


def upsample_by_product(
    mel: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, **_: Any
) -> torch.Tensor:
    """The mel's transposed convolution as graft computes it, which is faster in PyTorch too."""
    bands, frames = mel.shape[2:]
    factor = weight.size(3) // 2
    taps = functional.pad(weight, (factor - factor // 2, factor // 2)).reshape(9, factor)
    padded = functional.pad(mel, (1, 1, 1, 1))
    neighbours = [padded[..., i : i + bands, j : j + frames] for i in (2, 1, 0) for j in (2, 1, 0)]
    return torch.addmm(bias, torch.stack(neighbours).reshape(9, -1).T, taps).view(len(mel), 1, bands, -1)


class Vocoder(DiffWave):
    """Takes and gives audio and mels in the data's units."""

    def __init__(self, config: Config, variant: str, device: str) -> None:
        super().__init__(config, variant, device)
        for block in self.networks["model"].residual_layer.residual_blocks:
            for layer in block.upsample_conv2d:
                layer.function = upsample_by_product

    def standardised(self, mel: torch.Tensor) -> torch.Tensor:
        return (mel - self.config["model"]["mel_mean"]) / self.config["model"]["mel_std"]

    def step(self, batch: Tensors) -> Tensors:
        audio = batch["audio"] * self.config["model"]["audio_gain"]
        return super().step(batch | {"audio": audio, "mel": self.standardised(batch["mel"])})

    def vocode(self, noise: torch.Tensor, mel: torch.Tensor) -> torch.Tensor:
        return self.sample(noise, self.standardised(mel)) / self.config["model"]["audio_gain"]


class FineTune(Peer):
    def __init__(self, config: Config, variant: str, device: str) -> None:
        import timm  # The other peers run without it.

        super().__init__(config, {"model": timm.create_model(RESNET, num_classes=CLASSES)}, variant, device)

    def step(self, batch: Tensors) -> Tensors:
        images = batch["image"].contiguous(memory_format=self.format)
        loss = functional.cross_entropy(self.networks["model"](images), batch["label"])
        self.update("model", loss)
        return {"cross_entropy": loss}


PEERS: dict[str, Any] = {
    "dcgan": Dcgan,
    "vqgan": Vqgan,
    "diffwave": Vocoder,
    "mae": Mae,
    "averaging": Classifier,
    "exported": FineTune,
}


def make_peer(config: Config) -> Any:
    data = config["data"]["train"]
    if data["source"] == "idx":  # The peers read from the config what graft learns from the data.
        data = {"channels": 1, "classes": CLASSES} | data | {"size": data["size"] or [SIDE + 2 * data["pad"]]}
    # Without `fast_betas`, the vocoder samples with all the steps of training.
    return PEERS[config["model"]["plugin"]](config | {"data": {"train": data}, "sample": {}}, "tuned", "cpu")


def load_initial(peer: Peer, folder: Path) -> None:
    for name, network in peer.networks.items():
        network.load_state_dict(load_file(folder / f"{name}.safetensors"))


def draws(peer: Any) -> Tensors:
    """A step's random numbers, under the names of graft's draws."""
    count = peer.batch_size
    if isinstance(peer, Dcgan):
        return {"noise": torch.randn(count, peer.config["model"]["latent_dim"], 1, 1)}
    if isinstance(peer, Mae):
        return {"noise": torch.rand(count, peer.networks["model"].count)}
    if isinstance(peer, Vocoder):
        noise = torch.randn(count, 1, peer.config["data"]["train"]["length"])
        return {"timestep": torch.randint(len(peer.kept), (count,)), "noise": noise}
    return {}
