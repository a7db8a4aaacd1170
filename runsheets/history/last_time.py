"""A runbook's earlier runs, cached, and when each of its blocks last succeeded."""

from __future__ import annotations

import contextlib
import itertools
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from runsheets import clock
from runsheets.errors import RecordError
from runsheets.history.stored import StoredRun, live_status, seconds
from runsheets.record import layout
from runsheets.record.execution import ExecutionRecord, succeeded
from runsheets.record.run import RunRecord
from runsheets.record.session import SessionRecord
from runsheets.runbook import Block, step_name

USUAL_OF = 20  # A block's usual time is the median of its latest successes, this many at most.


class PastRun:
    """A summary of one run, small enough to keep in memory."""

    def __init__(self, root: Path, record: RunRecord) -> None:
        self._root, self._session = root, record.session
        self.dir, self.name, self.status = record.dir, record.dir.name, live_status(record)
        self.order = record.started_at.timestamp(), record.id
        self.started_at, self.finished_at = record.started_at, record.finished_at
        self.closed, self.did_anything = record.status != "running", record.did_anything
        self.steps_done = [*record.steps.values()].count("done")
        self.confirmations = {block: ack.get("at") for block, ack in record.acks.items()}
        # By block id, for every block that was tried: each success's execution id and duration.
        self.successes: dict[str, list[tuple[str, float]]] = {block: [] for block in record.acks}
        for execution in record.executions:
            successes = self.successes.setdefault(execution["block_id"], [])
            if succeeded(execution) or (execution.get("background") and execution["state"] == "stopped"):
                successes.append((execution["id"], seconds(execution.get("duration")) or 0.0))

    def load(self) -> RunRecord | None:
        """Return None for a damaged record, so that an earlier run cannot keep a page from loading."""
        with contextlib.suppress(RecordError):
            return StoredRun(RunRecord.load(self.dir)).record
        return None

    @cached_property
    def engineer(self) -> str | None:
        session = SessionRecord.find(self._root, self._session)
        return session.engineer if session else None

    @cached_property
    def concerns(self) -> list[str]:
        record = self.load()
        return record.state.concerns() if record else ["a damaged record"]

    @cached_property
    def ids_by_name(self) -> dict[str, str]:
        return {step_name(block_id): block_id for block_id in self.successes}


@dataclass(frozen=True)
class LastTime:
    """A block's last success or confirmation. If it has neither, its last attempt."""

    run: PastRun
    at: datetime
    outcome: str  # succeeded, confirmed or tried
    execution: ExecutionRecord | None = None
    usual_seconds: float | None = None
    changed: bool = False  # Whether its code has changed since.


@dataclass(frozen=True)
class Past:
    runs: list[PastRun]  # Newest first.
    _loaded: dict[PastRun, RunRecord | None] = field(default_factory=dict, init=False)

    @property
    def last_completed(self) -> PastRun | None:
        return next((run for run in self.runs if run.status == "completed"), None)

    @property
    def last_worked(self) -> PastRun | None:
        return next((run for run in self.runs if run.did_anything), None)

    def without(self, name: str) -> Past:
        return Past([run for run in self.runs if run.name != name])

    def of_block(self, block: Block, *, renumbered: bool = True) -> LastTime | None:
        """With `renumbered`, match by the step's name too, so that inserting a step loses no history."""
        newest = None
        for run, block_id in self._tried(block.id, renumbered):
            newest = newest or LastTime(run, run.started_at, "tried")
            if at := run.confirmations.get(block_id):
                return LastTime(run, clock.parse(at), "confirmed")
            if execution := self._last_success(run, block_id):
                ended = execution.finished_at or run.started_at
                changed = execution.source() not in (block.fence, None)
                return LastTime(
                    run, ended, "succeeded", execution, self._usual(block.id, renumbered), changed
                )
        return newest

    def _usual(self, block_id: str, renumbered: bool) -> float:
        tried = self._tried(block_id, renumbered)
        durations = (took for run, each in tried for _, took in reversed(run.successes[each]))
        return statistics.median(itertools.islice(durations, USUAL_OF))

    def _last_success(self, run: PastRun, block_id: str) -> ExecutionRecord | None:
        """Only the journal knows of a mismatch, so this reads the run again."""
        for execution_id, _ in reversed(run.successes[block_id]):
            if run not in self._loaded:
                self._loaded[run] = run.load()
            record = self._loaded[run]
            execution = record.execution(execution_id) if record else None
            if record and execution and not record.state.went_wrong(execution):
                return execution
        return None

    def _tried(self, block_id: str, renumbered: bool) -> Iterator[tuple[PastRun, str]]:
        name = step_name(block_id)
        for run in self.runs:
            if block_id in run.successes:
                yield run, block_id
            elif renumbered and name in run.ids_by_name:
                yield run, run.ids_by_name[name]


class Index:
    """Safe to share between threads: at worst, two of them read the same run."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._closed: dict[str, dict[str, PastRun]] = {}  # By slug and name. A closed run never changes.

    def past(self, slug: str) -> Past:
        known, runs = self._closed.setdefault(slug, {}), []
        for directory in layout.subdirectories(layout.runbook_dir(self._root, slug)):
            with contextlib.suppress(RecordError):
                run = known.get(directory.name) or PastRun(self._root, RunRecord.load(directory))
                runs.append(run)
                if run.closed:
                    known[run.name] = run
        return Past(sorted(runs, key=lambda run: run.order, reverse=True))
