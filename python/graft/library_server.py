"""The program that holds one session of libgraft for library_process.py. <graft/embed.h> is its reference.

It runs as `python -I -S library_server.py SOCKET LIBRARY train|infer`. It may import only standard modules
that bring in no libstdc++, libz or libcrypto, since the first copy to be loaded takes the place of graft's.

Each message is a pickle of built-in types. A request is (method of Session, arguments). Any number of
("log", (level, line)) may come before its answer, which is ("done", value) or ("failed", (code, message)).
"""

import contextlib
import ctypes
import math
import os
import pickle
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes import (
    POINTER,
    byref,
    c_char,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

# DLPack's type code, the bits of an element, the shape, and the elements in row-major order.
RawTensor = tuple[int, int, tuple[int, ...], Any]
RawFields = dict[bytes | None, RawTensor]
RawResults = dict[bytes, RawTensor | bytes]

_LOAD_FAILED = -1  # In place of a GRAFT_ERROR_*.
_DLPACK_CPU = 1
_SESSION_NO_EMA = 1

_LogCallback = ctypes.CFUNCTYPE(None, c_void_p, c_uint32, c_char_p)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Field(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", POINTER(_Tensor)))


class _Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("flags", c_uint32),
        ("overrides", POINTER(c_char_p)),
        ("plugin_path", POINTER(c_char_p)),
        ("weights", c_char_p),
        ("run_dir", c_char_p),
        ("resume", c_char_p),
        ("log", _LogCallback),
        ("log_state", c_void_p),
    )


class _Status(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("is_over", c_uint32),
        ("step", c_int64),
        ("total_steps", c_int64),
        ("batch_size", c_int64),
    )


class _Result(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("kind", c_uint32),
        ("name", c_char_p),
        ("tensor", POINTER(_Tensor)),
        ("text", c_char_p),
        ("number", c_double),
        ("sample_rate", c_int64),
    )


_FIELDS = (POINTER(_Field), c_size_t)
_OUT = POINTER(c_void_p)
# The result's type, and then those of the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "graft_error_code": (c_uint32, c_void_p),
    "graft_error_message": (c_char_p, c_void_p),
    "graft_error_free": (None, c_void_p),
    "graft_session_open": (c_void_p, c_char_p, POINTER(_Options), _OUT),
    "graft_session_open_training": (c_void_p, c_char_p, POINTER(_Options), _OUT),
    "graft_session_close": (c_void_p, c_void_p),
    "graft_session_predict": (c_void_p, c_void_p, *_FIELDS, _OUT),
    "graft_session_sample": (c_void_p, c_void_p, c_int64, c_int64, *_FIELDS, _OUT),
    "graft_session_step": (c_void_p, c_void_p, *_FIELDS, _OUT),
    "graft_session_set": (c_void_p, c_void_p, POINTER(c_char_p)),
    "graft_session_save": (c_void_p, c_void_p),
    "graft_session_status": (c_void_p, c_void_p, POINTER(_Status)),
    "graft_session_describe": (c_void_p, c_void_p, _OUT),
    "graft_results_count": (c_size_t, c_void_p),
    "graft_results_at": (POINTER(_Result), c_void_p, c_size_t),
    "graft_results_free": (None, c_void_p),
}


class _Failure(Exception):
    """Its arguments are a code and a message."""


def _rival_libraries() -> list[str]:
    """Those of graft's libraries of which this process has a copy already."""
    with open("/proc/self/maps", "rb") as maps:
        files = {os.fsdecode(line.split(maxsplit=5)[-1].strip()) for line in maps}
    names = ("libstdc++.so", "libgcc_s.so", "libz.so", "libcrypto.so")
    return sorted(file for file in files if os.path.basename(file).startswith(names))


def _load(path: str) -> ctypes.CDLL:
    rivals = _rival_libraries()
    try:
        library = ctypes.CDLL(path)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError) as error:
        message = f"cannot load {path}: {error}."
        for rival in rivals:
            if os.path.basename(rival).partition(".so")[0] + ".so" in str(error):
                message += (
                    f" {sys.executable} starts with {rival} loaded, which takes the place of graft's own"
                    " copy. Update that library, or use another Python."
                )
        raise _Failure(_LOAD_FAILED, os.fsencode(message)) from None
    return library


def _strings(texts: list[bytes]) -> Any:
    return (c_char_p * (len(texts) + 1))(*texts)


def _fields(fields: RawFields) -> tuple[Any, int]:
    """They point into `fields`."""
    array = (_Field * len(fields))()
    for field, (name, (code, bits, shape, data)) in zip(array, fields.items(), strict=True):
        address, sizes = ctypes.cast(data, c_void_p), (c_int64 * len(shape))(*shape)
        field.name = name
        field.tensor = ctypes.pointer(_Tensor(address, _DLPACK_CPU, 0, len(shape), code, bits, 1, sizes))
    return array, len(array)


def _copy(tensor: _Tensor) -> RawTensor:
    shape = tuple(tensor.shape[axis] for axis in range(tensor.ndim))
    size = math.prod(shape) * tensor.bits // 8
    data = bytearray((c_char * size).from_address(tensor.data + tensor.byte_offset)) if size else bytearray()
    return tensor.code, tensor.bits, shape, data


class Session:
    def __init__(self, library_path: str, log: Callable[[int, bytes], None]) -> None:
        self._library_path = library_path
        self._log = _LogCallback(lambda _state, level, line: log(level, line))
        self._handle = c_void_p()

    def open(self, source: bytes, trains: bool, options: dict[str, Any]) -> None:
        self._library = _load(self._library_path)
        given = _Options(
            struct_size=sizeof(_Options),
            flags=0 if options["ema"] else _SESSION_NO_EMA,
            overrides=_strings(options["overrides"]),
            plugin_path=_strings(options["plugin_path"]),
            weights=options.get("weights"),
            run_dir=options.get("run_dir"),
            resume=options.get("resume"),
            log=self._log,
        )
        function = self._library.graft_session_open_training if trains else self._library.graft_session_open
        self._check(function(source, byref(given), byref(self._handle)))

    def close(self) -> None:
        handle, self._handle = self._handle, c_void_p()
        if handle:
            self._check(self._library.graft_session_close(handle))

    def predict(self, fields: RawFields) -> RawResults:
        return self._results(self._library.graft_session_predict, *_fields(fields))

    def sample(self, first: int, count: int, fields: RawFields) -> RawResults:
        return self._results(self._library.graft_session_sample, first, count, *_fields(fields))

    def step(self, fields: RawFields) -> RawResults:
        return self._results(self._library.graft_session_step, *_fields(fields))

    def describe(self) -> RawResults:
        return self._results(self._library.graft_session_describe)

    def set(self, settings: list[bytes], working_directory: bytes) -> None:
        os.chdir(working_directory)
        self._check(self._library.graft_session_set(self._handle, _strings(settings)))

    def save(self) -> None:
        self._check(self._library.graft_session_save(self._handle))

    def status(self) -> dict[str, int]:
        status = _Status(sizeof(_Status))
        self._check(self._library.graft_session_status(self._handle, byref(status)))
        return {name: getattr(status, name) for name, *_ in _Status._fields_}

    def _check(self, error: int | None) -> None:
        if error:
            failure = _Failure(
                self._library.graft_error_code(error), self._library.graft_error_message(error)
            )
            self._library.graft_error_free(error)
            raise failure

    def _results(self, function: Any, *arguments: Any) -> RawResults:
        results = c_void_p()
        self._check(function(self._handle, *arguments, byref(results)))
        try:
            count = self._library.graft_results_count(results)
            each = [self._library.graft_results_at(results, index).contents for index in range(count)]
            return {one.name: _copy(one.tensor.contents) if one.tensor else one.text for one in each}
        finally:
            self._library.graft_results_free(results)


def _requests(socket: int) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """They end with the caller."""
    with (
        open(socket, "rb", closefd=False) as stream,
        contextlib.suppress(EOFError, OSError, pickle.UnpicklingError),
    ):
        while True:
            yield pickle.load(stream)


def _exit_with_caller(socket: int) -> None:
    """Even in the middle of a call, whose answer nobody would read."""
    watch = select.poll()
    watch.register(socket, select.POLLHUP)
    watch.poll()
    os._exit(0)


def _serve(socket: int, library_path: str, trains: bool) -> None:
    os.set_inheritable(socket, False)
    sending = threading.Lock()  # Log lines come from graft's threads.
    flush_c_streams = ctypes.CDLL(None).fflush

    def send(kind: str, value: object) -> None:
        with sending, contextlib.suppress(OSError), open(socket, "wb", closefd=False) as stream:
            pickle.dump((kind, value), stream, protocol=5)

    if trains:  # The run is saved first, as it is when the caller dies.
        signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    else:
        threading.Thread(target=_exit_with_caller, args=(socket,), daemon=True).start()

    session = Session(library_path, lambda level, line: send("log", (level, line)))
    try:
        for method, arguments in _requests(socket):
            try:
                answer = "done", getattr(session, method)(*arguments)
            except _Failure as failure:
                answer = "failed", failure.args
            flush_c_streams(None)  # What plugins have printed.
            send(*answer)
    finally:
        session.close()
    os._exit(0)  # Taking LibTorch apart would cost half as long as a start.


if __name__ == "__main__":
    _serve(int(sys.argv[1]), sys.argv[2], trains=sys.argv[3] == "train")
