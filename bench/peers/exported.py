"""The models that graft runs as exported graphs, as their libraries build them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional as F

from .base import Config, Tensors


@dataclass(frozen=True)
class Case:
    build: Callable[[], Any]
    draw: Callable[[], Tensors]
    loss: Callable[[Any, Tensors], Any]
    options: Config  # Of graft's plugin `exported`.


def classifier(build: Callable[[], Any], batch_size: int, side: int = 224, classes: int = 1000) -> Case:
    return Case(
        build,
        lambda: {
            "image": torch.randn(batch_size, 3, side, side),
            "label": torch.randint(classes, (batch_size,)),
        },
        lambda model, batch: F.cross_entropy(model(batch["image"]), batch["label"]),
        {"task": "classification", "inputs": ["image"], "classes": classes},
    )


def language_model(build: Callable[[], Any], vocabulary: int, shape: tuple[int, int]) -> Case:
    return Case(
        build,
        lambda: {"tokens": torch.randint(vocabulary, shape)},
        lambda model, batch: model(batch["tokens"], labels=batch["tokens"]).loss,
        {"task": "causal_lm", "inputs": ["tokens"]},
    )


def denoiser(build: Callable[[], Any], shape: tuple[int, ...]) -> Case:
    """The noise comes with the data, so that both programs have the same loss."""
    return Case(
        build,
        lambda: {
            "noisy": torch.randn(shape),
            "time": torch.randint(1000, shape[:1]),
            "target": torch.randn(shape),
        },
        lambda model, batch: F.mse_loss(model(batch["noisy"], batch["time"]).sample, batch["target"]),
        {"task": "regression", "inputs": ["noisy", "time"]},
    )


def from_timm(name: str, **options: int) -> Any:
    import timm

    return timm.create_model(name, **options)


def unet() -> Any:
    from diffusers import UNet2DModel

    return UNet2DModel(sample_size=32, block_out_channels=(64, 128, 128, 256))


def distilgpt2() -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(n_layer=6, use_cache=False))


def llama() -> Any:
    from transformers import LlamaConfig, LlamaForCausalLM

    return LlamaForCausalLM(
        LlamaConfig(
            num_hidden_layers=6,
            hidden_size=384,
            intermediate_size=1024,
            num_attention_heads=6,
            num_key_value_heads=2,
            vocab_size=8192,
            use_cache=False,
        )
    )


CASES = {
    "resnet50": classifier(lambda: from_timm("resnet50"), 8),
    "efficientnet_b0": classifier(lambda: from_timm("efficientnet_b0"), 8),
    "convnext_tiny": classifier(lambda: from_timm("convnext_tiny"), 4),
    "vit_small": classifier(lambda: from_timm("vit_small_patch16_224"), 4),
    "unet": denoiser(unet, (8, 3, 32, 32)),
    "distilgpt2": language_model(distilgpt2, 50257, (2, 128)),
    "llama": language_model(llama, 8192, (4, 256)),
    # For plain_vit.py, with the sizes of configs/averaging.yaml.
    "vit_tiny": classifier(
        lambda: from_timm("vit_tiny_patch16_224", img_size=32, patch_size=4, num_classes=10), 64, 32, 10
    ),
}
