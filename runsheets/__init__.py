"""Markdown runbooks, run with a true record."""

import importlib
from typing import TYPE_CHECKING

from runsheets.errors import ConfigError, ConfirmationRequired, Error, RecordError, RunbookError, RunError
from runsheets.version import VERSION as __version__

if TYPE_CHECKING:
    from runsheets.config import runs_dir
    from runsheets.history.history import History
    from runsheets.history.store.store import Store
    from runsheets.history.undo.undo import Undo
    from runsheets.record.run_record import RunRecord
    from runsheets.runbook.library import Library
    from runsheets.runbook.model import Block, Runbook, Step
    from runsheets.session.execution import Execution
    from runsheets.session.run import Run
    from runsheets.session.session import Session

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
    "Execution": "session.execution",
    "History": "history.history",
    "Library": "runbook.library",
    "Run": "session.run",
    "RunRecord": "record.run_record",
    "Runbook": "runbook.model",
    "Session": "session.session",
    "Step": "runbook.model",
    "Store": "history.store.store",
    "Undo": "history.undo.undo",
    "runs_dir": "config",
}

if not TYPE_CHECKING:  # A type checker would take any name at all from a module that has this.

    def __getattr__(name):
        """Load on first use, so that a command pays only for what it needs."""
        if name not in _HOMES:
            raise AttributeError(f"module 'runsheets' has no attribute {name!r}")
        return getattr(importlib.import_module(f"runsheets.{_HOMES[name]}"), name)
