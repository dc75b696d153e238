"""`python -I -S tether.py PARENT PROGRAM...` becomes PROGRAM, which gets SIGTERM when PARENT dies.

A `preexec_fn` could do the same, but is not safe in a process that has threads.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
    if os.getppid() == int(sys.argv[1]):
        try:
            os.execv(sys.argv[2], sys.argv[2:])
        except OSError as error:
            sys.exit(f"error: cannot start {sys.argv[2]}: {error.strerror}")
