"""graft.train: runs the command of that name."""

import os
import re
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from . import installation
from .arguments import (
    AnyPath,
    Overrides,
    PluginPath,
    Resume,
    optional_word,
    override_words,
    plugin_words,
    resume_word,
    word,
)
from .errors import CrashError, Error, InputError, StoppedError, how_it_ended
from .runs import Run

_TETHER = Path(__file__).resolve().with_name("tether.py")
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
_RUN_LINE = re.compile(r"run {6}(.+)")
_PROBLEM_LINE = re.compile(r"(\[rank \d+\] )?(error|warning): (.*)")


class _Output:
    """Shows the command's lines on `sys.stdout` and `sys.stderr`, which are what a notebook displays."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self.run_dir = ""
        self.errors: list[str] = []
        self.latest: deque[str] = deque(maxlen=5)

    def follow(self, lines: Iterable[bytes]) -> None:
        for raw in lines:
            line = raw.decode(errors="backslashreplace").rstrip("\n")
            self.latest.append(line)
            if not self.run_dir and (run := _RUN_LINE.fullmatch(line)):
                self.run_dir = run[1]
            problem = _PROBLEM_LINE.fullmatch(line)
            if problem and problem[2] == "error":
                self.errors.append((problem[1] or "") + problem[3])
            elif problem or not self._quiet:
                print(line, file=sys.stderr if problem else sys.stdout, flush=True)

    def failure(self, status: int) -> Error:
        message = "\n".join(self.errors)
        if status - 128 in _STOP_SIGNALS:
            return StoppedError(
                f"the run {self.run_dir} was stopped and saved; resume='auto' goes on with it"
            )
        if status in (1, 2) and message:
            return InputError(message) if status == 2 else Error(message)
        ending = f"graft train {how_it_ended(status)}"
        if -status in _STOP_SIGNALS:
            return StoppedError(ending)
        return CrashError("\n".join([f"{ending}. Its last lines:", *self.latest]) if self.latest else ending)


def train(
    config: AnyPath,
    overrides: Overrides = None,
    *,
    run_dir: AnyPath | None = None,
    resume: Resume = None,
    archive: bool = False,
    nproc: int | Literal["auto"] | None = None,
    plugin_path: PluginPath = None,
    quiet: bool = False,
) -> Run:
    """Runs `graft train`, shows its output, and returns the run once it has finished or its time is up.

    Ctrl-C saves the run and stops it, and the KeyboardInterrupt then goes on. A second Ctrl-C does not wait
    for the save. The run also saves and stops if this process dies.

    Args:
        config: A config file, or a run or checkpoint for the config in it.
        overrides: Such as `{"train.steps": 100}`, `{"train": {"steps": 100}}` or `["train.steps=100"]`.
        run_dir: By default runs/<config name>-<time>.
        resume: "auto", "latest", "best", a step, or a checkpoint or run.
        archive: If the folder holds a run, rename it aside and start afresh.
        nproc: Ranks to start on this machine, or "auto" for one on each GPU.
        plugin_path: Folders or files to look for plugins in first.
        quiet: Show only warnings.

    Raises:
        InputError: The config or the data is at fault.
        StoppedError: `graft stop` or a signal from elsewhere has stopped the run.
        Error: Any other failure.
    """
    options = [
        (b"--run-dir=", optional_word(run_dir, "run_dir")),
        (b"--resume=", resume_word(resume)),
        (b"--nproc=", None if nproc is None else word(str(nproc), "nproc")),
        *((b"--plugin-path=", place) for place in plugin_words(plugin_path)),
    ]
    command: list[str | bytes | Path] = [sys.executable, "-I", "-S", _TETHER, str(os.getpid())]
    command += [installation.find().program, "train", *(["--archive"] if archive else [])]
    command += [flag + value for flag, value in options if value is not None]
    command += ["--", word(config, "config"), *override_words(overrides)]

    output = _Output(quiet)
    working_directory = Path.cwd()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as job:
        assert job.stdout is not None
        try:
            output.follow(job.stdout)
            job.wait()
        except BaseException as interruption:
            job.send_signal(signal.SIGINT)  # A terminal has sent one too, but other senders have not.
            if isinstance(interruption, KeyboardInterrupt):
                output.follow(job.stdout)
                if job.wait() in (1, 2):  # It could not save.
                    raise interruption from output.failure(job.returncode)
            raise
    if job.returncode != 0:
        raise output.failure(job.returncode)
    return Run(working_directory / (output.run_dir if run_dir is None else run_dir))
