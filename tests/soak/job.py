"""One `graft train` of soak.yaml, with all the processes that it starts."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
PATIENCE = 120  # Seconds without the awaited event, after which a job counts as hung.


def fresh_folder(name: str) -> Path:
    """It stays until the next soak, so that a failure can be looked into."""
    folder = BUILD / "soak" / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def children(pid: int) -> list[int]:
    found: list[int] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
            found += map(int, listing.read_text().split())
    return found


class Job:
    """Starts or resumes the run in a folder. Leaving its `with` block ends what is left of it."""

    def __init__(self, run: Path, ranks: int, *overrides: str) -> None:
        self.run = run
        train = [str(BUILD / "bin/graft"), "train", str(HERE / "soak.yaml"), *overrides]
        where = ["--run-dir", str(run), "--resume", "auto", "--nproc", str(ranks)]
        # The job dies with this script. Batch scheduling speeds up ranks that share a core.
        self.process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "chrt", "--batch", "0", *train, *where],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def wait_until(self, event: Callable[[], object], name: str, pause: float = 0.001) -> None:
        deadline = time.monotonic() + PATIENCE
        while not event():
            if self.process.poll() is not None:
                raise SystemExit(f"the job in {self.run} ended before {name}:\n{self.errors()}")
            if time.monotonic() > deadline:
                raise SystemExit(f"the job in {self.run} did not get to {name} in {PATIENCE} s")
            time.sleep(pause)

    def errors(self) -> str:
        """Waits for the ranks and the reporter too, since they all hold the pipe."""
        try:
            return self.process.communicate(timeout=PATIENCE)[1]
        except subprocess.TimeoutExpired:
            raise SystemExit(
                f"a process of the job in {self.run} is still there after {PATIENCE} s"
            ) from None

    def expect_end(self, status: int) -> None:
        errors = self.errors()
        if self.process.returncode != status or "damaged" in errors or (status == 0 and errors):
            raise SystemExit(
                f"the job in {self.run} ended with {self.process.returncode} ({status} was due):\n{errors}"
            )
