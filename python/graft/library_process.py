"""Calls libgraft in a child process, which runs library_server.py.

In this process the library could not work. Its LibTorch has the sonames of PyTorch's, so whichever came
second would get the other's code; and its libstdc++ is newer than the one that NumPy may have loaded.
"""

import atexit
import contextlib
import logging
import os
import pickle
import queue
import signal
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from . import installation
from .errors import CrashError, Error, InputError, InstallationError, StoppedError, how_it_ended

_SERVER = Path(__file__).resolve().with_name("library_server.py")
_ERRORS = {-1: InstallationError, 2: InputError, 3: StoppedError}  # By GRAFT_ERROR_*; -1 is the server's.
_LEVELS = (logging.DEBUG, logging.INFO, logging.WARNING)  # By GRAFT_LOG_*.

_logger = logging.getLogger("graft")
_started: "weakref.WeakSet[LibraryProcess]" = weakref.WeakSet()


class LibraryProcess:
    """One thread does all the talking, and callers wait for it. So their calls take turns, and a
    KeyboardInterrupt, which only the main thread gets, never tears a message or leaves one unread."""

    def __init__(self, trains: bool) -> None:
        library = installation.find().library
        self._trains = trains
        self._owner = os.getpid()
        self._requests: queue.SimpleQueue[tuple[str, tuple[Any, ...], Future[Any]]] = queue.SimpleQueue()
        self._queueing = threading.RLock()
        self._closing: Future[Any] | None = None
        self._interrupted: Future[Any] | None = None
        self._crash = ""
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(True)  # Whatever socket.setdefaulttimeout says.
        with theirs:
            theirs.setblocking(True)
            arguments = [str(theirs.fileno()), library, "train" if trains else "infer"]
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", _SERVER, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Out of the reach of Ctrl-C.
            )
        _started.add(self)
        threading.Thread(target=self._talk, name="graft", daemon=True).start()

    def call(self, method: str, *arguments: object) -> Any:
        if os.getpid() != self._owner:
            raise Error("the model was opened before a fork; open it again in this process")
        answer: Future[Any] = Future()
        try:
            with self._queueing:
                if self._closing:
                    raise Error("the model is closed")
                self._requests.put((method, arguments, answer))
            return answer.result()
        except BaseException:
            if not answer.cancel() and not answer.done():
                self._interrupted = answer
            raise

    def begin_closing(self) -> None:
        """Does not wait, since the garbage collector may call it on any thread, under any lock."""
        if os.getpid() != self._owner:
            return
        with self._queueing:
            if self._closing:
                return
            self._closing = Future()
            if self._interrupted and not self._interrupted.done() and not self._trains:
                self._child.kill()
            self._requests.put(("close", (), self._closing))

    def close(self) -> None:
        """Returns once the child is gone. Raises if a run could not be saved."""
        self.begin_closing()
        if self._closing and os.getpid() == self._owner:
            self._closing.result()

    def _talk(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])  # The program may not be ignoring it.
        with self._socket, self._socket.makefile("rb") as self._incoming:
            while (request := self._requests.get())[0] != "close":
                self._answer(*request)
                del request  # It holds the caller's arrays.
            farewell: Future[Any] = Future()
            is_news = self._trains and not self._crash
            self._answer("close", (), farewell)
        self._child.wait()
        _started.discard(self)
        if is_news and farewell.exception():
            request[2].set_exception(farewell.exception())
        else:
            request[2].set_result(None)

    def _answer(self, method: str, arguments: tuple[Any, ...], answer: "Future[Any]") -> None:
        if not answer.set_running_or_notify_cancel():
            return
        if not self._crash:
            try:
                kind, value = self._exchange(method, arguments)
            except Exception as error:
                self._crash = self._account_of(error)
        if self._crash:
            answer.set_exception(CrashError(self._crash))
        elif kind == "failed":
            code, message = value
            answer.set_exception(_ERRORS.get(code, Error)(message.decode(errors="backslashreplace")))
        else:
            answer.set_result(value)

    def _exchange(self, method: str, arguments: tuple[Any, ...]) -> tuple[str, Any]:
        with self._socket.makefile("wb") as outgoing:
            pickle.dump((method, arguments), outgoing, protocol=5)
        while True:
            kind, value = pickle.load(self._incoming)
            if kind != "log":
                return kind, value
            level, line = value
            _logger.log(_LEVELS[level], line.decode(errors="backslashreplace").removeprefix("warning: "))

    def _account_of(self, error: Exception) -> str:
        """Ends the child, after an exchange that broke off."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        status = self._child.wait()
        if status == 0:
            return f"the exchange with graft's process broke off with {error!r}; open the model again"
        return f"graft's process {how_it_ended(status)}; open the model again"

    def _disown(self) -> None:
        """In a child of fork, whose copy of the socket would hide the owner's death from the server."""
        if (descriptor := self._socket.fileno()) >= 0:
            with open(os.devnull, "rb") as nothing:
                os.dup2(nothing.fileno(), descriptor, inheritable=False)


@atexit.register
def _close_all() -> None:
    for process in list(_started):
        try:
            process.close()
        except Error as error:
            _logger.error("%s", error)


def _disown_all() -> None:
    for process in _started:
        process._disown()
    _started.clear()


os.register_at_fork(after_in_child=_disown_all)
