"""What the package raises."""

import signal


class Error(Exception):
    """A failure, with graft's own message."""


class InputError(Error, ValueError):
    """The config, the data or an argument is at fault. The command exits with status 2 for these."""


class StoppedError(Error):
    """The run was stopped from outside, or is over and takes no more steps."""


class CrashError(Error):
    """The process that ran graft has died, as from a fault in a plugin or a lack of memory."""


class InstallationError(Error):
    """graft is not installed, or this Python cannot load it."""


class ExportError(Error):
    """Why a model does not export, and what to do about it. PyTorch's own error is its `__cause__`."""


def how_it_ended(status: int) -> str:
    """Completes "The process ...", from a return code of `subprocess`."""
    if status >= 0:
        return f"exited with status {status}"
    hint = ", as happens when memory runs out" if -status == signal.SIGKILL else ""
    return f"was killed by signal {-status} ({signal.strsignal(-status)}){hint}"
