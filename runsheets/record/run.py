"""A run as it is on record, whether we or the gem wrote it."""

from __future__ import annotations

import builtins
import contextlib
import copy
import os
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runsheets import clock
from runsheets.errors import RecordError
from runsheets.record import gem, layout, state, transcript
from runsheets.record.execution import ExecutionRecord, failed
from runsheets.record.files import read_json
from runsheets.record.journal import Contents, Entry, read_journal
from runsheets.runbook import Runbook


@dataclass
class Remarks:
    """What the journal knows of executions, by id, that `run.json` has no key for."""

    matched: dict[str, bool] = field(default_factory=dict)  # Those that had an expect block.
    incomplete: set[str] = field(default_factory=set)  # Some output could not be stored.
    fences: dict[str, str] = field(default_factory=dict)  # What an adopted script was made from.

    def apply(self, entry: Entry) -> None:
        execution = str(entry.get("execution"))
        if entry["type"] == "execute" and "fence" in entry:
            self.fences[execution] = str(entry["fence"])
        elif entry["type"] == "finished":
            if entry.get("expect") is not None:
                self.matched[execution] = bool(entry["expect"])
            if entry.get("incomplete"):
                self.incomplete.add(execution)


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
            record = cls.begin(directory, journal.entries[0])
            for entry in journal.entries[1:]:
                record.apply(entry)
            gem.check_run(record.data)
        except (LookupError, TypeError, ValueError) as error:
            raise RecordError(f"{directory / layout.JOURNAL} does not add up to a run: {error!r}") from error
        return record

    @classmethod
    def begin(cls, directory: Path, opening: Entry) -> RunRecord:
        record = cls(directory, state.opened(opening))
        record.remarks = Remarks()
        return record

    @classmethod
    def list(cls, root: str | os.PathLike[str], slug: str) -> builtins.list[RunRecord]:
        """A runbook's runs, newest first, less any that cannot be read."""
        records = []
        for directory in layout.subdirectories(layout.runbook_dir(Path(os.path.expanduser(root)), slug)):
            with contextlib.suppress(RecordError):
                records.append(cls.load(directory))
        return sorted(records, key=lambda record: (record.started_at, record.id), reverse=True)

    def apply(self, entry: Entry) -> None:
        self.remarks.apply(entry)
        state.apply(self.data, self._by_id, entry)

    @cached_property
    def _by_id(self) -> dict[str, dict[str, Any]]:
        return {execution["id"]: execution for execution in self.executions}

    @cached_property
    def remarks(self) -> Remarks:
        remarks = Remarks()
        for entry in self.entries():
            remarks.apply(entry)
        return remarks

    def entries(self) -> builtins.list[Entry]:
        """The journal as it is on disk now; empty for a run of the gem's."""
        journal = read_journal(self.dir)
        return journal.entries if journal else []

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
        data = self._by_id.get(execution_id)
        return ExecutionRecord(self.dir, data) if data else None

    def execution_records(self) -> builtins.list[ExecutionRecord]:
        return [ExecutionRecord(self.dir, data) for data in self.executions]

    def latest_executions(self) -> dict[str, ExecutionRecord]:
        """Each block's last execution, by block id."""
        return {execution.block_id: execution for execution in self.execution_records()}

    def went_wrong(self, execution: ExecutionRecord) -> bool:
        """It failed, or it succeeded and printed something that its expect block does not allow."""
        return execution.failure or (execution.success and self.remarks.matched.get(execution.id) is False)

    def source(self, execution: ExecutionRecord) -> str | None:
        """The fence that an execution came from, to compare with `Block.fence`."""
        return self.remarks.fences.get(execution.id, execution.code())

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
        return transcript.header(self) + "".join(transcript.section(self, event) for event in self.events)

    def drift(self, runbook: Runbook) -> builtins.list[dict[str, Any]]:
        """Each block that ran and has since `changed` or gone `missing`, with a unified diff."""
        return find_drift(self, runbook)


if TYPE_CHECKING:
    pass


def find_drift(record: RunRecord, runbook: Runbook) -> list[dict[str, Any]]:
    import difflib  # Few commands need it, and every one loads this module.

    drift = []
    for block_id, execution in record.latest_executions().items():
        block = runbook.find_block(block_id)
        then, now = record.source(execution), block.fence if block else None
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


def _lines(code: str) -> list[str]:
    return code.removesuffix("\n").split("\n") if code else []
