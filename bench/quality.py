#!/usr/bin/env python3
"""Trains small recipes to their end in graft and in PyTorch, and compares the scores and the time to them.

Start it as `./run bench --quality`. docs/quality.md has the method.
"""

import argparse
import fcntl
import json
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

from time_to_quality.cases import CASES, SIDES
from time_to_quality.contest import Contest, fetch
from time_to_quality.plot import plot
from time_to_quality.pool import BenchError, Pool
from time_to_quality.summary import summarise
from time_to_quality.tables import tables


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench --quality", description=__doc__, allow_abbrev=False)
    parser.add_argument("--quality", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"by default all: {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the spoken digits, for diffwave")
    parser.add_argument(
        "--work", type=Path, metavar="FOLDER", help="by default a new one in runs/; a used one is resumed"
    )
    parser.add_argument("--again", action="store_true", help="discard what --work has of the named cases")
    parser.add_argument("--json", action="store_true", help="print a list of results with all figures")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="by default 3")
    parser.add_argument("--steps", type=int, metavar="N", help="for a trial: cut each recipe to so many")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(2, cores),
        metavar="N",
        help="runs at a time, a core each; by default 2",
    )
    args = parser.parse_intermixed_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}; there are {', '.join(CASES)}")
    if not 1 <= args.jobs <= cores:
        parser.error(f"--jobs must be from 1 to {cores}, the number of usable cores")
    if args.seeds < 1 or (args.steps is not None and args.steps < 4):
        parser.error("--seeds must be at least 1, and --steps at least 4")
    if args.again and not (args.cases and args.work):
        parser.error("--again needs --work, and the names of the cases to run again")
    if args.data and not args.data.is_dir():
        parser.error(f"--data {args.data} is not a folder")
    if not args.data:
        advice = "diffwave needs --data with the recordings of the Free Spoken Digit Dataset"
        if "diffwave" in args.cases:
            parser.error(advice)
        if not args.cases:
            print(f"bench: {advice}, so it is left out", file=sys.stderr)
            args.cases = [name for name in CASES if name != "diffwave"]
    args.work = (args.work or Path(time.strftime("runs/quality-%Y%m%d-%H%M%S"))).resolve()
    return args


def claim(work: Path) -> None:
    """For as long as this process lives."""
    work.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(work, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BenchError(f"another benchmark is using {work}") from None


def compete(args: argparse.Namespace) -> list[Contest]:
    """Does whatever the work folder still lacks."""
    claim(args.work)
    with Pool(args.jobs) as pool:
        cases = [case for case in CASES.values() if case.name in (args.cases or CASES)]
        contests = [Contest(case, args, fetch(case, args.data), pool) for case in cases]
        pool.finish([each.prepare for each in contests])
        # The sides alternate, so a change in the machine's pace meets both.
        runs = [
            partial(each.train, side, seed)
            for each in contests
            for seed in range(args.seeds)
            for side in SIDES
        ]
        pool.finish([*runs, *(each.score for each in contests)])
    return contests


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ["OMP_NUM_THREADS"] = "1"
    print(f"bench: the work folder is {args.work}", file=sys.stderr)
    resume = f"The finished runs are kept; to go on, give the command again with --work {args.work}"
    try:
        results = [row for each in compete(args) for row in summarise(each.case, each.figures())]
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        print(f"bench: interrupted. {resume}", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    outputs = {"json": json.dumps(results, indent=2), "md": tables(results), "svg": plot(results)}
    for ending, text in outputs.items():
        (args.work / f"quality.{ending}").write_text(text + "\n", encoding="utf-8")
    print(outputs["json" if args.json else "md"], flush=True)
    print(f"bench: the plot is {args.work / 'quality.svg'}", file=sys.stderr)


if __name__ == "__main__":
    main()
