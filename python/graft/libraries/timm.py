"""timm:NAME"""

from typing import Any

import timm
import torch

from ..errors import ExportError
from . import NamedModel


def load(name: str, pretrained: bool, size: int | None) -> NamedModel:
    if "/" in name and ":" not in name:
        name = f"hf-hub:{name}"
    elif ":" not in name and not timm.is_model(name):
        raise ExportError(f"timm has no model {name!r}; timm.list_pretrained() lists them.")
    module = timm.create_model(name, pretrained=pretrained)
    if size and module.pretrained_cfg.get("fixed_input_size"):
        module = timm.create_model(name, pretrained=pretrained, img_size=size)
    if not module.num_classes:  # A backbone. graft gives this head as many rows as the data has classes.
        module.reset_classifier(2)

    config = timm.data.resolve_model_data_config(module)
    channels, height, width = config["input_size"]
    height, width = size or height, size or width
    preprocessing = {
        "size": [height, width],
        "resize": int(min(height, width) / config["crop_pct"]),
        "crop": "none" if config["crop_mode"] == "squash" else "center",
        "filter": "bilinear" if config["interpolation"] == "bilinear" else "bicubic",
        "mean": config["mean"],
        "std": config["std"],
    }
    example = torch.zeros(2, channels, height, width)
    return NamedModel(
        module, example, "classification", preprocessing=preprocessing, class_names=_class_names(module)
    )


def _class_names(module: Any) -> list[str]:
    if names := module.pretrained_cfg.get("label_names"):
        return list(map(str, names))
    if subset := timm.data.infer_imagenet_subset(module):
        # With its WordNet ID as a synonym, a class also matches ImageNet's own folders.
        info = timm.data.ImageNetInfo(subset)
        return [f"{info.label_name_to_description(synset)}, {synset}" for synset in info.label_names()]
    return []
