"""A folder that a page's commands take for the repository's root, with a home and a Python of its own."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
import venv
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pages import ROOT

_PATIENCE = 1800  # Seconds, after which a block counts as hung.
_USERS_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


class Failure(Exception):
    pass


class Scratch:
    """Below `top` it makes `root`, in which commands run, and `log.txt`, which gets their output."""

    def __init__(self, top: Path, graft: Path, variables: Mapping[str, str]) -> None:
        self.root, self.home, self.log = top / "root", top / "home", top / "log.txt"
        programs = top / "venv/bin"
        (self.root / "build/bin").mkdir(parents=True)
        self.home.mkdir()
        for name in ("configs", "python"):
            shutil.copytree(ROOT / name, self.root / name)
        venv.create(programs.parent, system_site_packages=True, symlinks=True)
        (programs / "pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        (programs / "pip").chmod(0o755)
        for link in (programs / "graft", self.root / "run", self.root / "build/bin/graft"):
            link.symlink_to(Path(__file__).resolve().with_name("shortened-graft"))

        personal = ("GRAFT_", "MLFLOW_", "PYTHONPATH", "XDG_")
        self._environment = {
            "HF_HOME": str(_USERS_CACHE / "huggingface"),
            **{name: value for name, value in os.environ.items() if not name.startswith(personal)},
            "GRAFT_HOME": str(graft),
            "HOME": str(self.home),
            "PATH": f"{programs}:{os.environ['PATH']}:{Path(sys.executable).parent}",
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this 0 as --no-build-isolation.
            **variables,
        }

    def share_real_data(self) -> None:
        """`graft fetch` then uses the user's own cache."""
        data, link = _USERS_CACHE / "graft/data", self.home / ".cache/graft/data"
        data.mkdir(parents=True, exist_ok=True)
        link.parent.mkdir(parents=True)
        link.symlink_to(data)

    def run(self, commands: Sequence[str]) -> None:
        """Runs them in one shell, up to the first that fails."""
        with self._shell(commands, self._environment) as shell:
            self._await_success(shell)

    @contextmanager
    def job(self, command: str) -> Iterator[None]:
        """Trains without shortening while the body runs, and then stops the job."""
        words = shlex.split(command, comments=True)
        run = words[words.index("--run-dir") + 1]
        with self._shell([f"set +e\n{command}\n(($? == 143))"], self._environment | {"SHORTER": ""}) as shell:
            deadline = time.monotonic() + _PATIENCE
            metrics = self.root / run / "metrics.jsonl"
            while not (metrics.exists() and metrics.stat().st_size):
                if shell.poll() is not None or time.monotonic() > deadline:
                    raise Failure("the job has not begun to train")
                time.sleep(0.1)
            yield
            self.run([f"graft stop {run}"])
            self._await_success(shell)

    @contextmanager
    def _shell(
        self, commands: Sequence[str], environment: Mapping[str, str]
    ) -> Iterator[subprocess.Popen[bytes]]:
        # `bash -e` would go on after a failure before `&&`.
        script = "".join(
            f"printf '$ %s\\n' {shlex.quote(each)}\n{each}\n(($? == 0)) || exit 1\n" for each in commands
        )
        with (
            self.log.open("ab") as log,
            subprocess.Popen(
                ["bash", "-e", "-o", "pipefail", "-c", script],
                cwd=self.root,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as shell,
        ):
            try:
                yield shell
            finally:
                if shell.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(shell.pid, signal.SIGKILL)

    @staticmethod
    def _await_success(shell: subprocess.Popen[bytes]) -> None:
        try:
            if shell.wait(_PATIENCE) != 0:
                raise Failure("a command has failed")
        except subprocess.TimeoutExpired:
            raise Failure(f"a command has not ended within {_PATIENCE} s") from None
