"""A stored run with its journal and its session. Every report on a run starts from this."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from runsheets import clock, humanize
from runsheets.record import layout
from runsheets.record.entries import Entry, Open, Version
from runsheets.record.execution import ExecutionRecord
from runsheets.record.run import RunRecord
from runsheets.record.session import SessionRecord

_LONGEST_DURATION = 1e10
_MOST_WARNINGS = 5


def session_of(record: RunRecord) -> SessionRecord | None:
    """Search the run's parent directories, so that the session is found if the runs directory has moved."""
    found = (SessionRecord.find(root, record.session) for root in record.dir.absolute().parents)
    return next(filter(None, found), None) if record.session else None


def live_status(record: RunRecord) -> str:
    """The stored status, except that a `running` run whose session has died is `crashed`."""
    if record.status != "running":
        return record.status
    if session := session_of(record):
        return "running" if session.is_live() else "crashed"
    # For a run that was copied elsewhere, there is no way to know whether its session is live.
    return "crashed" if str(record.dir).endswith(f"/{record.runbook}/{record.id}") else "unfinished"


def seconds(duration: float | None) -> float | None:
    """A stored duration, or None if it is negative or impossibly long."""
    return duration if duration is not None and 0 <= duration < _LONGEST_DURATION else None


def versions(entries: list[Entry]) -> list[Open | Version]:
    """The entries that each record a version of the runbook."""
    return [entry for entry in entries if entry["type"] == "open" or entry["type"] == "version"]


@dataclass
class StoredStep:
    slug: str
    title: str
    position: int | None = None
    mark: dict[str, Any] | None = None  # The last `step` event.
    executions: list[ExecutionRecord] = field(default_factory=list)
    acks: list[dict[str, Any]] = field(default_factory=list)

    @property
    def touched(self) -> bool:
        return bool(self.mark or self.executions or self.acks)


class StoredRun:
    def __init__(self, record: RunRecord, *, damaged: bool = False) -> None:
        """With `damaged`, the journal is known to be unreadable, and only `run.json` is used."""
        self.record, self.damaged = record, damaged
        self.name = f"{record.runbook}/{record.id}"
        if damaged:
            record.journal = None
        self.journal, self.state = record.journal, record.state
        self.entries = self.journal.entries if self.journal else []
        self.opening: Mapping[str, Any] = self.entries[0] if self.entries else {}
        self.status = live_status(record)
        self.state.run.live = self.status == "running"

    @cached_property
    def session(self) -> SessionRecord | None:
        return session_of(self.record)

    @property
    def engineer(self) -> str | None:
        return self.opening.get("engineer") or (self.session.engineer if self.session else None)

    @property
    def why(self) -> str | None:
        return self.opening.get("why") or (self.session.why if self.session else None)

    @property
    def host(self) -> str | None:
        return self.opening.get("host") or (self.session.host if self.session else None)

    @property
    def notes(self) -> list[dict[str, Any]]:
        """What the operator wrote in the session after giving the reason, as events."""
        notes = self.session.notes[1:] if self.session else []
        return [{"type": "note", "at": note["at"], "note": note["text"]} for note in notes]

    @property
    def unfinished(self) -> bool:
        return self.record.status == "running"

    @cached_property
    def end(self) -> datetime:
        """When the run finished, or else the last time that it is known to have been open."""
        known = clock.now() if self.status == "running" else self.record.last_activity()
        return self.record.finished_at or known

    @property
    def duration(self) -> float:
        return clock.seconds_between(self.record.started_at, self.end)

    @property
    def warnings(self) -> list[str]:
        if self.damaged:
            return [
                f"the journal cannot be read, so this is from {layout.RUN_JSON} alone and shows no mismatch"
            ]
        found = []
        if self.journal and self.journal.torn:
            found.append(f"the last line of {layout.JOURNAL} is torn, and is left out")
        if self.journal and self.journal.broken_at:
            found.append(f"the chain of {layout.JOURNAL} breaks at line {self.journal.broken_at}")
        if lost := [each for each in self.state.executions.values() if each.details.incomplete]:
            found += [f"{each.block_id}: {each.details.missing_output}" for each in lost[-_MOST_WARNINGS:]]
            if (more := len(lost) - _MOST_WARNINGS) > 0:
                found.append(
                    f"some output of {humanize.count(more, 'earlier execution')} could not be stored"
                )
        if self.status == "crashed":
            found.append("the run's process is gone; the next session to start closes it as interrupted")
        return found

    @cached_property
    def concerns(self) -> list[str]:
        return self.state.concerns()

    @property
    def verdict(self) -> str:
        return f"{self.status}, with {', '.join(self.concerns)}" if self.concerns else self.status

    @cached_property
    def steps(self) -> list[StoredStep]:
        """Every numbered step, and each other document that was used. The gem records only those used."""
        titles = {step["slug"]: step["title"] for each in versions(self.entries) for step in each["outline"]}
        steps = {
            step["slug"]: StoredStep(step["slug"], step["title"], step.get("position"))
            for step in self.state.outline
        }

        def step(slug: str) -> StoredStep:
            return steps.setdefault(slug, StoredStep(slug, titles.get(slug, slug)))

        for event in list(self.record.events):
            if event["type"] == "step" and self.state.mark(event["step"]):
                step(event["step"]).mark = event
            elif event["type"] == "ack":
                step(event["step"]).acks.append(event)
            elif event["type"] == "execute":
                step(event["step"])
        for execution in self.record.execution_records():
            step(execution.step).executions.append(execution)
        return [each for each in steps.values() if each.position or each.touched]
