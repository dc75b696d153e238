"""Checks the MAE and the classifier against transformers and timm. It needs both, and Pillow.

vit.py classifier MODEL PHOTOS   MODEL is a Hugging Face folder, such as google/vit-base-patch16-224's
vit.py pipeline MODEL PHOTOS     the same, through `graft eval` and a config that has only the path
vit.py mae MODEL PHOTOS          or facebook/vit-mae-base's
vit.py timm RUN                  a classifier's run on images: its export, also at twice the size
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from timm.layers import resample_abs_pos_embed
from timm.models.vision_transformer import VisionTransformer

ROOT = Path(__file__).resolve().parents[2]
CLASSIFIER = ROOT / "configs/averaging/pretrained.yaml"
TOLERANCE = 1e-4


def graft(*words: object) -> bytes:
    return subprocess.check_output([ROOT / "build/bin/graft", *map(str, words)])


def agrees(what: str, ours: Any, theirs: Any) -> bool:
    worst = float((ours - theirs).abs().max())
    print(f"{what} {list(ours.shape)}: the largest difference is {worst:.2g}")
    return worst <= TOLERANCE


def prepare(model: Path, photos: list[Path]) -> Any:
    processor = transformers.AutoImageProcessor.from_pretrained(model)
    return processor([Image.open(photo).convert("RGB") for photo in photos], return_tensors="pt").pixel_values


def logits_of(images: Any, scratch: Path, *source: object) -> Any:
    save_file({"image": images.contiguous()}, scratch / "batch.safetensors")
    graft("sample", *source, "sample.logits=true", "--input", scratch / "batch.safetensors", "--out", scratch)
    return load_file(scratch / "batch-logits.safetensors")["logits"]


def check_classifier(model: Path, photos: list[Path], scratch: Path) -> bool:
    images = prepare(model, photos)
    network = transformers.ViTForImageClassification.from_pretrained(model)
    theirs = torch.cat([network(some).logits for some in images.split(8)])
    same = agrees("logits", logits_of(images, scratch, CLASSIFIER, "--weights", model), theirs)

    folder = scratch / "photos"
    folder.mkdir()
    for number, photo in enumerate(photos):
        (folder / f"{number}{photo.suffix}").write_bytes(photo.read_bytes())
    graft("sample", CLASSIFIER, "--weights", model, "--input", folder, "--out", scratch)
    matches = 0
    for number, label in enumerate(theirs.argmax(1).tolist()):
        likeliest = (scratch / f"{number}-classes.txt").read_text().splitlines()[1]
        matches += likeliest.split("%  ")[1] == network.config.id2label[label]
    print(f"with graft's own preprocessing, the top class is the same for {matches} of {len(photos)}")
    return same and matches >= len(photos) * 31 / 32


def check_pipeline(model: Path, photos: list[Path], scratch: Path) -> bool:
    """Files each photo under the class that transformers' pipeline gives it, so a top-1 of 1 is agreement."""
    classify = transformers.pipeline("image-classification", model=str(model), top_k=1)
    for number, photo in enumerate(photos):
        folder = scratch / "photos" / classify(str(photo))[0]["label"]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}{photo.suffix}").write_bytes(photo.read_bytes())
    config = scratch / "config.yaml"
    config.write_text("model: {plugin: averaging}\ndata: {val: {source: image_folder, path: photos}}\n")
    scores = json.loads(graft("eval", config, "--weights", model, "--json"))
    matches = round(scores["val/top1"] * len(photos))
    print(f"the top class is the pipeline's for {matches} of {len(photos)}")
    return bool(matches == len(photos))


def check_mae(model: Path, photos: list[Path], scratch: Path) -> bool:
    images = prepare(model, photos)
    network = transformers.ViTMAEForPreTraining.from_pretrained(model)
    patches = (network.config.image_size // network.config.patch_size) ** 2
    noise = torch.stack([torch.randperm(patches) / patches for _ in photos])
    results = [network(x, noise=n) for x, n in zip(images.split(8), noise.split(8), strict=True)]
    loss = sum(result.loss * len(result.logits) for result in results) / len(photos)

    batch, out = scratch / "batch.safetensors", scratch / "out.safetensors"
    save_file({"image": images.contiguous(), "noise": noise}, batch)
    short_backward = 'optim.model.groups.most={match: ["[!d]*", "decoder_[!p]*"], frozen: true}'
    config = ROOT / "configs/mae/pretrained.yaml"
    graft("probe", config, short_backward, "--weights", model, "--batch", batch, "--out", out)
    ours = load_file(out)
    return all(
        [
            agrees("mask", ours["output.mask"], torch.cat([result.mask for result in results])),
            agrees("prediction", ours["output.pred"], torch.cat([result.logits for result in results])),
            agrees("loss", ours["loss.reconstruction"], loss),
        ]
    )


def check_timm(run: Path, scratch: Path) -> bool:
    state = json.loads((sorted(run.glob("checkpoints/step-*"))[-1] / "state.json").read_text())
    options = state["config"]["model"]
    channels, height, width = state["data"]["shape.image"]
    patch = (options["patch_size"][0], options["patch_size"][-1])
    grid = [height // patch[0], width // patch[1]]
    graft("export", run, "--out", scratch / "export.pt")
    weights = torch.load(scratch / "export.pt", weights_only=True)

    def compare(what: str, scale: int, *source: object) -> bool:
        size = (scale * height, scale * width)
        network = VisionTransformer(
            img_size=size,
            patch_size=patch,
            in_chans=channels,
            num_classes=len(weights["head.bias"]),
            embed_dim=options["width"],
            depth=options["depth"],
            num_heads=options["heads"],
            mlp_ratio=options["mlp_ratio"],
            global_pool="avg" if options["pooling"] == "mean" else "token",
            norm_layer=lambda count, **more: torch.nn.LayerNorm(count, options["norm_eps"], **more),
        )
        positions = resample_abs_pos_embed(weights["pos_embed"], [scale * side for side in grid], grid)
        network.load_state_dict(weights | {"pos_embed": positions}, strict=True)
        images = torch.randn(16, channels, *size)
        return agrees(what, logits_of(images, scratch, *source), network.eval()(images))

    larger = [
        f"data.train={{size: [{2 * height}, {2 * width}], channels: {channels}}}",
        f"model={{classes: {len(weights['head.bias'])}, init_grid: {grid}}}",
    ]
    return all(
        [compare("logits", 1, run), compare("at twice the size", 2, CLASSIFIER, *larger, "--weights", run)]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["classifier", "pipeline", "mae", "timm"])
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path, nargs="?", help="a folder of JPEG files")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        if arguments.check == "timm":
            return 0 if check_timm(arguments.model, Path(scratch)) else 1
        photos = sorted(arguments.photos.rglob("*.jpg")) if arguments.photos else []
        if not photos:
            parser.error("name a folder with .jpg files")
        check = {"classifier": check_classifier, "pipeline": check_pipeline, "mae": check_mae}[
            arguments.check
        ]
        return 0 if check(arguments.model, photos, Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
