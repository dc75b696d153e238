"""The vqgan family with any quantizer, micro-batches, LeCam, or no discriminator."""

import torch
from torch import nn
from torch.nn import functional

from .base import Config, Module, Peer, Tensors
from .quantizers import make_quantizer
from .vqgan import named, patchgan, same, simple_cnn, vqgan_net


class LeCam(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        # As after some training, and such that both hinges are active.
        self.register_buffer("ema_real_logits_mean", torch.tensor([1.0]))
        self.register_buffer("ema_fake_logits_mean", torch.tensor([-1.5]))

    def forward(self, real: torch.Tensor, fake: torch.Tensor) -> torch.Tensor:
        gaps = torch.cat([real - self.ema_fake_logits_mean, self.ema_real_logits_mean - fake])
        self.ema_real_logits_mean.lerp_(real.detach(), 0.001)
        self.ema_fake_logits_mean.lerp_(fake.detach(), 0.001)
        return gaps.relu().square().sum()


class Tokenizer(Peer):
    """It trains on the terms that the config gives a weight."""

    def __init__(self, config: Config, variant: str, device: str) -> None:
        options = config["model"]["autoencoder"]
        encoder, decoder, width = {"vqgan_net": vqgan_net, "simple_cnn": simple_cnn}[options["use"]](options)
        quantizer = make_quantizer(config["model"]["quantizer"])
        self.model = named(
            encoder=encoder,
            enc2code=same(width, quantizer.width, 1),
            quantizer=quantizer,
            code2dec=same(quantizer.width, width, 1),
            decoder=decoder,
        )
        networks = {"model": self.model}
        if config["model"]["discriminator"]["use"] != "none":
            networks["discriminator"] = patchgan(config["model"]["discriminator"])
        super().__init__(config, networks, variant, device)
        if "lecam" in config["losses"]:
            self.networks["losses"] = nn.ModuleDict({"lecam": LeCam()})

    def draw_batch(self) -> Tensors:
        return {"image": self.images()}

    def terms(self, real: torch.Tensor) -> Tensors:
        """Each reaches the parameters of one network only."""
        z = self.model[:2](real).movedim(1, -1)
        quantized, losses = self.model.quantizer(z.flatten(0, 2))
        fake = self.model[3:](quantized.view(z.shape).movedim(-1, 1))
        losses["reconstruction"] = functional.mse_loss(fake, real)
        if "discriminator" in self.networks:
            judge = self.networks["discriminator"]
            losses["adversarial"] = -judge.requires_grad_(False)(fake).mean()
            of_fake, of_real = judge.requires_grad_(True)(fake.detach()), judge(real)
            losses["discriminator"] = ((1 + of_fake).relu().mean() + (1 - of_real).relu().mean()) / 2
            if "losses" in self.networks:
                losses["lecam"] = self.networks["losses"].lecam(of_real.mean(), of_fake.mean())
        return {name: losses[name] for name in self.config["losses"]}

    def step(self, batch: Tensors) -> Tensors:
        means: Tensors = {}
        for real in batch["image"].split(self.config["train"].get("micro_batch_size", self.batch_size)):
            for name, loss in self.terms(real).items():
                means[name] = means.get(name, 0) + loss * len(real) / self.batch_size
        torch.stack(
            [self.config["losses"][name]["weight"] * mean for name, mean in means.items()]
        ).sum().backward()
        for optimizer in self.optimizers.values():
            optimizer.step()
            optimizer.zero_grad()
        self.model.quantizer.after_update()
        return means
