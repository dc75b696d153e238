"""Kills a run with SIGKILL at random, resumes it each time, and compares its end with an unbroken run's.

Rounding depends on the number of ranks. So the kills come in legs, each on one number, and the other run
changes its ranks at the same steps, with one unbroken job for each leg.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import signal
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from pathlib import Path

from job import Job, children, fresh_folder

LEGS = [2, 1, 3, 1, 2, 3, 2]  # The ranks of each. Every change among the three numbers occurs.
CYCLE = 12  # checkpoint.every
AIMS = ["load", "load", "resume", "resume", "step", "step", "step", "save", "save", "report"]
PHASES = ["while loading", "while resuming", "between saves", "within a save"]
REPORTS = ["metrics.jsonl", "epochs.jsonl", "metrics.csv"]
TENSORS = ["model.safetensors", "optimizer.safetensors", "ema.safetensors"]


def newest_step(run: Path) -> int:
    return max((int(path.name.removeprefix("step-")) for path in run.glob("checkpoints/step-*")), default=0)


def modified(file: Path) -> int:
    return file.stat().st_mtime_ns if file.exists() else 0


class Traces:
    """What the next job leaves in a run's folder."""

    def __init__(self, run: Path) -> None:
        self.run = run
        self.log = run / "log.txt"
        self.log_start = self.log.stat().st_size if self.log.exists() else 0
        self.table_time = modified(run / "metrics.csv")

    def has_logged(self) -> bool:
        return self.log.exists() and self.log.stat().st_size > self.log_start

    def steps(self) -> list[int]:
        if not self.has_logged():
            return []
        with self.log.open("rb") as log:
            log.seek(self.log_start)
            return [int(step) for step in re.findall(rb" step (\d+)/\d+  loss", log.read())]

    def is_saving(self) -> bool:
        """Ask only after the job's first step, when it has cleared away what an earlier one left."""
        return any(self.run.glob("checkpoints/.step-*"))

    def has_reported(self) -> bool:
        return modified(self.run / "metrics.csv") != self.table_time

    def phase(self) -> str:
        """Where the job was when it died, whatever the aim."""
        if not self.steps():
            return "while resuming" if self.has_logged() else "while loading"
        return "within a save" if self.is_saving() else "between saves"


class Killer:
    """Kills jobs of one run, and counts where the kills have landed."""

    def __init__(self, run: Path, seed: int) -> None:
        self.run = run
        self.random = random.Random(seed)
        self.phases: Counter[str] = Counter()
        self.victims: Counter[str] = Counter()
        self.places_in_cycle: set[int] = set()
        self.after_reports = 0
        self.seconds: dict[str, float] = {}  # How long the latest job took to load, and then to resume.

    def kill_leg(self, ranks: int, kills: int) -> None:
        """The first job gets as far as a checkpoint, so the leg has steps and its start-up is timed."""
        aims = self.random.sample(AIMS * kills, kills - 1)
        for aim in ["checkpoint", *aims]:
            traces = Traces(self.run)
            with Job(self.run, ranks) as job:
                self.wait_for(aim, job, traces)
                # Until the ranks have met, those that are left would only sit out the launcher's grace.
                self.kill(job, ranks, may_pick_rank=bool(traces.steps()))
            self.phases[traces.phase()] += 1
            self.places_in_cycle.update(step % CYCLE for step in traces.steps()[-1:])
            self.after_reports += traces.has_reported()

    def wait_for(self, aim: str, job: Job, traces: Traces) -> None:
        saved = newest_step(self.run)
        for stage, end in [("load", traces.has_logged), ("resume", traces.steps)]:
            if aim == stage:
                time.sleep(self.random.uniform(0, self.seconds[stage]))
                return
            began = time.monotonic()
            job.wait_until(end, f"the end of its {stage}")
            self.seconds[stage] = time.monotonic() - began
        count = self.random.randint(1, 2 * CYCLE)
        events = {
            "step": lambda: len(traces.steps()) >= count,
            "save": traces.is_saving,
            "checkpoint": lambda: newest_step(self.run) > saved,
            "report": traces.has_reported,
        }
        job.wait_until(events[aim], f"a {aim}")
        time.sleep(self.random.uniform(0, 0.003))

    def kill(self, job: Job, ranks: int, may_pick_rank: bool) -> None:
        victims = ["the whole job", "the launcher", "one rank"]
        victim = self.random.choice(victims[: 1 if ranks == 1 else 3 if may_pick_rank else 2])
        pid = job.process.pid
        if victim == "the whole job":
            os.killpg(pid, signal.SIGKILL)
        else:
            os.kill(self.random.choice(children(pid)) if victim == "one rank" else pid, signal.SIGKILL)
        job.expect_end(1 if victim == "one rank" else -signal.SIGKILL)
        self.victims[victim] += 1

    def summary(self) -> str:
        return (
            f"landed: {', '.join(f'{self.phases[phase]} {phase}' for phase in PHASES)}\n"
            f"        at {len(self.places_in_cycle)} of the {CYCLE} steps from one save to the next; "
            f"{self.after_reports} after the reporter had written\n"
            f"hit:    {', '.join(f'{victim} {count} times' for victim, count in self.victims.most_common())}"
        )

    def is_varied(self) -> bool:
        kills = self.phases.total()
        return (
            all(self.phases[phase] >= kills / 20 for phase in PHASES)
            and len(self.places_in_cycle) >= min(kills / 20, CYCLE)
            and self.after_reports > 0
        )


def shares(kills: int) -> list[int]:
    """The kills of each leg: fewer where more processes have to start."""
    ends = list(accumulate((1 / ranks for ranks in LEGS), initial=0.0))
    return [after - before for before, after in pairwise(round(kills * end / ends[-1]) for end in ends)]


def train_to(step: int, run: Path, ranks: int) -> None:
    with Job(run, ranks, f"train.steps={step}") as job:
        job.expect_end(0)


def without_times(rows: Iterable[Mapping[str, object]]) -> list[dict[str, object]]:
    return [{key: value for key, value in row.items() if not key.startswith("perf/")} for row in rows]


def results(run: Path) -> dict[str, object]:
    """All that must not depend on the kills, by the name of its file."""
    checkpoint = run / f"checkpoints/step-{newest_step(run):08}"
    found: dict[str, object] = {name: (checkpoint / name).read_bytes() for name in TENSORS}
    state = json.loads((checkpoint / "state.json").read_text())
    found["state.json"] = [state[key] for key in ("step", "position", "means", "stages", "ema_updates")]
    for name in REPORTS:
        lines = (run / name).read_text().splitlines()
        found[name] = without_times(
            csv.DictReader(lines) if name.endswith(".csv") else map(json.loads, lines)
        )
    for file in [*run.glob("samples/*"), *run.glob("validation/*/*")]:
        found[str(file.relative_to(run))] = file.read_bytes()
    return found


def differences(run: Path, other: Path) -> list[str]:
    ours, theirs = results(run), results(other)
    return [name for name in ours | theirs if ours.get(name) != theirs.get(name)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/soak/run kills", description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=200)
    parser.add_argument("seed", type=int, nargs="?", default=random.randrange(10_000))
    options = parser.parse_args()
    if min(shares(options.kills)) < 1:
        parser.error(f"each of the {len(LEGS)} legs needs a kill")
    print(f"{options.kills} kills, with the seed {options.seed}", flush=True)

    folder = fresh_folder("kills")
    killed, unbroken, control = folder / "killed", folder / "unbroken", folder / "control"
    killer = Killer(killed, options.seed)
    for leg, (ranks, kills) in enumerate(zip(LEGS, shares(options.kills), strict=True)):
        killer.kill_leg(ranks, kills)
        end = newest_step(killed)
        if leg == len(LEGS) - 1:
            end += 3 * CYCLE  # Beyond any step that a killed job has reached.
            train_to(end, killed, ranks)
            shutil.copytree(unbroken, control)
            train_to(end, control, 1)
        train_to(end, unbroken, ranks)
        print(f"ranks {ranks}: {kills} kills, up to step {end}", flush=True)
    print(killer.summary())

    if names := differences(killed, unbroken):
        raise SystemExit(f"the runs in {folder} differ in {len(names)} files: {', '.join(names[:10])}")
    if unseen := {*TENSORS, *REPORTS} - {*differences(control, unbroken)}:
        raise SystemExit(
            f"a last leg on other ranks should differ, but does not in {', '.join(sorted(unseen))}"
        )
    if not killer.is_varied():
        raise SystemExit("the runs agree, but the kills were too few or too much alike to tell")
    print(f"passed: {len(results(killed))} files agree with the unbroken run's")


if __name__ == "__main__":
    main()
