"""A loaded runbook. Everything here is frozen: an edit on disk makes a new Runbook."""

from runsheets.runbook.model.block import RUNNABLE, Block, short_hash
from runsheets.runbook.model.runbook import Runbook
from runsheets.runbook.model.step import ALL, DEFAULT_TIMEOUT, NONE, ONE, Share, Step, slugs_named, step_name

__all__ = [
    "ALL",
    "DEFAULT_TIMEOUT",
    "NONE",
    "ONE",
    "RUNNABLE",
    "Block",
    "Runbook",
    "Share",
    "Step",
    "short_hash",
    "slugs_named",
    "step_name",
]
