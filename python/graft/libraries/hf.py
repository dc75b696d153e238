"""hf:OWNER/NAME or hf:FOLDER, a model of transformers. Only code that transformers ships is run."""

from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto as auto

from ..errors import ExportError
from . import NamedModel

# transformers' classes by model type, for each kind of model. A backbone gets the first head that fits.
_KINDS = {
    "image classification": auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES,
    "semantic segmentation": auto.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING_NAMES,
    "text classification": auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES,
    "speech to text": auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES,
    "text to text": auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    "masked language": auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    "causal language": auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    "token classification": auto.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING_NAMES,
}
_BILINEAR = 2  # Pillow's number for the filter.


def load(name: str, pretrained: bool, size: int | None) -> NamedModel:
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if getattr(config, "quantization_config", None):
        raise ExportError(f"{name} is quantized, and graft trains floating-point weights. Name the original.")
    # A config.json can name kernels here, which transformers would download and run.
    config._attn_implementation = config._experts_implementation = None
    config.use_cache = False
    kind, model_class = _kind(name, config)
    if pretrained:
        module = model_class.from_pretrained(name, config=config, dtype=torch.float32)
    else:
        module = model_class(config)
    labels = [config.id2label[index] for index in range(config.num_labels)]
    class_names = [] if labels[:1] == ["LABEL_0"] else labels

    if kind in ("image classification", "semantic segmentation"):
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        preprocessing = _preprocessing(processor, size)
        return NamedModel(
            module,
            {"pixel_values": torch.zeros(2, getattr(config, "num_channels", 3), *preprocessing["size"])},
            "classification" if kind == "image classification" else "segmentation",
            preprocessing=preprocessing,
            class_names=class_names,
        )
    if size:
        raise ExportError(f"--size is for models of pictures, and {name} is a {kind} model.")
    tokens = torch.ones(2, 16, dtype=torch.int64)
    text = {"input_ids": tokens, "attention_mask": tokens}
    if kind == "causal language":
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        saved = tokenizer.backend_tokenizer.to_str() if tokenizer.is_fast else None
        return NamedModel(module, {"input_ids": tokens}, "causal_lm", (0, 1), tokenizer=saved)
    if kind == "text classification":
        if config.problem_type not in (None, "single_label_classification") or config.num_labels == 1:
            return NamedModel(module, text | {"labels": torch.ones(2, config.num_labels)}, "loss", (0, 1))
        return NamedModel(module, text, "classification", (0, 1), class_names=class_names)
    if kind == "speech to text":
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
        silence = [[0.0] * extractor.sampling_rate] * 2
        features = extractor(silence, sampling_rate=extractor.sampling_rate, return_tensors="pt")
        return NamedModel(module, {**features, "labels": tokens}, "loss", (0, 1))
    return NamedModel(module, text | {"labels": tokens}, "loss", (0, 1))


def _kind(name: str, config: Any) -> tuple[str, Any]:
    saved_as = (config.architectures or [None])[0]
    offered = [
        (kind, class_name)
        for kind, classes in _KINDS.items()
        for found in [classes.get(config.model_type, ())]
        for class_name in ([found] if isinstance(found, str) else found)
    ]
    if saved_as not in (None, auto.MODEL_MAPPING_NAMES.get(config.model_type)):
        offered = [each for each in offered if each[1] == saved_as]
    if not offered:
        raise ExportError(
            f"{name} is a {saved_as or config.model_type}, and by name graft exports models for: "
            f"{', '.join(_KINDS)}. Load it in Python, and call graft.export with example inputs."
        )
    kind, class_name = offered[0]
    return kind, getattr(transformers, class_name)


def _preprocessing(processor: Any, side: int | None) -> dict[str, Any]:
    """The image processor's steps as graft's transforms, scaled to `side` if that is given."""
    settings = processor.to_dict()
    size = settings["size"]
    resize = size.get("shortest_edge") or min(size["height"], size["width"])
    keeps_aspect = bool(size.get("shortest_edge"))
    if settings.get("crop_pct") and keeps_aspect and "crop_size" not in settings:  # ConvNeXt's and ResNet's.
        shape = [resize, resize]
        keeps_aspect = resize < 384
        resize = int(resize / settings["crop_pct"]) if keeps_aspect else resize
    elif settings.get("do_center_crop"):
        shape = [settings["crop_size"]["height"], settings["crop_size"]["width"]]
    else:
        shape = [size.get("height") or resize, size.get("width") or resize]
    if side:
        resize, shape = resize * side // min(shape), [side, side]

    normalises = settings.get("do_normalize", True)
    mean, std = (settings["image_mean"], settings["image_std"]) if normalises else (0.0, 1.0)
    # graft normalises pixels in [0, 1], whatever range the processor brings them to.
    top = 255 * (settings["rescale_factor"] if settings.get("do_rescale", True) else 1)
    return {
        "size": shape,
        "resize": resize,
        "crop": "center" if keeps_aspect else "none",
        "filter": "bilinear" if settings.get("resample") == _BILINEAR else "bicubic",
        "mean": (torch.tensor(mean, dtype=torch.float64) / top).tolist(),
        "std": (torch.tensor(std, dtype=torch.float64) / top).tolist(),
    }
