"""Markdown runbooks, run with a true record."""

import importlib
from typing import TYPE_CHECKING

from runsheets.errors import ConfigError, ConfirmationRequired, Error, RecordError, RunbookError, RunError
from runsheets.version import VERSION as __version__

if TYPE_CHECKING:
    from runsheets.config import runs_dir
    from runsheets.engine.execution import Execution
    from runsheets.engine.run import Run
    from runsheets.engine.session import Session
    from runsheets.history.history import History
    from runsheets.record.run import RunRecord
    from runsheets.runbook import Block, Library, Runbook, Step
    from runsheets.store.store import Store
    from runsheets.undo.undo import Undo

__all__ = [
    "Block",
    "ConfigError",
    "ConfirmationRequired",
    "Error",
    "Execution",
    "History",
    "Library",
    "RecordError",
    "Run",
    "RunError",
    "RunRecord",
    "Runbook",
    "RunbookError",
    "Session",
    "Step",
    "Store",
    "Undo",
    "__version__",
    "runs_dir",
]

_HOMES = {
    "Block": "runbook.model",
    "Execution": "engine.execution",
    "History": "history.history",
    "Library": "runbook.library",
    "Run": "engine.run",
    "RunRecord": "record.run",
    "Runbook": "runbook.model",
    "Session": "engine.session",
    "Step": "runbook.model",
    "Store": "store.store",
    "Undo": "undo.undo",
    "runs_dir": "config",
}

if not TYPE_CHECKING:  # A type checker would take any name at all from a module that has this.

    def __getattr__(name):
        """Load on first use, so that a command pays only for what it needs."""
        if name not in _HOMES:
            raise AttributeError(f"module 'runsheets' has no attribute {name!r}")
        return getattr(importlib.import_module(f"runsheets.{_HOMES[name]}"), name)
