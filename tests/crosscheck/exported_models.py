"""The architectures of exported.py, at small sizes and without dropout, whose masks no two programs share.

To add one, write a function that returns a `Case`, or add a line to one of the tables below.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import diffusers
import timm
import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional as F

SAMPLES = 12
CLASSES = 10
WORDS = 64
Module: Any = nn.Module  # Type checks run without PyTorch.


class Case(Module):  # type: ignore[misc]
    """A network and its loss, with a tensor of all samples for each input."""

    def __init__(self, network: Any, loss: Callable[..., Any], *data: Any) -> None:
        super().__init__()
        self.network = network
        self.loss = loss
        self.data = lambda: data

    def forward(self, *inputs: Any) -> Any:
        return self.loss(self.network, *inputs)


@dataclass(frozen=True)
class Architecture:
    library: str
    build: Callable[[], Case]
    fixed_batch: bool


def floats(*shape: int) -> Any:
    return torch.randn(SAMPLES, *shape)


def integers(below: int, *shape: int) -> Any:
    return torch.randint(below, (SAMPLES, *shape))


def tokens(length: int = 12) -> Any:
    return 3 + integers(WORDS - 3, length)  # The first few have special meanings.


def padding_mask(length: int = 12) -> Any:
    return (torch.arange(length) < length - integers(4, 1)).long()


def classifier(network: Any, *shape: int) -> Case:
    return Case(network, lambda net, x, y: F.cross_entropy(net(x), y), floats(*shape), integers(CLASSES))


# torchvision


def torchvision_classifier(name: str, side: int = 64, **options: Any) -> Case:
    return classifier(torchvision.models.get_model(name, num_classes=CLASSES, **options), 3, side, side)


def torchvision_vit() -> Case:
    network = torchvision.models.VisionTransformer(32, 8, 2, 2, 32, 64, num_classes=CLASSES)
    nn.init.normal_(network.heads.head.weight, std=0.1)  # From zeros, only the head would get a gradient.
    return classifier(network, 3, 32, 32)


def torchvision_swin() -> Case:
    network = torchvision.models.SwinTransformer(
        [4, 4], 16, [2, 2], [2, 2], [4, 4], stochastic_depth_prob=0.0, num_classes=CLASSES
    )
    return classifier(network, 3, 40, 40)


def lraspp() -> Case:
    network = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=5)
    return Case(
        network, lambda net, x, y: F.cross_entropy(net(x)["out"], y), floats(3, 64, 64), integers(5, 64, 64)
    )


def resnet_fpn() -> Case:
    """The backbone of Faster R-CNN, with its frozen batch norm and frozen first layers."""
    network = torchvision.models.detection.backbone_utils.resnet_fpn_backbone(
        backbone_name="resnet18", weights=None
    )
    return Case(network, lambda net, x: sum(y.square().mean() for y in net(x).values()), floats(3, 64, 64))


def faster_rcnn() -> Case:
    detection = torchvision.models.detection
    backbone = nn.Sequential(nn.Conv2d(3, 8, 4, 4))
    backbone.out_channels = 8
    network = detection.FasterRCNN(
        backbone,
        num_classes=3,
        min_size=32,
        max_size=32,
        rpn_anchor_generator=detection.rpn.AnchorGenerator(((16,),), ((1.0,),)),
    )

    def loss(net: Any, images: Any, boxes: Any, labels: Any) -> Any:
        targets = [{"boxes": boxes[i], "labels": labels[i]} for i in range(len(images))]
        return sum(net(list(images), targets).values())

    boxes = torch.tensor([4.0, 4, 20, 20]).repeat(SAMPLES, 1, 1)
    return Case(network, loss, floats(3, 32, 32), boxes, 1 + integers(2, 1))


# timm


def timm_classifier(name: str, side: int = 64, **options: Any) -> Case:
    return classifier(timm.create_model(name, num_classes=CLASSES, **options), 3, side, side)


# transformers

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
DECODER = ENCODER | {"vocab_size": WORDS, "num_key_value_heads": 1, "head_dim": 16}
SEQ2SEQ = {
    "vocab_size": WORDS,
    "d_model": 32,
    **{f"{side}_layers": 1 for side in ("encoder", "decoder")},
    **{f"{side}_attention_heads": 2 for side in ("encoder", "decoder")},
    **{f"{side}_ffn_dim": 64 for side in ("encoder", "decoder")},
}
SPECIAL_TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def transformers_model(name: str, **options: Any) -> Any:
    model = getattr(transformers, name)
    config = model.config_class(**options)
    for key, value in config.to_dict().items():
        if "drop" in key and isinstance(value, float):
            setattr(config, key, 0.0)
    config.use_cache = False
    return model(config)


def language_model(name: str, **options: Any) -> Case:
    def loss(net: Any, ids: Any, mask: Any) -> Any:
        return net(input_ids=ids, attention_mask=mask, labels=ids.masked_fill(mask == 0, -100)).loss

    return Case(transformers_model(name, **SPECIAL_TOKENS, **options), loss, tokens(), padding_mask())


def with_labels(name: str, data: Callable[[], tuple[Any, Any]], **options: Any) -> Case:
    return Case(transformers_model(name, **options), lambda net, x, y: net(x, labels=y).loss, *data())


def clip() -> Case:
    network = transformers_model(
        "CLIPModel",
        text_config=ENCODER | SPECIAL_TOKENS | {"vocab_size": WORDS},
        vision_config=ENCODER | {"image_size": 32, "patch_size": 8},
        projection_dim=16,
    )
    return Case(
        network,
        lambda net, ids, x: net(input_ids=ids, pixel_values=x, return_loss=True).loss,
        tokens(),
        floats(3, 32, 32),
    )


# diffusers


def denoiser(network: Any, channels: int, keyword: str = "", *condition: Any) -> Case:
    def loss(net: Any, x: Any, t: Any, noise: Any, *given: Any) -> Any:
        return F.mse_loss(net(x, timestep=t, **dict(zip([keyword], given, strict=False))).sample, noise)

    return Case(network, loss, floats(channels, 16, 16), integers(1000), floats(channels, 16, 16), *condition)


UNET = {"sample_size": 16, "block_out_channels": (16, 32), "layers_per_block": 1, "norm_num_groups": 4}


def unet() -> Case:
    network = diffusers.UNet2DModel(
        **UNET,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    )
    return denoiser(network, 3)


def conditional_unet() -> Case:
    network = diffusers.UNet2DConditionModel(
        **UNET,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
    )
    return denoiser(network, 4, "encoder_hidden_states", floats(5, 16))


def dit() -> Case:
    network = diffusers.DiTTransformer2DModel(
        num_attention_heads=2,
        attention_head_dim=16,
        num_layers=2,
        sample_size=16,
        num_embeds_ada_norm=CLASSES,
    )
    for block in network.transformer_blocks:
        block.norm1.emb.class_embedder.dropout_prob = 0.0
    return denoiser(network, 4, "class_labels", integers(CLASSES))


def vae() -> Case:
    def loss(net: Any, x: Any, noise: Any) -> Any:
        posterior = net.encode(x).latent_dist
        decoded = net.decode(posterior.mean + posterior.std * noise).sample
        return F.mse_loss(decoded, x) + 1e-3 * posterior.kl().mean()

    network = diffusers.AutoencoderKL(block_out_channels=(16,), norm_num_groups=4)
    return Case(network, loss, floats(3, 16, 16), floats(4, 16, 16))


# torch.nn


def recurrent(kind: Any, **options: Any) -> Case:
    width = 32 if options.get("bidirectional") else 16
    network = nn.ModuleList(
        [nn.Embedding(WORDS, 8), kind(8, 16, 2, batch_first=True, **options), nn.Linear(width, CLASSES)]
    )

    def loss(net: Any, ids: Any, y: Any) -> Any:
        return F.cross_entropy(net[2](net[1](net[0](ids))[0][:, -1]), y)

    return Case(network, loss, tokens(), integers(CLASSES))


def transformer() -> Case:
    def loss(net: Any, source: Any, target: Any, mask: Any) -> Any:
        causal = nn.Transformer.generate_square_subsequent_mask(target.shape[1])
        output = net(source, target, tgt_mask=causal, tgt_is_causal=True, src_key_padding_mask=mask == 0)
        return F.mse_loss(output, target.flip(1))

    network = nn.Transformer(16, 2, 1, 1, 32, dropout=0.0, batch_first=True)
    return Case(network, loss, floats(12, 16), floats(7, 16), padding_mask())


def tied_weights() -> Case:
    shared = nn.Linear(16, 16)
    network = nn.Sequential(nn.Embedding(WORDS, 16), shared, nn.Tanh(), shared, nn.Linear(16, WORDS))
    network[4].weight = network[0].weight
    return Case(network, lambda net, x, y: F.cross_entropy(net(x).transpose(1, 2), y), tokens(), tokens())


def two_layers(logits: Callable[[Any, Any], Any], dtype: Any = torch.float32) -> Case:
    network = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, CLASSES)).to(dtype)
    x = floats(8) + torch.tensor([1, -1, 1]).repeat_interleave(SAMPLES // 3)[:, None]  # Both ways of `cond`.
    return Case(network, lambda net, x, y: F.cross_entropy(logits(net, x).float(), y), x, integers(CLASSES))


def with_cond(net: Any, x: Any) -> Any:
    return torch.cond(x.mean() > 0, lambda x: net(x), lambda x: 2 * net(x.cos()), (x,))


def with_autocast(net: Any, x: Any) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        return net(x)


def with_no_grad(net: Any, x: Any) -> Any:
    with torch.no_grad():
        teacher = net(x.flip(1))
    return net(x) - teacher


def with_boolean_index(net: Any, x: Any) -> Any:
    hidden = net[0](x)
    return net[2](hidden - hidden[hidden > 0].mean())


def normalised_weights() -> Case:
    parametrized = nn.utils.parametrizations
    network = nn.Sequential(
        parametrized.weight_norm(nn.Conv1d(2, 8, 3, padding=2, dilation=2, padding_mode="reflect")),
        nn.PReLU(8),
        nn.ConvTranspose1d(8, 4, 4, 2),
        nn.InstanceNorm1d(4, affine=True, track_running_stats=True),
        nn.AdaptiveMaxPool1d(4),
        nn.Flatten(),
        parametrized.spectral_norm(nn.Linear(16, CLASSES)),
    )
    return classifier(network, 2, 16)


def spectrogram() -> Case:
    def loss(net: Any, x: Any, y: Any) -> Any:
        def magnitude(clip: Any) -> Any:
            return torch.stft(clip, 16, window=torch.hann_window(16), return_complex=True).abs()

        return F.l1_loss(magnitude(net(x)), magnitude(y))

    return Case(nn.Linear(8, 64), loss, floats(8), floats(64))


def video() -> Case:
    network = nn.Sequential(
        nn.Conv3d(2, 4, 3),
        nn.BatchNorm3d(4),
        nn.Mish(),
        nn.AvgPool3d(2),
        nn.Flatten(),
        nn.Linear(32, CLASSES),
    )
    return classifier(network, 2, 6, 6, 6)


BY_LIBRARY: dict[str, dict[str, Callable[[], Case]]] = {
    "torch.nn": {
        "lstm": partial(recurrent, nn.LSTM, bidirectional=True),
        "gru": partial(recurrent, nn.GRU),
        "transformer": transformer,
        "tied_weights": tied_weights,
        "cond": partial(two_layers, with_cond),
        "autocast": partial(two_layers, with_autocast),
        "no_grad": partial(two_layers, with_no_grad),
        "boolean_index": partial(two_layers, with_boolean_index),
        "float16": partial(two_layers, lambda net, x: net(x.half()), torch.float16),
        "bfloat16": partial(two_layers, lambda net, x: net(x.bfloat16()), torch.bfloat16),
        "spectral_norm": normalised_weights,
        "stft": spectrogram,
        "conv3d": video,
    },
    "torchvision": {
        "resnet18": partial(torchvision_classifier, "resnet18"),
        "mobilenet_v3": partial(torchvision_classifier, "mobilenet_v3_small", dropout=0.0),
        "shufflenet_v2": partial(torchvision_classifier, "shufflenet_v2_x0_5"),
        "squeezenet": partial(torchvision_classifier, "squeezenet1_1", dropout=0.0),
        "densenet": lambda: classifier(torchvision.models.DenseNet(8, (2, 2), 16, 2, 0, CLASSES), 3, 32, 32),
        "vit": torchvision_vit,
        "swin": torchvision_swin,
        "lraspp": lraspp,
        "resnet_fpn": resnet_fpn,
        "faster_rcnn": faster_rcnn,
    },
    "timm": {
        "convnext_v2": partial(timm_classifier, "convnextv2_atto", depths=(1, 1, 1, 1), dims=(8, 16, 24, 32)),
        "efficientnet": partial(timm_classifier, "test_efficientnet"),
        "nfnet": partial(timm_classifier, "test_nfnet"),
        "deit": partial(timm_classifier, "deit_tiny_distilled_patch16_224", img_size=64, depth=2),
        "eva02": partial(timm_classifier, "eva02_tiny_patch14_224", 56, img_size=56, depth=2),
        "swin_v2": partial(
            timm_classifier,
            "swinv2_tiny_window8_256",
            img_size=64,
            embed_dim=24,
            depths=(2, 2),
            num_heads=(2, 2),
            drop_path_rate=0.0,
        ),
        "mlp_mixer": lambda: classifier(timm.models.MlpMixer(CLASSES, 32, 3, 8, 2, 32), 3, 32, 32),
    },
    "transformers": {
        "bert": partial(language_model, "BertForMaskedLM", vocab_size=WORDS, **ENCODER),
        "gpt2": partial(language_model, "GPT2LMHeadModel", vocab_size=WORDS, n_embd=32, n_layer=2, n_head=2),
        "llama": partial(language_model, "LlamaForCausalLM", **DECODER),
        "gemma2": partial(language_model, "Gemma2ForCausalLM", sliding_window=4, **DECODER),
        "mixtral": partial(language_model, "MixtralForCausalLM", num_local_experts=4, **DECODER),
        "mamba": partial(
            language_model, "MambaForCausalLM", vocab_size=WORDS, hidden_size=16, num_hidden_layers=1
        ),
        "t5": partial(
            with_labels,
            "T5ForConditionalGeneration",
            lambda: (tokens(), tokens(7)),
            vocab_size=WORDS,
            d_model=32,
            d_kv=16,
            d_ff=64,
            num_layers=1,
            num_heads=2,
            decoder_start_token_id=0,
        ),
        "whisper": partial(
            with_labels,
            "WhisperForConditionalGeneration",
            lambda: (floats(8, 32), tokens(7)),
            num_mel_bins=8,
            max_source_positions=16,
            decoder_start_token_id=1,
            **SEQ2SEQ,
            **SPECIAL_TOKENS,
        ),
        "segformer": partial(
            with_labels,
            "SegformerForSemanticSegmentation",
            lambda: (floats(3, 64, 64), integers(5, 64, 64)),
            num_labels=5,
            depths=[1, 1, 1, 1],
            hidden_sizes=[8, 16, 20, 32],
            decoder_hidden_size=16,
        ),
        "clip": clip,
    },
    "diffusers": {"unet": unet, "conditional_unet": conditional_unet, "dit": dit, "vae": vae},
}
FIXED_BATCH = {"clip"}  # Its loss calls len() on the batch.
ARCHITECTURES = {
    name: Architecture(library, build, name in FIXED_BATCH)
    for library, each in BY_LIBRARY.items()
    for name, build in each.items()
}
