"""Turns Python's values into the words that graft's command line and C API take."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .errors import InputError

AnyPath = str | os.PathLike[str]
# A mapping with nested or dotted keys, or words as on the command line, such as "train.steps=100".
Overrides = Mapping[str, Any] | Iterable[str] | str | None
PluginPath = AnyPath | Iterable[AnyPath] | None
Resume = AnyPath | int | None


def word(text: AnyPath, what: str) -> bytes:
    encoded = os.fsencode(text)
    if not encoded or b"\0" in encoded:
        raise InputError(f"{what} is {text!r}, but it must not be empty or hold a NUL")
    return encoded


def optional_word(text: AnyPath | None, what: str) -> bytes | None:
    return None if text is None else word(text, what)


def resume_word(resume: Resume) -> bytes | None:
    if isinstance(resume, os.PathLike):  # Path("best") is a path.
        return word(os.path.join(os.curdir, resume), "resume")
    return None if resume is None else word(str(resume), "resume")


def plugin_words(plugin_path: PluginPath) -> list[bytes]:
    places = [plugin_path] if isinstance(plugin_path, str | os.PathLike) else plugin_path or []
    return [word(place, "plugin_path") for place in places]


def override_words(overrides: Overrides) -> list[bytes]:
    if isinstance(overrides, Mapping):
        texts: Iterable[str] = _assignments(overrides, prefix="")
    else:
        texts = [overrides] if isinstance(overrides, str) else overrides or []
    return [word(text, "an override") for text in texts]


def _assignments(section: Mapping[Any, Any], prefix: str) -> Iterator[str]:
    for name, value in section.items():
        key = f"{prefix}{name}"
        if "=" in key:
            raise InputError(f"{key!r} is not a config key; write it like 'train.steps'")
        if isinstance(value, Mapping) and value:
            yield from _assignments(value, f"{key}.")
            continue
        try:
            # JSON is YAML in which each text is quoted. YAML has no escapes for surrogate pairs, though.
            yield f"{key}={json.dumps(value, ensure_ascii=False, default=_plain)}"
        except (TypeError, ValueError) as error:
            raise InputError(f"the override {key}: {error}") from None


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's numbers and arrays.
        return value.tolist()
    raise TypeError(f"a config cannot hold a {type(value).__name__}")
