#!/usr/bin/env python3
"""Writes tiny archives of a ResNet, a ViT and GPT-2 as their libraries define them, for tests/gpu.

It runs in tests/crosscheck/environment.yml. What it writes is committed.
"""

import io
import json
import sys
import zipfile
from typing import Any

import timm
import torch
import transformers
from make_inputs import HERE, INPUTS
from safetensors.torch import save_file

sys.path.insert(0, str(HERE.parents[1] / "python"))

from graft.example import Example
from graft.tracing import trace


def without_source_lines(item: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in item.items() if key not in ("stack_trace", "from_node")}


def save(name: str, module: Any, example: Any) -> None:
    program = trace(module, Example.of(example), training=True)
    program.example_inputs = None
    written = io.BytesIO()
    torch.export.save(program, written)
    with zipfile.ZipFile(written) as source, zipfile.ZipFile(INPUTS / f"{name}.pt2", "w") as archive:
        for member in source.namelist():
            content = source.read(member)
            if member.endswith("model.json"):
                content = json.dumps(json.loads(content, object_hook=without_source_lines)).encode()
            archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED, 9)


def main() -> None:
    torch.manual_seed(0)
    images = torch.randn(2, 3, 16, 16)
    resnet = transformers.ResNetConfig(
        embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1], layer_type="basic", num_labels=10
    )
    save("resnet", transformers.ResNetForImageClassification(resnet), images)
    save(
        "vit", timm.models.VisionTransformer(16, 4, num_classes=10, embed_dim=8, depth=2, num_heads=2), images
    )
    gpt2 = transformers.GPT2Config(
        vocab_size=6,
        n_positions=8,
        n_embd=8,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
    )
    save("gpt2", transformers.GPT2LMHeadModel(gpt2), torch.randint(6, (2, 8)))
    save_file({"tokens": torch.randint(6, (64, 8), dtype=torch.uint8)}, INPUTS / "sentences.safetensors")


if __name__ == "__main__":
    main()
