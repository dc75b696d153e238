"""Finds the graft that this package drives: the program bin/graft and the library lib/libgraft.so.1."""

import os
import shutil
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .errors import InstallationError

_PACKAGE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Installation:
    prefix: Path

    @property
    def program(self) -> Path:
        return self.prefix / "bin/graft"

    @property
    def library(self) -> Path:
        return self.prefix / "lib/libgraft.so.1"

    def missing(self) -> list[Path]:
        return [path for path in (self.program, self.library) if not os.path.isfile(path)]


def _usual_prefixes() -> Iterator[Path]:
    yield _PACKAGE / "_installation"  # A wheel's.
    yield Path(sys.prefix)  # A conda package's.
    if command := shutil.which("graft"):
        yield Path(command).resolve().parent.parent
    checkout = _PACKAGE.parent.parent
    if (checkout / "sdk/include/graft/embed.h").exists():
        yield checkout / "build"


def find() -> Installation:
    """The installation in $GRAFT_HOME, or else the first of the usual places that has one."""
    if home := os.environ.get("GRAFT_HOME"):
        chosen = Installation(Path(home).absolute())
        if missing := chosen.missing():
            raise InstallationError(
                f"GRAFT_HOME is {home}, but there is no {missing[0]}. It must name the folder that has "
                "bin/ and lib/ of graft 1.1 or later."
            )
        return chosen
    prefixes = list(_usual_prefixes())
    for prefix in prefixes:
        if not Installation(prefix).missing():
            return Installation(prefix)
    raise InstallationError(
        "graft itself is not installed, only its Python package. Install graft 1.1 or later, and put its "
        "bin/ on PATH or set GRAFT_HOME to its folder. bin/graft and lib/libgraft.so.1 were sought in: "
        + ", ".join(map(str, prefixes))
    )


def main() -> int:
    """Becomes bin/graft, with this process's arguments. It is a wheel's `graft` command."""
    try:
        program = find().program
        # Python ignores these, and a program would inherit that.
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(program, [str(program), *sys.argv[1:]])
    except InstallationError as error:
        print(f"graft: {error}", file=sys.stderr)
    except OSError as error:
        print(f"graft: cannot start {program}: {error.strerror}", file=sys.stderr)
    return 1
