"""torchvision:NAME, or NAME.WEIGHTS as in resnet50.IMAGENET1K_V1"""

import torch
from torchvision import models

from ..errors import ExportError
from . import NamedModel


def load(name: str, pretrained: bool, size: int | None) -> NamedModel:
    name, _, tag = name.partition(".")
    segments = name in models.list_models(models.segmentation)
    if not segments and name not in models.list_models(models):
        raise ExportError(
            f"torchvision has no model {name!r} for classification or segmentation; "
            "torchvision.models.list_models(torchvision.models) lists the first kind."
        )
    choices = models.get_model_weights(name).__members__
    if tag and tag not in choices:
        raise ExportError(f"torchvision's {name} has no weights {tag!r}; it has {', '.join(choices)}.")
    weights = choices[tag or "DEFAULT"]
    no_download = {"weights_backbone": None} if segments else {}
    module = models.get_model(name, weights=weights if pretrained else None, **no_download)

    transforms = weights.transforms()
    resize = transforms.resize_size[0]
    crop = resize if segments else transforms.crop_size[0]
    side = size or crop
    preprocessing = {
        "size": [side, side],
        "resize": resize * side // crop,
        "filter": transforms.interpolation.value,
        "mean": transforms.mean,
        "std": transforms.std,
    }
    return NamedModel(
        module,
        torch.zeros(2, 3, side, side),
        "segmentation" if segments else "classification",
        preprocessing=preprocessing,
        class_names=weights.meta["categories"],
    )
