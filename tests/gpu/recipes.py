"""Takes each full-size recipe through two steps, a resume, a validation and a sample.

tests/gpu/recipes runs it on the simulated device, among stand-ins for the data and the pretrained weights.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml
from safetensors import safe_open

ROOT = Path(__file__).resolve().parents[2]
CONFIGS, BUILD = ROOT / "configs", ROOT / "build"
RUNS = BUILD / "recipes/runs"

# Every other config counts as full size, so that a new one cannot be overlooked.
SMALL = ["*/smoke", "*/fashion-mnist*", "*/photos", "*/fsdd-*", "averaging/spoken-digits", "vqgan/cifar10"]
NOT_FOR_TRAINING = ["*/pretrained"]
# Recipes that ask for `init`, each with the recipe whose run it is to name.
STARTS_FROM = {"averaging/vit-base-finetune": "mae/vit-base"}
# The simulated device's memory is main memory too. With fewer GiB free than its entry says, a recipe gets
# that override.
LARGE = {
    "mae/vit-huge": (24, "optim.model.groups.spared={match: ['blocks.1?.*', 'blocks.2?.*'], frozen: true}")
}
CLIP_LENGTH = 2048


class Failure(Exception):
    pass


def fits(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def full_size_recipes() -> list[str]:
    names = sorted(str(file.relative_to(CONFIGS).with_suffix("")) for file in CONFIGS.rglob("*.yaml"))
    return [name for name in names if not fits(name, SMALL + NOT_FOR_TRAINING)]


def available_gib() -> float:
    return int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) / 2**20


def take_step(name: str, run: Path, overrides: list[str]) -> None:
    """A job that is out of time stops after one step, so the recipe keeps its length and its schedule."""
    train = [str(BUILD / "bin/graft"), "train", str(CONFIGS / f"{name}.yaml"), "--run-dir", str(run)]
    one_step = ["--resume", "auto", "train.device=cuda", "train.max_time=0.001s", "log.every=1"]
    simulator = [f"LD_PRELOAD={BUILD}/tests/gpu/simulated_cuda.so", f"SIMULATED_CUDA_COUNTS={run}/counts.txt"]
    # If memory runs out, the kernel is to end this job and nothing else.
    command = ["choom", "-n", "1000", "--", "env", *simulator, *train, *one_step, *overrides]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(f"graft ended with {done.returncode}:\n{done.stderr}")


def first_overrides(name: str, folder: Path, batch: int) -> list[str]:
    overrides = [f"train.batch_size={batch}", "eval.every=0", "sample.every=0"]
    if name in STARTS_FROM:
        take_step(STARTS_FROM[name], folder / "init", overrides)
        overrides.append(f"init={folder / 'init'}")
    if name in LARGE and available_gib() < LARGE[name][0]:
        print(f"less than {LARGE[name][0]} GiB are free, so {name} gets {LARGE[name][1]}")
        overrides.append(LARGE[name][1])
    return overrides


def second_overrides(config: dict[str, Any], batch: int) -> list[str]:
    overrides = ["eval.every=2", f"data.val.limit={batch}", "sample.every=2", f"sample.count={batch}"]
    overrides += [f"losses.{term}.start=2" for term, keys in config["losses"].items() if keys.get("start")]
    if not config["data"].get("val"):
        overrides += [f"data.val.path={config['data']['train']['path']}", "data.allow_overlap=true"]
    if config["model"]["plugin"] == "diffwave":
        overrides += ["sample.sampler=fast", f"sample.length={CLIP_LENGTH}", f"data.val.length={CLIP_LENGTH}"]
    return overrides


def read_config(run: Path) -> dict[str, Any]:
    return dict(yaml.safe_load((run / "config.yaml").read_text()))


def read_metrics(run: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def faults(run: Path) -> Iterator[str]:
    """What a run's files show to be amiss."""
    config, lines = read_config(run), read_metrics(run)
    record = json.loads((run / "run.json").read_text())
    if not record["device"].startswith("cuda"):
        yield f"it ran on {record['device']}"
    if [line["step"] for line in lines] != [1, 2] or [entry["step"] for entry in record["resumes"]] != [1]:
        yield "it did not log two steps, with a resume between them"
        return

    for line in lines:
        for key, value in line.items():
            if not isinstance(value, int | float) or not math.isfinite(value) or key.startswith("skipped/"):
                yield f"{key} is {value} at step {line['step']}"
    terms = [f"loss/{term}" for term, keys in config["losses"].items() if keys["weight"] != 0]
    yield from (f"step 2 has no {key}" for key in [*terms, "val/loss"] if key not in lines[1])
    yield from (f"{net} has no gradient" for net in config["optim"] if not lines[1].get(f"grad_norm/{net}"))
    if not any(file.stat().st_size for file in run.glob("samples/*-step-00000002*")):
        yield "there is no sample"

    first, second = (run / f"checkpoints/step-{step:08}" for step in (1, 2))
    files = [json.loads((checkpoint / "state.json").read_text())["files"] for checkpoint in (first, second)]
    if files[0]["model.safetensors"] == files[1]["model.safetensors"]:
        yield "step 2 left the model as it was"
    with safe_open(second / "optimizer.safetensors", "numpy") as state:
        names = state.keys()
        counts = {state.get_tensor(name).item() for name in names if name.endswith(".step")}
    if counts != {2}:
        yield f"the optimizers have counted {sorted(counts)} steps"


def check(name: str, batch: int, overrides: list[str]) -> str:
    """Returns a line about the run. Only that of a failure stays on the disk."""
    folder = RUNS / name
    run = folder / "run"
    shutil.rmtree(folder, ignore_errors=True)
    take_step(name, run, first_overrides(name, folder, batch) + overrides)
    take_step(name, run, second_overrides(read_config(run), batch) + overrides)
    if found := list(faults(run)):
        raise Failure("; ".join(found))
    last = read_metrics(run)[-1]
    shutil.rmtree(folder)
    return f"val/loss {last['val/loss']:<8.4g} {last['perf/gpu_memory_mb'] / 1024:4.1f} GiB on the device"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/gpu/recipes", description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of recipes, such as 'vqgan/*'")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a further override")
    options = parser.parse_args()
    recipes = full_size_recipes()
    for pattern in options.patterns:
        if not any(fnmatch(name, pattern) for name in recipes):
            parser.error(f"'{pattern}' fits none of {', '.join(recipes)}")

    passed = failed = 0
    for name in (name for name in recipes if fits(name, options.patterns)):
        began = time.monotonic()
        try:
            outcome = f"passed  {check(name, options.batch, options.set)}"
            passed += 1
        except Failure as failure:
            outcome = f"FAILED  in {os.path.relpath(RUNS / name)}: {failure}"
            failed += 1
        print(f"{name:32} {time.monotonic() - began:4.0f} s  {outcome}", flush=True)
    print(f"{passed} passed, {failed} failed")
    raise SystemExit(1 if failed else 0)


if __name__ == "__main__":
    main()
