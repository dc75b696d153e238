"""python -m graft export LIBRARY:NAME"""

from __future__ import annotations

import argparse
import importlib
import shlex
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import ExportError

if TYPE_CHECKING:
    from .exporter import Exported
    from .libraries import NamedModel

# The prefix of a model's name, which is also its module in `libraries`, and the package that it needs.
_LIBRARIES = {"timm": "timm", "hf": "transformers", "torchvision": "torchvision"}


def _load(model: str, pretrained: bool, size: int | None) -> NamedModel:
    prefix, _, name = model.partition(":")
    if prefix not in _LIBRARIES or not name:
        raise ExportError(f"{model!r} must be timm:NAME, hf:OWNER/NAME or torchvision:NAME.")
    try:
        library = importlib.import_module(f".libraries.{prefix}", __package__)
    except ModuleNotFoundError as error:
        raise ExportError(f"{prefix}:NAME needs `pip install {_LIBRARIES[prefix]}` ({error}).") from error
    try:
        loaded: NamedModel = library.load(name, pretrained, size)
    except (OSError, RuntimeError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise ExportError(
                f"{name} brings Python code of its own, which this command never runs. If you trust that "
                "code, load the model in Python and call graft.export."
            ) from error
        raise ExportError(f"cannot load {model}: {error}") from error
    return loaded


def _export(args: argparse.Namespace) -> Exported:
    from . import export  # It needs PyTorch, and says so.

    model = _load(args.model, not args.random_weights, args.size)
    name = Path(args.model.rpartition(":")[2]).resolve().name
    stem = (args.out or name).removesuffix(".pt2")
    tokenizer = Path(f"{stem}-tokenizer.json")
    files = export(
        model.module,
        model.example_inputs,
        f"{stem}.pt2",
        task=model.task,
        dynamic_axes=model.dynamic_axes,
        data=args.data,
        preprocessing=model.preprocessing,
        class_names=() if args.random_weights else model.class_names,
        options={"tokenizer": tokenizer.name} if model.tokenizer else {},
    )
    if model.tokenizer:
        tokenizer.write_text(model.tokenizer, encoding="utf-8")
    return files


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m graft")
    command = parser.add_subparsers(dest="command", required=True).add_parser(
        "export", help="write a named model's graphs and a starter config"
    )
    command.add_argument("model", metavar="MODEL", help="timm:NAME, hf:OWNER/NAME or torchvision:NAME")
    command.add_argument("--out", metavar="FILE.pt2", help="by default NAME.pt2")
    command.add_argument("--data", metavar="PATH", help="the training data, for the config")
    command.add_argument("--size", type=int, help="the pictures' side, in place of the model's own")
    command.add_argument("--random-weights", action="store_true", help="do not load pretrained weights")
    args = parser.parse_args(arguments)
    if args.size is not None and args.size < 1:
        command.error("--size must be at least 1")

    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        files = _export(args)
    except (ExportError, ModuleNotFoundError, OSError) as error:
        print(f"graft: {error}", file=sys.stderr)
        return 2
    print(f"Wrote {files.path} and {files.eval_path}.")
    if files.classes_config:
        print(f"{files.classes_config} has the model's own classes.")
    print("To train:" if args.data else f"To train, fill in the data's path in {files.config}, then:")
    print("  graft train", shlex.quote(str(files.config)))
    return 0


if __name__ == "__main__":
    sys.exit(main())
