"""A run as it is on record, whether we or the gem wrote it."""

from __future__ import annotations

import builtins
import contextlib
import copy
import os
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from runsheets import clock
from runsheets.errors import RecordError
from runsheets.record import gem, layout, transcript
from runsheets.record.execution import ExecutionRecord, failed
from runsheets.record.files import read_json
from runsheets.record.journal import Contents, read_journal
from runsheets.record.state import RunState
from runsheets.runbook import Runbook


class RunRecord:
    def __init__(self, directory: Path, data: dict[str, Any]) -> None:
        self.dir = directory
        self.data = data
        self.id: str = data["id"]
        self.runbook: str = data["runbook"]
        self.started_at = clock.parse(data["started_at"])

    def __repr__(self) -> str:
        return f"<RunRecord {self.runbook}/{self.id}: {self.status}>"

    @classmethod
    def load(cls, dir: str | os.PathLike[str]) -> RunRecord:
        directory = dir if isinstance(dir, Path) else Path(dir)
        path = f"{directory}/{layout.RUN_JSON}"
        try:
            data = read_json(path)
        except RecordError:
            # Killed before the first view was written, or the power went before one reached the disk.
            if (record := cls._load_open(directory)) is None:
                raise
            return record
        # While a run is open its views may be an action behind the journal.
        if data.get("status") == "running" and (journal := read_journal(directory)) and journal.entries:
            return cls.replay(directory, journal)
        try:
            gem.check_run(data)
        except ValueError as error:
            raise RecordError(f"{path} is not a run record: {error}") from error
        return cls(directory, data)

    @classmethod
    def _load_open(cls, directory: Path) -> RunRecord | None:
        journal = read_journal(directory)
        return cls.replay(directory, journal) if journal and journal.entries and not journal.closing else None

    @classmethod
    def replay(cls, directory: Path, journal: Contents) -> RunRecord:
        try:
            if journal.opening is None:
                raise ValueError("it is empty")
            record = cls.of(RunState.opened(directory, journal.opening))
            for entry in journal.entries[1:]:
                record.state.apply(entry)
            gem.check_run(record.data)
        except (LookupError, TypeError, ValueError) as error:
            raise RecordError(f"{directory / layout.JOURNAL} does not add up to a run: {error!r}") from error
        record.journal = journal
        return record

    @classmethod
    def of(cls, state: RunState) -> RunRecord:
        record = cls(state.dir, state.data)
        record.state = state
        return record

    @classmethod
    def list(cls, root: str | os.PathLike[str], slug: str) -> builtins.list[RunRecord]:
        """A runbook's runs, newest first, less any that cannot be read."""
        records = []
        for directory in layout.subdirectories(layout.runbook_dir(Path(os.path.expanduser(root)), slug)):
            with contextlib.suppress(RecordError):
                records.append(cls.load(directory))
        return sorted(records, key=lambda record: (record.started_at, record.id), reverse=True)

    @cached_property
    def journal(self) -> Contents | None:
        """As it was when first asked for. None for a run of the gem's."""
        return read_journal(self.dir)

    @cached_property
    def state(self) -> RunState:
        """Not made until it is needed, since a list of runs can do without reading their journals."""
        return RunState(self.dir, self.data, self.journal.entries if self.journal else ())

    @property
    def title(self) -> str:
        return self.data.get("title") or self.runbook

    @property
    def session(self) -> str | None:
        return self.data.get("session")

    @property
    def kind(self) -> str:
        return self.data.get("kind") or "run"

    @property
    def status(self) -> str:
        return str(self.data["status"])

    @property
    def finished_at(self) -> datetime | None:
        return clock.parse_optional(self.data.get("finished_at"))

    @property
    def duration(self) -> float:
        return clock.seconds_between(self.started_at, self.finished_at or clock.now())

    @property
    def inputs(self) -> dict[str, str]:
        return self.data.get("inputs") or {}

    @property
    def steps(self) -> dict[str, str]:
        return self.data.get("steps") or {}

    @property
    def acks(self) -> dict[str, dict[str, str]]:
        return self.data.get("acks") or {}

    @property
    def events(self) -> builtins.list[dict[str, Any]]:
        return self.data.get("events") or []

    @property
    def executions(self) -> builtins.list[dict[str, Any]]:
        return self.data.get("executions") or []

    @property
    def did_anything(self) -> bool:
        return bool(self.executions or self.steps or self.acks)

    def execution(self, execution_id: str) -> ExecutionRecord | None:
        return self.state.executions.get(execution_id)

    def execution_records(self) -> builtins.list[ExecutionRecord]:
        return [*self.state.executions.values()]

    def last_activity(self) -> datetime:
        times = [event.get("at") for event in self.events]
        times += [e.get("finished_at") or e.get("started_at") for e in self.executions]
        return max([self.started_at, *(clock.parse(time) for time in times if time)])

    def summary(self) -> dict[str, Any]:
        failures, latest = 0, {}
        for execution in self.executions:
            latest[execution["block_id"]] = failure = failed(execution)
            failures += failure
        finished_at = self.finished_at
        return {
            "id": self.id,
            "kind": self.kind,
            "started_at": self.started_at,
            "finished_at": finished_at,
            "status": self.status,
            "duration": clock.seconds_between(self.started_at, finished_at or clock.now()),
            "executions": len(self.executions),
            "failures": failures,
            "unresolved": sum(latest.values()),
            "steps_done": [*self.steps.values()].count("done"),
            "last_step": next((event["step"] for event in reversed(self.events) if event.get("step")), None),
        }

    def to_dict(self) -> dict[str, Any]:
        data = copy.deepcopy(self.data)
        return data | {"duration": self.duration} if self.status == "running" else data

    def transcript(self) -> str:
        sections = (transcript.section(self.state, event) for event in self.events)
        return transcript.header(self.data) + "".join(sections)

    def drift(self, runbook: Runbook) -> builtins.list[dict[str, Any]]:
        """Each block that ran and has since `changed` or gone `missing`, with a unified diff."""
        import difflib  # Few commands need it, and every one loads this module.

        drift = []
        for block_id, execution in {each.block_id: each for each in self.state.latest_executions()}.items():
            block = runbook.find_block(block_id)
            then, now = execution.source(), block.fence if block else None
            if then is None or then == now:
                continue
            lines = difflib.unified_diff(_lines(then), _lines(now or ""), "as it ran", "now", lineterm="")
            drift.append(
                {
                    "block_id": block_id,
                    "step": execution.step,
                    "status": "changed" if block else "missing",
                    "recorded": then,
                    "current": now,
                    "diff": "\n".join(lines),
                }
            )
        return drift


def newest_worked_run(root: Path, slug: str) -> RunRecord | None:
    return next((record for record in RunRecord.list(root, slug) if record.did_anything), None)


def _lines(code: str) -> list[str]:
    return code.removesuffix("\n").split("\n") if code else []
