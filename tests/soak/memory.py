"""Watches each process of a long job, and fails if its memory, open files or threads keep growing."""

import argparse
import re
import shutil
import signal
from pathlib import Path

from job import HERE, Job, children, fresh_folder

READINGS = 100
FEWEST_STEPS = 2000
BATCH = 2
# The growth that is allowed from the second tenth of a run to the last. Over 100,000 steps, 1 MiB is 13 bytes
# a step, and the smallest block that malloc gives takes 32.
LIMITS = {"KiB": 1024, "files": 0, "threads": 0}
Usage = dict[str, int]


def usage(pid: int) -> Usage:
    """Anonymous memory leaves out the libraries' pages, which the kernel brings and drops as it likes."""
    process = Path(f"/proc/{pid}")
    sizes = re.findall(
        r"^(?:Anonymous|Swap): +(\d+) kB", (process / "smaps_rollup").read_text(), re.MULTILINE
    )
    return {
        "KiB": sum(map(int, sizes)),
        "files": len(list((process / "fd").iterdir())),
        "threads": len(list((process / "task").iterdir())),
    }


def processes(job: Job, ranks: int) -> dict[str, int]:
    first = job.process.pid
    pids = children(first) if ranks > 1 else [first]  # In the order in which they were started.
    named = {f"rank {rank}": pid for rank, pid in enumerate(pids)}
    if len(pids) != ranks or len(reporters := children(pids[0])) != 1:
        raise SystemExit(f"the job in {job.run} has lost a rank or its reporter")
    return named | {"reporter": reporters[0]} | ({"launcher": first} if ranks > 1 else {})


def watch(run: Path, steps: int, ranks: int, *overrides: str) -> dict[str, list[Usage]]:
    """Reads each process's usage at each save. The job would go on, so that no reading meets its end."""
    every = steps // READINGS
    intervals = [
        f"{key}={every}" for key in ("checkpoint.every", "eval.every", "sample.every", "log.histograms")
    ]
    settings = [
        f"train.steps={2 * steps}",
        f"train.batch_size={BATCH}",
        "log.every=10",
        *intervals,
        *overrides,
    ]
    readings: dict[str, list[Usage]] = {}
    with Job(run, ranks, *settings, "checkpoint.keep=10") as job:
        for step in range(every, steps + 1, every):
            job.wait_until((run / f"checkpoints/step-{step:08}").exists, f"step {step}", pause=0.01)
            for name, pid in processes(job, ranks).items():
                readings.setdefault(name, []).append(usage(pid))
        job.process.terminate()
        job.expect_end(128 + signal.SIGTERM)
    return readings


def leaks(readings: dict[str, list[Usage]]) -> list[str]:
    """Prints each process's levels, and returns what has grown too much. A leak raises the least reading,
    where a save under way raises only some."""
    found = []
    tenth = READINGS // 10
    for name, series in readings.items():
        levels = []
        for unit, limit in LIMITS.items():
            values = [reading[unit] for reading in series]
            early, late = min(values[tenth : 2 * tenth]), min(values[-tenth:])
            levels.append(f"{early:,} -> {late:,} {unit}")
            if late - early > limit:
                found.append(f"{name} by {late - early:,} {unit}")
        print(f"  {name}: {', '.join(levels)}", flush=True)
    return found


def check_that_growth_is_found(folder: Path) -> None:
    """A job that caches its pictures grows throughout its first epoch."""
    for index in range(BATCH * FEWEST_STEPS):
        picture = folder / f"pictures/{index % 10}/{index}.png"
        picture.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(HERE.parent / "inputs/images/rgb.png", picture)
    data = ["data.train.source=image_folder", f"data.train.path={folder}/pictures", "data.train.cache=true"]
    print("a job that caches ever more pictures, and must be found to grow", flush=True)
    if not any("KiB" in leak for leak in leaks(watch(folder / "control", FEWEST_STEPS, 1, *data))):
        raise SystemExit("its growth was not found")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/soak/run memory", description=__doc__)
    parser.add_argument("steps", type=int, nargs="?")
    parser.add_argument("ranks", type=int, nargs="?", default=1, choices=[1, 2])
    options = parser.parse_args()
    if options.steps is not None and options.steps < FEWEST_STEPS:
        parser.error(f"it takes at least {FEWEST_STEPS} steps")
    folder = fresh_folder("memory")
    check_that_growth_is_found(folder)
    for steps, ranks in [(options.steps, options.ranks)] if options.steps else [(100_000, 1), (10_000, 2)]:
        print(f"{steps:,} steps, ranks {ranks}", flush=True)
        if found := leaks(watch(folder / f"ranks-{ranks}", steps, ranks)):
            raise SystemExit(f"grown: {', '.join(found)}")
    print("passed: nothing has grown beyond its limit")


if __name__ == "__main__":
    main()
