"""Trains and uses graft's models from Python, and exports PyTorch models for graft.

run = graft.train("my.yaml", {"train.steps": 1000})
losses = run.metrics()["val/loss"]
with graft.open(run) as model:
    labels = model.predict(pictures)["label"]
"""

import importlib
from typing import TYPE_CHECKING

from .errors import CrashError, Error, ExportError, InputError, InstallationError, StoppedError

if TYPE_CHECKING:
    from .exporter import Exported as Exported
    from .exporter import export as export
    from .model import Model, Trainer, open, open_training
    from .runs import Run
    from .starter import Task as Task
    from .training import train
else:
    # These modules are imported on first use: the `graft` command of a wheel should not wait for NumPy, and
    # only an export needs PyTorch.
    _MODULES = {
        **dict.fromkeys(["Model", "Trainer", "open", "open_training"], "model"),
        **dict.fromkeys(["Exported", "export"], "exporter"),
        "Run": "runs",
        "Task": "starter",
        "train": "training",
    }

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'graft' has no attribute {name!r}")
        try:
            return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
        except ModuleNotFoundError as error:
            if error.name != "torch":
                raise
            message = f"graft.{name} needs PyTorch: pip install 'torch>=2.13'"
            raise ModuleNotFoundError(message, name="torch") from None


# Without the names that need PyTorch.
__all__ = [
    "CrashError",
    "Error",
    "ExportError",
    "InputError",
    "InstallationError",
    "Model",
    "Run",
    "StoppedError",
    "Trainer",
    "open",
    "open_training",
    "train",
]
