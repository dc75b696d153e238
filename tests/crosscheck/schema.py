"""Checks `graft schema` with a real validator: each recipe passes, and fails with any one key misspelt.

    python tests/crosscheck/schema.py [CONFIG ...]

It needs the packages jsonschema and pyyaml.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import yaml

ROOT = Path(__file__).resolve().parents[2]
# The user names the entries of these sections.
FREE_NAMES = {"losses", "metrics", "groups", "rename", "fields"}

ACCEPTED = """
extends: [a.yaml, b.yaml]
{model: {plugin: null}, data: {val: null}, losses: {adversarial: null}, train: {precision: null}}
{model: {plugin: mae@1.0, depth: 2}, init: {model: weights.safetensors}}
train: {steps: 2.5 epochs, max_time: '11:30:00', batch_size: 1_000, graph: off, recompute: 'yes'}
checkpoint: {every: 30 minutes, keep_steps: 2 epochs}
optim: {model: {lr: 1e-4, betas: {'1': 0.99}, schedule: {use: multi_step, milestones: [10, 3 epochs]}}}
data: {train: {source: synthetic, size: 32}, val: {size: [32, 48]}}
data: {train: {source: manifest, path: a.csv, fields: {image: {column: file, type: image}}, size: 8}}
data: {train: {source: manifest, fields: {audio: {type: audio}}, mel: {hop: 64}}, val: {split: val}}
data: {train: {transforms: [rand_augment, {use: mixup, alpha: 0.2}]}}
log: {reporters: csv}
log: {reporters: [csv, {use: mlflow, experiment: gans}]}
log: {reporters: {'0': {file: table.csv}}}
changes: [{step: 5, set: {optim.model.lr: 0.1}}]
"""
REFUSED = """
model: {plugin: dcgan, depth: 2}
model: {plugin: dcgann}
{model: {plugin: dcgan}, optim: {model: {lr: 0.1}}}
{model: {plugin: dcgan}, sample: {sampler: fast}}
optim: {model: {use: sgd, betas: [0.9, 0.99]}}
optim: {model: {lr: -1}}
optim: {model: {lr: fast}}
optim: {model: {betas: [0.9, 1]}}
train: {precision: fp8}
train: {steps: 3 hours}
train: {batch_size: 1.5}
train: {recompute: maybe}
data: {train: {source: manifest, fields: {image: {colum: file}}}}
data: {train: {source: manifest, fields: {image: {type: picture}}}}
log: {reporters: [cvs]}
log: {reporters: [{use: csv, experiment: gans}]}
changes: [{step: 5}]
"""


def misspellings(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each key's name, and a copy of the value in which only that key is misspelt."""
    if isinstance(value, list):
        for index, entry in enumerate(value):
            for key, changed in misspellings(entry, (*path, str(index))):
                yield key, [*value[:index], changed, *value[index + 1 :]]
    elif isinstance(value, dict) and path[-1:] != ("set",):
        for name, entry in value.items():
            if not path or path[-1] not in FREE_NAMES:
                yield ".".join((*path, name)), {f"{k}x" if k == name else k: v for k, v in value.items()}
            for key, changed in misspellings(entry, (*path, name)):
                yield key, {**value, name: changed}


def main() -> None:
    schema = json.loads(subprocess.check_output([ROOT / "build/bin/graft", "schema"]))
    jsonschema.Draft7Validator.check_schema(schema)
    validator = jsonschema.Draft7Validator(schema)
    files = [Path(name) for name in sys.argv[1:]] or sorted((ROOT / "configs").rglob("*.yaml"))
    configs = {str(file): yaml.safe_load(file.read_text()) for file in files}

    faults = []
    for name, config in (
        configs | {line: yaml.safe_load(line) for line in ACCEPTED.strip().splitlines()}
    ).items():
        faults += [
            f"{name}: {error.json_path}: {error.message[:200]}" for error in validator.iter_errors(config)
        ]
    faults += [
        f"accepted: {line}"
        for line in REFUSED.strip().splitlines()
        if validator.is_valid(yaml.safe_load(line))
    ]
    count = 0
    for name, config in configs.items():
        names_model = "plugin" in config.get("model", {})
        for key, misspelt in misspellings(config):
            # Only the model says which networks there are.
            if names_model or key.rpartition(".")[0] not in {"optim", "init"}:
                count += 1
                if validator.is_valid(misspelt):
                    faults.append(f"{name}: accepted with {key} misspelt")
    print(*faults, f"{len(configs)} configs, {count} misspellings, {len(faults)} faults", sep="\n")
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
