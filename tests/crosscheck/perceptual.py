"""Compares the perceptual losses' values and input gradients with the lpips package, timm and torchvision.

Build the target test_plugins first. It downloads timm/resnet50.a1_in1k from the model hub. The other
backbones are random, unless --vgg16 names torchvision's or timm's file. The cases "patterned" give the
numbers that tests/families/perceptual_e2e.cpp expects.
"""

import argparse
import copy
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import lpips
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from probe_run import probe, relative_error, report
from safetensors.torch import load_file

Loss = Callable[[Any, Any], Any]
Case = tuple[str, dict[str, str], Loss, tuple[Any, Any]]


def pattern(shape: tuple[int, ...], salt: int = 0) -> Any:
    """Numbers in [-0.5, 0.5) that a C++ test can make as well."""
    index = torch.arange(math.prod(shape)) + 1000 + salt
    return ((index * index % 65521 * 40503 % 65521).float() / 65521 - 0.5).view(shape)


def patterned(module: Any) -> Any:
    for name, tensor in module.state_dict().items():
        if "scaling_layer" in name or not tensor.is_floating_point():
            continue
        values = pattern(tensor.shape)
        if name.endswith(("bias", "running_mean")):
            tensor.copy_(values * 0.1)
        elif tensor.dim() == 1 or "layer_scale" in name or name.startswith("lin"):
            tensor.copy_(values * 0.2 + 0.5)
        else:
            tensor.copy_(values * math.sqrt(24 / tensor[0].numel()))
    return module


def shaken(module: Any) -> Any:
    """A new ConvNeXt's blocks are all but switched off, and its biases are 0."""
    for name, tensor in module.state_dict().items():
        if tensor.dim() == 1 or "layer_scale" in name:
            tensor.add_(torch.randn_like(tensor) * 0.2)
    return module


def logit_distance(network: Any) -> Loss:
    normalise = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    def logits(images: Any) -> Any:
        pixels = torch.nn.functional.interpolate((images + 1) / 2, 224, mode="bilinear", antialias=True)
        return network.to(images.dtype)(normalise(pixels))

    network.eval().requires_grad_(False)
    return lambda made, real: torch.nn.functional.mse_loss(logits(made), logits(real))


def pair(*shape: int) -> tuple[Any, Any]:
    real = torch.nn.functional.interpolate(torch.rand(*shape[:2], 9, 9) * 2 - 1, shape[2:], mode="bicubic")
    return real + 0.2 * torch.randn(shape), real


def cases(folder: Path, vgg16: str | None) -> Iterator[Case]:
    def saved(module: Any) -> str:
        torch.save(module.state_dict(), folder / "weights.pth")
        return str(folder / "weights.pth")

    metric = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    if vgg16:
        features = load_file(vgg16) if vgg16.endswith(".safetensors") else torch.load(vgg16)
        for name, tensor in metric.net.state_dict().items():
            tensor.copy_(features["features." + name.split(".", 1)[1]])
    backbone = {"features." + name.split(".", 1)[1]: value for name, value in metric.net.state_dict().items()}
    torch.save(backbone, folder / "vgg16.pth")
    linear = Path(lpips.__file__).parent / "weights/v0.1/vgg.pth"

    def distance(made: Any, real: Any) -> Any:
        return copy.deepcopy(metric).to(made.dtype)(made, real).mean()

    two_files = {"use": "lpips", "weights": str(folder / "vgg16.pth"), "linear_weights": str(linear)}
    yield "lpips, two files", two_files, distance, pair(2, 3, 256, 256)
    yield "lpips, grey", two_files, distance, pair(1, 1, 16, 16)
    yield "lpips, a whole module", {"use": "lpips", "weights": saved(metric)}, distance, pair(3, 3, 37, 50)
    fixed = pattern((1, 3, 32, 32), 1), pattern((1, 3, 32, 32), 5000)
    yield "lpips, patterned", {"use": "lpips", "weights": saved(patterned(metric))}, distance, fixed

    resnet = timm.create_model("resnet50")
    path = hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors")
    resnet.load_state_dict(load_file(path))
    term = {"use": "perceptual", "weights": path}
    yield "timm/resnet50.a1_in1k", term, logit_distance(resnet), pair(2, 3, 256, 256)
    resnet = patterned(torchvision.models.resnet50())
    yield (
        "torchvision's resnet50, patterned",
        term | {"weights": saved(resnet)},
        logit_distance(resnet),
        fixed,
    )

    term["network"] = "convnext_small"
    for name, network, images in [
        ("timm's convnext_small", shaken(timm.create_model("convnext_small")), pair(1, 3, 300, 64)),
        ("torchvision's convnext_small, patterned", patterned(torchvision.models.convnext_small()), fixed),
    ]:
        yield name, term | {"weights": saved(network)}, logit_distance(network), images


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vgg16", help="a file of VGG-16's weights")
    parser.add_argument("--kernels", default="none", help="train.kernels; any but none rounds differently")
    parser.add_argument(
        "--float64", action="store_true", help="also compare the reference with itself in float64"
    )
    options = parser.parse_args()
    torch.manual_seed(0)
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        for name, term, loss, (made, real) in cases(Path(folder), options.vgg16):
            config = {"model": {"plugin": "canvas"}, "losses": {"picture": term}}
            got = probe(config | {"train": {"kernels": options.kernels}}, {"canvas": made}, real)
            value = loss(made.requires_grad_(), real)
            (gradient,) = torch.autograd.grad(value, made)
            errors = {
                "value": relative_error(got["loss.picture"], value),
                "gradient": relative_error(got["grad.model.canvas"], gradient),
            }
            passed &= report(f"{name} ({value:.7g}, gradient's norm {gradient.norm():.7g}):", errors, 1e-4)
            if options.float64:
                (exact,) = torch.autograd.grad(loss(made.double(), real.double()), made)
                print(f"     the reference's gradient is {relative_error(gradient, exact):.1e} from float64")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
