#!/usr/bin/env python3
"""Runs the manual's commands as they are written, each page in a scratch folder, and checks its links.

Every command in a block of sh or python must succeed, unless plan.py says why it cannot be run. One that
plan.py does not know is a failure. A block that follows "Save this as `NAME`:" becomes that file.

The data is small and generated, and `graft fetch` gets it from a server on loopback. Only pretrained models
are real: about 1.3 GB come from the model hub, into its usual cache. A `graft train` or `sweep` that gives no
train.steps gets those of these overrides whose keys it lacks:

  {}

Use the Python of tests/crosscheck/environment.yml, with cmake, make, pkg-config and a C++20 compiler on PATH.
"""

import argparse
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import plan
from links import broken_links
from pages import ROOT, all_pages, blocks_of
from scratch import Failure, Scratch
from stand_ins import serve_downloads, write_readers_files
from tutorials import RESULTS

SHORTER = "train.steps=4 train.batch_size=2 checkpoint.every=1 sample.count=2"


def faults_of(page: Path) -> Iterator[str]:
    """What shows without running anything."""
    yield from broken_links(page)
    for block in blocks_of(page):
        if block.language not in {"sh", "python", *plan.SHOWN_ONLY}:
            yield f"{block.place}: a block must be of sh, python, {', '.join(sorted(plan.SHOWN_ONLY))}"
        for command in block.commands:
            if not plan.is_run(block, command) and not plan.reason_against(command):
                yield f"{block.place}: add this command to RUN or NOT_RUN of tests/docs/plan.py: {command}"


def faults_of_plan(pages: Mapping[str, Path]) -> Iterator[str]:
    commands = [each for page in pages.values() for block in blocks_of(page) for each in block.commands]
    for pattern in (*plan.RUN, *plan.NOT_RUN):
        if not any(re.match(pattern, command) for command in commands):
            yield f"tests/docs/plan.py: no command fits {pattern}"
    for name in plan.SCENES.keys() - pages.keys():
        yield f"tests/docs/plan.py: there is no page {name}"


def show_commands(page: Path, also_those_run: bool) -> int:
    """Prints those that are not run, and returns the number of the others."""
    count = 0
    for block in blocks_of(page):
        for command in block.commands:
            is_run, first_line = plan.is_run(block, command), command.partition("\n")[0]
            count += is_run
            if reason := plan.reason_against(command):
                print(f"skip {block.place}: {first_line.partition('  #')[0].strip()}  ({reason})")
            elif is_run and also_those_run:
                print(f"run  {block.place}: {first_line}")
    return count


def follow(page: Path, scratch: Scratch) -> None:
    scene = plan.SCENES.get(page.stem, plan.Scene())
    place = f"the scene of {page.stem} in tests/docs/plan.py"
    try:
        with ExitStack() as jobs:
            scratch.run(scene.before)
            for block in blocks_of(page):
                place = block.place
                commands = [command for command in block.commands if plan.is_run(block, command)]
                if block.file:
                    (scratch.root / block.file).write_text(block.text)
                elif block.language == "python":
                    scratch.run([shlex.join(["python", "-c", f"{scene.variables}\n{c}"]) for c in commands])
                elif scene.job and len(commands) == 1 and re.match(scene.job, commands[0]):
                    jobs.enter_context(scratch.job(commands[0]))
                elif commands:
                    scratch.run(commands)
    except Failure as failure:
        output = scratch.log.read_text(errors="replace").splitlines()[-30:]
        raise Failure("\n    ".join([f"{place}: {failure}", *output])) from None


def run_pages(pages: list[Path], args: argparse.Namespace) -> Iterator[str]:
    """Gives the failures."""
    with ExitStack() as stack:
        top = (args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        top.mkdir(parents=True, exist_ok=True)
        variables = {"SHORTER": ""}
        if not args.full:
            variables = {"SHORTER": SHORTER, **stack.enter_context(serve_downloads(top / "downloads"))}
        for page in pages:
            if not (count := show_commands(page, also_those_run=False)):
                continue
            start, scratch = time.monotonic(), Scratch(top / page.stem, args.graft.resolve(), variables)
            if args.full:
                scratch.share_real_data()
            else:
                write_readers_files(scratch.root)
            try:
                follow(page, scratch)
                if args.full:
                    RESULTS[page.stem](blocks_of(page), scratch)
                print(f"ok   {page.name}: {count} run, in {time.monotonic() - start:.0f} s", flush=True)
            except Failure as failure:
                yield f"{page.name}: {failure}"
            if not args.keep:
                shutil.rmtree(top / page.stem)


def parse_arguments(pages: Mapping[str, Path]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__.format(SHORTER), formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("pages", nargs="*", metavar="PAGE", help="such as README, runs or docs/runs.md; by default all")
    add("--graft", type=Path, default=ROOT / "build", metavar="FOLDER", help="an installation, or a build")
    add("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave results and logs")
    add("--list", action="store_true", help="only list the commands, and check the plan and the links")
    add(
        "--full",
        action="store_true",
        help="run three tutorials at full length on the real data, and score them",
    )
    args = parser.parse_args()
    choices = RESULTS if args.full else pages
    args.pages = list(dict.fromkeys(Path(name).stem for name in args.pages or choices))
    if unknown := [name for name in args.pages if name not in choices]:
        parser.error(f"{unknown[0]} is none of these pages: {', '.join(choices)}")
    if not args.list and not (args.graft / "bin/graft").is_file():
        parser.error(
            f"there is no {args.graft}/bin/graft. Run `./run build`, or name an installation by --graft"
        )
    if args.keep and args.keep.exists():
        parser.error(f"{args.keep} exists; --keep takes a new folder")
    return args


def main() -> int:
    pages = all_pages()
    args = parse_arguments(pages)
    chosen = [pages[name] for name in args.pages]

    def faults() -> Iterator[str]:
        yield from faults_of_plan(pages)
        for page in chosen:
            yield from faults_of(page)
            if args.list:
                show_commands(page, also_those_run=True)
        if not args.list:
            yield from run_pages(chosen, args)

    count = 0
    for fault in faults():
        print("FAIL", fault, flush=True)
        count += 1
    print(f"Failures: {count}")
    return min(count, 1)


if __name__ == "__main__":
    sys.exit(main())
