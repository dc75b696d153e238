#!/usr/bin/env python3
"""Writes what torchvision makes of a small picture, for tests/data/augmentation_test.cpp.

Each case has graft's entry of `transforms` beside torchvision's own arguments.
"""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from safetensors.torch import save_file
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

OUT = Path(__file__).resolve().parent / "augmentation.safetensors"
HEIGHT, WIDTH = 18, 24
DRAWS = 6000
SHARES = torch.linspace(0.025, 0.975, 20)

Transform = Callable[..., Any]
BILINEAR = v2.InterpolationMode.BILINEAR
BICUBIC = v2.InterpolationMode.BICUBIC


def make_picture() -> Tensor:
    """Waves and noise, which do not fill the range of levels."""
    y, x = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
    waves = torch.stack([(x / 3 + y / 7).sin(), (y / 2 - x / 9).cos(), x / WIDTH + y / HEIGHT - 1])
    return (130 + 80 * waves + 30 * (2 * torch.rand(waves.shape) - 1)).to(torch.uint8)


def one_operation(policy: Any, name: str) -> Any:
    policy._AUGMENTATION_SPACE = {name: policy._AUGMENTATION_SPACE[name]}
    return policy


def in_both_directions(policy: Any, picture: Tensor) -> list[Tensor]:
    results = []
    for chance in (0.0, 1.0):
        with patch("torch.rand", return_value=torch.tensor(chance)):
            results.append(policy(picture))
    return results[:1] if torch.equal(*results) else results


def in_both_orders(picture: Tensor) -> list[Tensor]:
    steps = [v2.ColorJitter(contrast=(1.4, 1.4)), v2.ColorJitter(saturation=(1.8, 1.8))]
    return [v2.Compose(order)(picture) for order in (steps, steps[::-1])]


def pinned_cases(picture: Tensor) -> list[tuple[str, list[Tensor]]]:
    """For each entry, the pictures that it may give."""
    shape = HEIGHT, WIDTH
    plain: dict[str, Transform] = {
        "color_jitter, brightness: [1.3, 1.3]": v2.ColorJitter(brightness=(1.3, 1.3)),
        "color_jitter, hue: [-0.31, -0.31]": v2.ColorJitter(hue=(-0.31, -0.31)),
        "gaussian_blur, kernel_size: [7, 3], sigma: 1.5": v2.GaussianBlur((7, 3), 1.5),
        "rotation, degrees: [20, 20], interpolation: bilinear": v2.RandomRotation((20, 20), BILINEAR),
        "random_resized_crop, scale: 1, ratio: 1": v2.RandomResizedCrop(shape, (1, 1), (1, 1)),
    }
    if len(picture) == 3:
        plain |= {
            "gaussian_blur, sigma: 0.9": v2.GaussianBlur(7, 0.9),
            "rotation, degrees: [-50, -50], center: [5, 9], fill: [255, 0, 90]": v2.RandomRotation(
                (-50, -50), center=[5, 9], fill=[255, 0, 90]
            ),
            "affine, degrees: [10, 10], scale: 0.8, shear: [15, 15, -8, -8], interpolation: bilinear, "
            "fill: 200": v2.RandomAffine((10, 10), None, (0.8, 0.8), (15, 15, -8, -8), BILINEAR, 200),
            "random_resized_crop, scale: 1, ratio: 3, interpolation: bicubic": v2.RandomResizedCrop(
                shape, (1, 1), (3, 3), BICUBIC
            ),
        }
    cases = [(entry, [transform(picture)]) for entry, transform in plain.items()]
    if len(picture) == 3:
        cases.append(("color_jitter, contrast: [1.4, 1.4], saturation: [1.8, 1.8]", in_both_orders(picture)))
    for name in v2.RandAugment._AUGMENTATION_SPACE:
        policy = one_operation(v2.RandAugment(1, 20), name)
        entry = f"rand_augment, num_ops: 1, magnitude: 20, operations: {name}"
        cases.append((entry, in_both_directions(policy, picture)))
    policy = one_operation(v2.RandAugment(1, interpolation=BILINEAR), "Rotate")
    entry = "rand_augment, num_ops: 1, interpolation: bilinear, operations: rotate"
    return [*cases, (entry, in_both_directions(policy, picture))]


def mask_cases(mask: Tensor) -> list[tuple[str, list[Tensor]]]:
    exact = v2.InterpolationMode.NEAREST_EXACT
    sheared = v2.RandomAffine((25, 25), shear=(10, 10), interpolation=BILINEAR, fill=255)
    cropped = v2.RandomResizedCrop((HEIGHT, WIDTH), (1, 1), (1, 1), exact)
    return [
        (
            "affine, degrees: [25, 25], shear: [10, 10], interpolation: bilinear, mask_fill: 255",
            [sheared(tv_tensors.Mask(mask))],
        ),
        ("random_resized_crop, scale: 1, ratio: 1", [cropped(mask[None])[0]]),
    ]


def statistics(picture: Tensor, own_share: float) -> list[float]:
    """In levels. The test computes the same."""
    x = torch.linspace(-1, 1, WIDTH)
    y = torch.linspace(-1, 1, HEIGHT)[:, None]
    parts = [picture, picture * x, picture * y, picture[0] - picture[2], picture.diff().abs()]
    return [*(part.mean().item() for part in parts), 255 * own_share]


def random_cases(picture: Tensor) -> dict[str, Tensor]:
    """For each entry, quantiles of the statistics of the first sample of a batch of two."""
    batch = torch.stack([picture, 255 - picture]) / 255

    def on_samples(transform: Transform) -> Callable[[], list[float]]:
        return lambda: statistics(transform(picture).float(), 1)

    def on_batches(transform: Transform) -> Callable[[], list[float]]:
        def draw() -> list[float]:
            pictures, labels = transform(batch, torch.arange(2))
            return statistics(255 * pictures[0], labels[0, 0].item() if labels.dim() == 2 else 1)

        return draw

    either = v2.RandomChoice([v2.MixUp(alpha=0.8, num_classes=2), v2.CutMix(num_classes=2)], [0.7, 0.3])
    draws = {
        "random_resized_crop": on_samples(v2.RandomResizedCrop((HEIGHT, WIDTH))),
        "color_jitter, brightness: 0.4, contrast: 0.5, saturation: 1.2, hue: 0.1": on_samples(
            v2.ColorJitter(0.4, 0.5, 1.2, 0.1)
        ),
        "rotation, degrees: 40, p: 0.7": on_samples(v2.RandomApply([v2.RandomRotation(40)], 0.7)),
        "affine, degrees: [0, 20], translate: [0.3, 0.1], scale: [0.7, 1.2], shear: 20": on_samples(
            v2.RandomAffine((0, 20), (0.3, 0.1), (0.7, 1.2), 20)
        ),
        "gaussian_blur, kernel_size: 5": on_samples(v2.GaussianBlur(5)),
        "rand_augment": on_samples(v2.RandAugment()),
        "trivial_augment": on_samples(v2.TrivialAugmentWide()),
        "random_erasing": on_batches(v2.RandomErasing()),
        "random_erasing, p: 1, scale: [0.3, 0.9], value: random": on_batches(
            v2.RandomErasing(1, (0.3, 0.9), value="random")
        ),
        "mixup, alpha: 0.2": on_batches(v2.MixUp(alpha=0.2, num_classes=2)),
        "cutmix": on_batches(v2.CutMix(num_classes=2)),
        "mixup, alpha: 0.8, cutmix_alpha: 1, switch_prob: 0.3": on_batches(either),
    }
    return {
        entry: torch.tensor([draw() for _ in range(DRAWS)]).quantile(SHARES, 0).T.contiguous()
        for entry, draw in draws.items()
    }


def main() -> None:
    torch.manual_seed(0)
    picture = make_picture()
    grey = picture[1:2].clone()
    mask = torch.randint(5, (HEIGHT, WIDTH), dtype=torch.uint8)
    tensors = {"rgb": picture, "grey": grey, "mask": mask, "shares": SHARES}
    groups = {"rgb": pinned_cases(picture), "grey": pinned_cases(grey), "mask": mask_cases(mask)}
    for group, cases in groups.items():
        tensors |= {f"{group}/{entry}": torch.stack(results) for entry, results in cases}
    tensors |= {f"random/{entry}": quantiles for entry, quantiles in random_cases(picture).items()}
    save_file(tensors, OUT, {"torchvision": version("torchvision")})


if __name__ == "__main__":
    main()
