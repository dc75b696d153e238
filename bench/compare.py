#!/usr/bin/env python3
"""Times whole training steps in graft and in PyTorch, side by side. Start it as `./run bench`.

Each contestant is a process that trains without end. They take turns, while the others are stopped.
"""

import argparse
import json
import math
import os
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
GRAFT = os.environ.get("GRAFT_UNDER_TEST") or str(BENCH.parent / "build/bin/graft")
FAMILIES = ["dcgan", "vqgan", "diffwave", "mae", "averaging"]
# Other people's models, in the plugin `exported`. They have only the full size, and need their libraries.
EXPORTED = ["resnet50", "efficientnet_b0", "convnext_tiny", "vit_small", "unet", "distilgpt2", "llama"]
MODELS_PYTHON = os.environ.get("GRAFT_BENCH_MODELS_PYTHON") or sys.executable
VARIANTS = ["eager", "tuned", "compile", "reduce-overhead"]  # The last is for GPUs.
STEPS_A_TURN = {"full": 1, "smoke": 50}
STEPS_A_TURN_ON_A_GPU = {"full": 20, "smoke": 100}  # Each turn ends with a wait for the device.
ROUNDS = {"full": 11, "smoke": 31}  # Enough for a shared machine's changes of pace to even out.
ONLY_TRAINING = ["eval.every=0", "sample.every=0", "checkpoint.every=0", "log.histograms=0"]
KEPT_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


class Contestant:
    """A training process, which stands still between its turns."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.line = ""
        self.cpu_clock: list[float] = []  # Its CPU time at the end of each turn.
        self.first_turn = self.take_turn()
        self.first_line = self.line

    def take_turn(self) -> float:
        """Lets it run up to its next line about a step, and returns the seconds."""
        assert self.process.stdout
        start = time.perf_counter()
        self.process.send_signal(signal.SIGCONT)
        self.line = next((line for line in self.process.stdout if line.startswith("step ")), "")
        if self.line:
            self.process.send_signal(signal.SIGSTOP)
        if not self.line or self.process.returncode is not None:
            sys.exit(f"bench: this ended early, with status {self.process.wait()}: {self.process.args!r}")
        seconds = time.perf_counter() - start
        user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        self.cpu_clock.append((int(user) + int(system)) / os.sysconf("SC_CLK_TCK"))
        return seconds

    def cpu_seconds(self, turns: int) -> float:
        """The median CPU time of the last turns, which other work on the machine disturbs less."""
        return statistics.median(end - start for start, end in pairwise(self.cpu_clock[-turns - 1 :]))

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def started(command: list[str], variables: dict[str, str] | None = None) -> Iterator[Contestant]:
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | (variables or {})
    ) as process:
        try:
            yield Contestant(process)
        finally:
            process.kill()


def endless_training(config: Path, run: Path, log_every: int, *overrides: str) -> list[str]:
    """graft's command as a contestant, whose turn has `log_every` steps."""
    options = [*overrides, *ONLY_TRAINING, "train.steps=1000000", f"log.every={log_every}"]
    return [GRAFT, "train", str(config), *options, "--run-dir", str(run)]


def graft_losses(config: Path, folder: Path, overrides: list[str]) -> dict[str, float]:
    """Those of one step on the peer's weights and batch."""
    out = folder / "probe.safetensors"
    files = ["--weights", folder / "weights.pt", "--batch", folder / "batch.pt", "--out", out]
    subprocess.check_output([GRAFT, "probe", str(config), "train.steps=1", *overrides, *map(str, files)])
    # Read by hand, since a GPU machine may have nothing but PyTorch.
    data = out.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name[5:]: struct.unpack_from("<f", data, start + entry["data_offsets"][0])[0]
        for name, entry in json.loads(data[8:start]).items()
        if name.startswith("loss.")
    }


def exported_losses(config: Path, overrides: list[str]) -> dict[str, float]:
    """Those of the first weights in evaluation mode, since no two programs share dropout's masks."""
    metrics = json.loads(subprocess.check_output([GRAFT, "eval", str(config), *overrides, "--json"]))
    return {"loss": metrics["val/loss"]}


def check_losses(ours: dict[str, float], line: str, variant: str, args: argparse.Namespace) -> None:
    tolerance = 1e-3 if args.device == "cpu" else 1e-2  # A GPU's convolutions round to TF32.
    if args.precision == "bf16":
        tolerance = 3e-2  # It has 8 bits.
    for name, theirs in json.loads(line.removeprefix("step ")).items():
        if not math.isclose(ours[name], theirs, rel_tol=tolerance, abs_tol=tolerance / 10):
            sys.exit(
                f"bench: the loss '{name}' is {ours[name]} in graft, but {theirs} in PyTorch ({variant})"
            )


def measure(family: str, case: str, args: argparse.Namespace) -> dict[str, Any]:
    every = (STEPS_A_TURN if args.device == "cpu" else STEPS_A_TURN_ON_A_GPU)[case]
    overrides = [f"train.device={args.device}", f"train.precision={args.precision}", *args.set]
    if family == "vqgan":
        overrides.append("losses.adversarial.start=1")
    if family == "averaging":
        overrides.append("model.classes=10")  # A probe's batch does not tell.

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start_graft(run: str, log_every: int, *more: str) -> Contestant:
            command = endless_training(config, folder / run, log_every, *overrides, *more)
            return stack.enter_context(started(command))

        if family in EXPORTED:
            peer = [MODELS_PYTHON, str(BENCH / "exported_peer.py"), family]
            flop = int(subprocess.check_output([*peer, "--export", str(folder)]))
            config = folder / "model.yaml"
            first = start_graft("first", 1)
            losses = exported_losses(config, overrides)
        else:
            full, smoke = BENCH / f"configs/{family}.yaml", BENCH.parent / f"configs/{family}/smoke.yaml"
            config = full if case == "full" else smoke
            first = start_graft("first", 1)
            peer = [sys.executable, str(BENCH / "peer.py"), str(folder / "first/config.yaml")]
            flop = int(subprocess.check_output([*peer, "--export", str(folder)]))
            losses = graft_losses(config, folder, overrides)
        field = {"graft": first if every == 1 else start_graft("timed", every)}
        for variant in args.variants:
            command = [*peer, "--variant", variant, "--device", args.device, "--every", str(every)]
            command += ["--precision", args.precision]
            if variant != "eager" and (case, args.device, args.precision) == ("full", "cpu", "fp32"):
                command.append("--faster-products")
            field[variant] = stack.enter_context(started(command, None if variant == "eager" else KEPT_HEAP))
            check_losses(losses, field[variant].first_line, variant, args)
            if args.scaling and variant == "tuned":
                field["tuned, 1 thread"] = stack.enter_context(
                    started(command, KEPT_HEAP | {"OMP_NUM_THREADS": "1"})
                )
                field["graft, 1 thread"] = start_graft("alone", every, "train.threads=1")

        # The first round is for warming up.
        count = 1 + (args.rounds or ROUNDS[case])
        rounds = [[each.take_turn() / every for each in field.values()] for _ in range(count)][1:]
        figures = {
            name: {
                "seconds": statistics.median(turns),
                "cpu_seconds": each.cpu_seconds(len(turns)) / every,
                "turns": turns,
                "peak_mb": each.peak_megabytes(),
                "first_step_seconds": (first if name == "graft" else each).first_turn,
            }
            for (name, each), turns in zip(field.items(), zip(*rounds, strict=True), strict=True)
        }

    ours = figures["graft"]
    fastest = min(args.variants, key=lambda variant: figures[variant]["seconds"])
    soonest = min(figures[variant]["first_step_seconds"] for variant in args.variants)
    return {
        "family": family,
        "case": case,
        "speedup": figures[fastest]["seconds"] / ours["seconds"],
        "stock_speedup": figures["eager"]["seconds"] / ours["seconds"] if "eager" in figures else None,
        "gain_over_one_thread": {
            name: figures[f"{name}, 1 thread"]["seconds"] / figures[name]["seconds"]
            for name in ("graft", "tuned")
            if args.scaling
        },
        "memory_ratio": ours["peak_mb"] / figures[fastest]["peak_mb"],
        "startup_speedup": soonest / ours["first_step_seconds"],
        "peer": fastest,
        "device": args.device,
        "precision": args.precision,
        "threads": args.threads,
        "gflop": flop / 1e9,
        "figures": figures,
    }


def describe(result: dict[str, Any]) -> str:
    lines = [
        "{family} {case}: {speedup:.2f}x the speed of {peer}, with {memory_ratio:.2f}x its memory;"
        " the first step {startup_speedup:.1f}x sooner".format(**result)
    ]
    if result["stock_speedup"]:
        lines[0] += f"; {result['stock_speedup']:.2f}x stock PyTorch"
    for name, gain in result["gain_over_one_thread"].items():
        lines[0] += f"; {name} gains {gain:.2f}x from its threads"
    for name, each in result["figures"].items():
        spread = f"{1e3 * min(each['turns']):.2f} to {1e3 * max(each['turns']):.2f}"
        lines.append(
            f"  {name:16}{1e3 * each['seconds']:9.2f} ms ({spread}),"
            f" {1e3 * each['cpu_seconds']:.1f} ms of CPU,"
            f" {result['gflop'] / each['seconds']:.0f} GFLOP/s, {each['peak_mb']:.0f} MiB"
        )
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument(
        "families",
        nargs="*",
        metavar="FAMILY",
        help=f"by default all: {', '.join(FAMILIES + EXPORTED)}",
    )
    parser.add_argument("--json", action="store_true", help="print a list of results with all figures")
    parser.add_argument("--case", choices=list(STEPS_A_TURN), help="only the full or the smoke sizes")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=VARIANTS[:3], help="of PyTorch")
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32", help="bf16 is autocast's")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--scaling", action="store_true", help="also time graft and tuned on one thread")
    parser.add_argument(
        "--rounds", type=int, help="timed turns of each; by default 11, and 31 at smoke sizes"
    )
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="an override for graft"
    )
    args = parser.parse_args()
    if unknown := set(args.families) - {*FAMILIES, *EXPORTED}:
        parser.error(f"there is no family {min(unknown)}; there are {', '.join(FAMILIES + EXPORTED)}")
    if args.case == "smoke" and set(args.families) & set(EXPORTED):
        parser.error(f"{', '.join(EXPORTED)} have no smoke size")
    if args.threads < 1 or (args.rounds is not None and args.rounds < 1):
        parser.error("--threads and --rounds must be at least 1")
    if args.scaling and "tuned" not in args.variants:
        parser.error("--scaling needs the variant tuned")
    os.environ["OMP_NUM_THREADS"] = str(args.threads)

    results = []
    for family in args.families or FAMILIES + ([] if args.case == "smoke" else EXPORTED):
        cases = ["full"] if family in EXPORTED else list(STEPS_A_TURN)
        for case in [args.case] if args.case else cases:
            results.append(measure(family, case, args))
            print(describe(results[-1]), file=sys.stderr if args.json else sys.stdout, flush=True)
    if args.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
