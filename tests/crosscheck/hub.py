"""Checks graft's side of the model hub against transformers and huggingface_hub.

hub.py export        trains tiny classifiers and MAEs, and loads their exported folders in transformers
hub.py cache MODEL   each program fetches OWNER/NAME, and the other must find it offline
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
CLASSES = ["Äpfel", 'pears "ripe"', "plums"]
SAME_TENSORS = 1e-4
OWN_RESIZING = 3e-3  # The two programs' pixels may differ by a grey level.

SIZES = "patch_size: 8, width: 32, depth: 2, heads: 2, mlp_ratio: 2.7, norm_eps: 0.001"
CLASSIFIERS = {
    "centre crop": ["data.train={resize: 40, filter: bicubic, mean: [0.4, 0.5, 0.6], std: [0.2, 0.3, 0.4]}"],
    "random crop": ["data.train={crop: random, pad: 4}"],
    "stretched": ["data.train={size: [24, 32], crop: none}", "model.patch_size=[4,8]"],
    "stretched and cropped": ["data.train={crop: none, resize: 40}"],
    "not resized": ["data.train.resize=0"],
    "mean pooling": ["model.pooling=mean"],
    "grey": ["data.train.channels=1"],
    "multi-label": [
        "data.train={source: tensors, path: tagged.safetensors, multi_label: true}",
        f"model.class_names={json.dumps(sorted(CLASSES))}",
    ],
}


def graft(*words: object, **variables: str) -> str:
    command = [str(word) for word in (ROOT / "build/bin/graft", *words)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return done.stdout


def agrees(what: str, ours: Any, theirs: Any, tolerance: float = SAME_TENSORS) -> bool:
    worst = float((ours - theirs).abs().max() / theirs.abs().max())
    print(f"  {what}: the largest difference is {worst:.2g} of the largest value")
    return worst <= tolerance


def write_photos() -> list[Path]:
    """Blotches, in proportions for which both programs round a resized side alike."""
    photos = [Path("photos", CLASSES[number % 3], f"{number}.png") for number in range(12)]
    for number, photo in enumerate(photos):
        photo.parent.mkdir(parents=True, exist_ok=True)
        blotches = Image.fromarray(torch.randint(256, (4, 6, 3), dtype=torch.uint8).numpy())
        blotches.resize((96, 64) if number % 2 else (48, 72), Image.Resampling.BICUBIC).save(photo)
    pixels = torch.randint(256, (12, 3, 32, 32), dtype=torch.uint8)
    save_file({"image": pixels, "label": torch.randint(2, (12, 3)).float()}, "tagged.safetensors")
    return sorted(photos)


def train_and_export(name: str, model: str, overrides: list[str]) -> Path:
    Path("config.yaml").write_text(
        f"model: {{{model}, {SIZES}}}\n"
        "data: {train: {source: image_folder, path: photos, size: 32}}\n"
        "optim: {model: {lr: 1e-3}}\ntrain: {steps: 10, batch_size: 6, threads: 1}\n"
    )
    graft("train", "config.yaml", "--run-dir", name, *overrides)
    graft("export", name, "--out", f"{name}/hub/")
    return Path(name, "hub")


def load(kind: Any, folder: Path, photos: list[Path]) -> tuple[Any, Any]:
    """The network, and the photos as the folder's image processor prepares them."""
    network, report = kind.from_pretrained(folder, output_loading_info=True)
    print(f"{folder.parent}: {type(network).__name__}")
    if any(report.values()):
        sys.exit(str(report))
    mode = "L" if network.config.num_channels == 1 else "RGB"
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    images = processor([Image.open(photo).convert(mode) for photo in photos], return_tensors="pt")
    return network, images.pixel_values.contiguous()


def check_classifier(name: str, overrides: list[str], photos: list[Path]) -> bool:
    folder = train_and_export(name, "plugin: averaging", overrides)
    network, images = load(transformers.AutoModelForImageClassification, folder, photos)
    theirs = network(images).logits
    save_file({"image": images}, "batch.safetensors")
    graft("sample", name, "sample.logits=true", "--input", "batch.safetensors", "--out", "out")
    ours = load_file("out/batch-logits.safetensors")["logits"]

    graft("predict", name, "--input", "photos", "--out", f"{name}/table.jsonl")
    rows = [json.loads(line) for line in Path(f"{name}/table.jsonl").read_text().splitlines()]
    by_file = {Path(row["path"]).name: list(row["probabilities"].values()) for row in rows}
    predicted = torch.tensor([by_file[photo.name] for photo in photos])
    several = network.config.problem_type == "multi_label_classification"
    activation = torch.nn.Sigmoid() if several else torch.nn.Softmax(1)
    shifted = activation(network(images.roll(1, 3)).logits)
    return all(
        [
            agrees("logits for the same tensors", ours, theirs),
            agrees("probabilities for the files", predicted, activation(theirs), OWN_RESIZING),
            not agrees("the control, shifted by a pixel", predicted, shifted, OWN_RESIZING),
            several == (name == "multi-label"),
            list(network.config.id2label.values()) == sorted(CLASSES),
        ]
    )


def check_mae(target: str, photos: list[Path]) -> bool:
    model = "plugin: mae, decoder_width: 16, decoder_depth: 1, decoder_heads: 4, decoder_mlp_ratio: 3"
    folder = train_and_export(target, model, [f"model.target={target}", "model.mask_ratio=0.6"])
    network, images = load(transformers.ViTMAEForPreTraining, folder, photos)
    noise = torch.stack([torch.randperm(16) / 16 for _ in photos])
    theirs = network(images, noise=noise)
    save_file({"image": images, "noise": noise}, "batch.safetensors")
    graft(
        "probe", target, "--weights", target, "--batch", "batch.safetensors", "--out", "out/probe.safetensors"
    )
    ours = load_file("out/probe.safetensors")

    graft("predict", target, "--input", "photos", "--out", f"{target}/features.safetensors")
    encoder = transformers.AutoModel.from_pretrained(folder, mask_ratio=0.0)
    features = encoder(images).last_hidden_state[:, 1:].mean(1)
    return all(
        [
            agrees("prediction", ours["output.pred"], theirs.logits),
            agrees("loss", ours["loss.reconstruction"], theirs.loss),
            agrees(
                "features", load_file(f"{target}/features.safetensors")["features"], features, OWN_RESIZING
            ),
        ]
    )


def check_export() -> bool:
    photos = write_photos()
    results = [check_classifier(name, overrides, photos) for name, overrides in CLASSIFIERS.items()]
    return all(results + [check_mae(target, photos) for target in ("patch_norm", "plain")])


def check_cache(model: str) -> bool:
    ours = Path(graft("fetch", f"hf://{model}", HF_HUB_CACHE="ours").strip())
    found = [
        huggingface_hub.try_to_load_from_cache(model, file.name, cache_dir=Path("ours").resolve())
        == str(file)
        for file in ours.iterdir()
    ]
    warnings = huggingface_hub.scan_cache_dir("ours").warnings
    print(f"huggingface_hub finds {sum(found)} of graft's {len(found)} files; {len(warnings)} warnings")

    names = [file.name for file in ours.iterdir()]
    theirs = Path(str(huggingface_hub.snapshot_download(model, cache_dir="theirs", allow_patterns=names)))
    offline = Path(graft("fetch", f"hf://{model}", HF_HUB_CACHE="theirs", HF_HUB_OFFLINE="1").strip())
    same_links = all((theirs / name).readlink() == (ours / name).readlink() for name in names)
    print(f"graft finds {offline}; the links are the same: {same_links}")
    return all(found) and not warnings and offline.samefile(theirs) and same_links


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("check", choices=["export", "cache"])
    parser.add_argument("model", nargs="?", default="timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch), torch.no_grad():
        return 0 if (check_export() if arguments.check == "export" else check_cache(arguments.model)) else 1


if __name__ == "__main__":
    sys.exit(main())
