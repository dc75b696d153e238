"""The jobs of one case. Each leaves a file when it is done, and is then not repeated."""

import argparse
import math
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

import yaml
from compare import BENCH, GRAFT, KEPT_HEAP, MODELS_PYTHON
from safetensors import safe_open

from .cases import RESNET, SIDES, Case
from .folder import AVERAGE, Folder, read_json, snapshots, write_json
from .pool import BenchError, Pool

ONLY_TRAINING = ["data.val=null", "eval.every=0", "sample.every=0", "log.histograms=0", "checkpoint.keep=0"]
PYTHON_PATH = {"PYTHONPATH": f"{BENCH}:{BENCH.parent / 'python'}"}
LOSS_TOLERANCE = 1e-3


def fetch(case: Case, speech: Path | None) -> dict[str, str]:
    """The folders of its data, and of the pretrained weights if it needs them."""

    def fetched(name: str) -> str:
        result = subprocess.run([GRAFT, "fetch", name], stdout=subprocess.PIPE, text=True)
        if result.returncode:
            raise BenchError(f"{case.name} needs {name}, which graft could not fetch")
        return result.stdout.strip()

    data = str(speech.resolve()) if speech and case.name == "diffwave" else fetched("fashion-mnist")
    return {"data": data} | ({"resnet": fetched(f"hf://timm/{RESNET}")} if case.needs_resnet else {})


def remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


class Contest:
    def __init__(self, case: Case, args: argparse.Namespace, inputs: dict[str, str], pool: Pool) -> None:
        self.case, self.inputs, self.pool = case, inputs, pool
        self.folder = Folder(args.work / case.name)
        self.seeds = range(args.seeds)
        self.runs = [f"{side}-{seed}" for side in SIDES for seed in self.seeds]
        self.runs_ended = threading.Semaphore(0)
        self.recipe = [str(BENCH / f"configs/quality/{case.name}.yaml"), *ONLY_TRAINING]
        self.recipe += ["train.device=cpu", "train.threads=1"]
        if args.steps:  # The classifier averages four checkpoints.
            self.recipe += [f"train.steps={args.steps}", f"checkpoint.every={args.steps // 4}"]
        if case.name == "diffwave":
            self.recipe.append(f"data.train.path={inputs['data']}")
        if case.name == "finetune":
            self.recipe.append(f"model.path={self.folder.root / 'model.pt2'}")
        python = MODELS_PYTHON if case.name == "finetune" else sys.executable
        self.peer: list[str | Path] = [python, "-m", "time_to_quality.train_peer", self.folder.root]

        mark = self.folder.root / ".quality"
        if not mark.exists() and self.folder.root.exists() and any(self.folder.root.iterdir()):
            raise BenchError(f"{self.folder.root} is not this benchmark's; give another --work")
        if args.again:
            remove(self.folder.root)
        self.folder.root.mkdir(parents=True, exist_ok=True)
        mark.touch()

    def call(self, job: str, *command: str | Path, variables: dict[str, str] | None = None) -> None:
        self.pool.call(command, self.folder.root / f"{job}.log", variables)

    def prepare(self) -> None:
        if self.case.name == "finetune" and not self.folder.times("export").exists():
            self.export_resnet()
        config = self.resolve_config()
        if any(self.folder.root.glob("*-[0-9]*.json")) and read_json(self.folder.config) != config:
            raise BenchError(
                f"{self.folder.root} has runs of another recipe, --steps or --data; give another --work,"
                " or name the case with --again"
            )
        write_json(self.folder.config, config)
        if all(self.folder.times(run).exists() for run in self.runs):
            return
        for seed in self.seeds:
            self.folder.initial(seed).mkdir(exist_ok=True)
            for network in config["optim"]:
                out = self.folder.initial(seed) / f"{network}.safetensors"
                self.call(
                    "initial",
                    GRAFT,
                    "export",
                    *self.recipe,
                    f"seed={seed}",
                    "--network",
                    network,
                    "--out",
                    out,
                )
        self.check_losses(config)

    def export_resnet(self) -> None:
        start = time.time()
        options = [f"timm:{RESNET}", "--size", "64", "--out", str(self.folder.root / "model.pt2")]
        self.call("export", MODELS_PYTHON, "-m", "graft", "export", *options, variables=PYTHON_PATH)
        write_json(self.folder.times("export"), time.time() - start)

    def resolve_config(self) -> dict[str, Any]:
        """From a run that stops at its first step."""
        run = self.folder.run("resolved")
        remove(run)
        self.call("resolved", GRAFT, "train", *self.recipe, "train.max_time=0.001s", "--run-dir", run)
        config: dict[str, Any] = yaml.safe_load((run / "config.yaml").read_text())
        remove(run)
        return config | {"inputs": self.inputs}

    def check_losses(self, config: dict[str, Any]) -> None:
        """On one batch, with all terms on. It also brings the peer's modules into the page cache."""
        probe = self.folder.probe
        probe.mkdir(exist_ok=True)
        self.call("probe", *self.peer, "--probe", variables=PYTHON_PATH)
        overrides = [
            "train.steps=1",
            "average=null",
            *(f"losses.{term}.start=0" for term in config["losses"]),
        ]
        files = ["--weights", str(probe / "weights.pt"), "--batch", str(probe / "batch.pt")]
        self.call(
            "probe", GRAFT, "probe", *self.recipe, *overrides, *files, "--out", probe / "out.safetensors"
        )
        with safe_open(probe / "out.safetensors", "numpy") as out:
            ours = {term: out.get_tensor(f"loss.{term}").item() for term in config["losses"]}
        theirs = read_json(probe / "losses.json")
        remove(probe)
        for term, loss in ours.items():
            if not math.isclose(loss, theirs.get(term, math.nan), rel_tol=LOSS_TOLERANCE, abs_tol=1e-6):
                raise BenchError(
                    f"{self.case.name}: the loss '{term}' is {loss} in graft,"
                    f" but {theirs.get(term)} in PyTorch"
                )

    def train(self, side: str, seed: int) -> None:
        try:
            if not self.folder.times(f"{side}-{seed}").exists():
                self.time_run(side, seed)
        finally:
            self.runs_ended.release()

    def time_run(self, side: str, seed: int) -> None:
        name = f"{side}-{seed}"
        run = self.folder.run(name)
        remove(run)  # An interrupted run starts again, or its time would mean nothing.
        self.folder.scores(name).unlink(missing_ok=True)
        start = time.time()
        if side == "graft":
            self.call(name, GRAFT, "train", *self.recipe, f"seed={seed}", "--run-dir", run)
        else:
            self.call(name, *self.peer, "--seed", str(seed), "--out", run, variables=PYTHON_PATH | KEPT_HEAP)
        times: dict[str, Any] = {"whole": time.time() - start}
        times["snapshots"] = [each.stat().st_mtime - start for each in snapshots(run)]
        times["steps"] = [int(each.parent.name.removeprefix("step-")) for each in snapshots(run)]
        if (run / AVERAGE).exists():
            times["average"] = (run / AVERAGE).stat().st_mtime - start
        for each in run.glob("checkpoints/*/optimizer.safetensors"):
            each.unlink()
        write_json(self.folder.times(name), times)
        print(f"{self.case.name}: {name} took {times['whole']:.1f} s", file=sys.stderr)

    def score(self) -> None:
        """It must come after this case's runs in the pool, since it waits for them."""
        for _ in self.runs:
            self.runs_ended.acquire()
        if not all(self.folder.times(run).exists() for run in self.runs):
            return  # One has failed, and says so itself.
        names = [*(f"initial-{seed}" for seed in self.seeds), *self.runs]
        if waiting := [name for name in names if not self.folder.scores(name).exists()]:
            start = time.time()
            scorer = [MODELS_PYTHON, "-m", "time_to_quality.score_runs", str(self.folder.root), *waiting]
            self.call("scores", *scorer, variables=PYTHON_PATH | KEPT_HEAP)
            print(f"{self.case.name}: scoring took {time.time() - start:.0f} s", file=sys.stderr)

    def figures(self) -> dict[str, Any]:
        """For each side, a list with each seed's times and scores."""

        def of(run: str) -> dict[str, Any]:
            return {"times": read_json(self.folder.times(run)), "scores": read_json(self.folder.scores(run))}

        export = self.folder.times("export")
        return {side: [of(f"{side}-{seed}") for seed in self.seeds] for side in SIDES} | {
            "untrained": [read_json(self.folder.scores(f"initial-{seed}")) for seed in self.seeds],
            "export_seconds": read_json(export) if export.exists() else None,
        }
