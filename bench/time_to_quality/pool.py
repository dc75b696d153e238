"""Runs jobs in order, several at a time, each on a core of its own."""

import os
import shlex
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


class Pool:
    """Leaving its context drops the waiting jobs, and kills the processes of the others."""

    def __init__(self, size: int) -> None:
        cores = sorted(os.sched_getaffinity(0))
        # On Linux this pins the calling thread, and so the processes that it starts.
        self.threads = ThreadPoolExecutor(size, initializer=lambda: os.sched_setaffinity(0, {cores.pop()}))
        self.processes: list[subprocess.Popen[bytes]] = []
        self.lock = threading.Lock()
        self.is_closed = False

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.is_closed = True
            for process in self.processes:
                process.kill()
        self.threads.shutdown(cancel_futures=True)

    def finish(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Waits for all of them, or for the first failure."""
        for future in as_completed([self.threads.submit(job) for job in jobs]):
            future.result()

    def call(self, command: Sequence[str | Path], log: Path, variables: dict[str, str] | None = None) -> None:
        """For a job to run a command."""
        with self.lock, log.open("w") as output:
            if self.is_closed:
                raise BenchError("the benchmark is stopping")
            process = subprocess.Popen(
                command, stdout=output, stderr=output, env=os.environ | (variables or {})
            )
            self.processes.append(process)
        if status := process.wait():
            end = "\n".join(log.read_text(errors="replace").splitlines()[-8:])
            raise BenchError(f"status {status} from {shlex.join(map(str, command))}\n{log} ends with:\n{end}")
