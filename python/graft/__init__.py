"""Exports PyTorch models for training in graft, which itself needs no Python."""

from .errors import ExportError
from .exporter import Exported, export
from .starter import Task

__all__ = ["ExportError", "Exported", "Task", "export"]
