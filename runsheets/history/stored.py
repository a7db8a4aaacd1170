"""A run together with its journal and its session: what every question about one starts from."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from runsheets import clock, humanize
from runsheets.record import layout
from runsheets.record.entries import checked_journal
from runsheets.record.execution import ExecutionRecord
from runsheets.record.journal import Entry
from runsheets.record.run import Remarks, RunRecord
from runsheets.record.session import SessionRecord

_LONGEST_DURATION = 1e10


def session_of(record: RunRecord) -> SessionRecord | None:
    """Looked for above the run, so that it is found wherever the runs directory has moved."""
    found = (SessionRecord.find(root, record.session) for root in record.dir.absolute().parents)
    return next(filter(None, found), None) if record.session else None


def standing(record: RunRecord) -> str:
    """The status; for a run that is still marked running, what the liveness check makes of it."""
    if record.status != "running":
        return record.status
    if session := session_of(record):
        return "running" if session.is_live() else "crashed"
    # A copy that was taken away from its session cannot tell whether that still lives.
    return "crashed" if str(record.dir).endswith(f"/{record.runbook}/{record.id}") else "unfinished"


def seconds(duration: float | None) -> float | None:
    """A stored duration, unless it is one that no clock gave."""
    return duration if duration is not None and 0 <= duration < _LONGEST_DURATION else None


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

    @property
    def latest(self) -> list[ExecutionRecord]:
        return list({execution.block_id: execution for execution in self.executions}.values())


class StoredRun:
    def __init__(self, record: RunRecord, *, damaged: bool = False) -> None:
        """With `damaged`, the journal is known to be unreadable, and `run.json` speaks alone."""
        self.record, self.damaged = record, damaged
        self.name = f"{record.runbook}/{record.id}"
        if damaged:
            record.remarks = Remarks()
        self.journal = None if damaged else checked_journal(record.dir)
        self.entries: list[Entry] = self.journal.entries if self.journal else []
        self.opening: Entry = self.entries[0] if self.entries else {}
        self.status = standing(record)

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
        """As late as the run is known to have lasted."""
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
        if lost := len(self.record.remarks.incomplete):
            found.append(f"some output of {humanize.count(lost, 'execution')} could not be stored")
        if self.status == "crashed":
            found.append("the run's process is gone; the next session to start closes it as interrupted")
        return found

    def result(self, execution: ExecutionRecord) -> str:
        """One of ok, failed, mismatch, stopped, running and unknown."""
        if not execution.ended:
            return "running" if self.status == "running" else "unknown"
        if self.record.went_wrong(execution):
            return "failed" if execution.failure else "mismatch"
        return "ok" if execution.success else "stopped" if execution.state == "stopped" else "unknown"

    def outcome(self, execution: ExecutionRecord) -> str:
        """The same in words, with the exit status or the error."""
        spelt = {"mismatch": "output not as expected", "unknown": "outcome unknown", "running": "running"}
        return humanize.clip(spelt.get(self.result(execution), execution.verdict))

    @cached_property
    def unresolved(self) -> Counter[str]:
        """The results of each block's latest execution."""
        return Counter(map(self.result, self.record.latest_executions().values()))

    @property
    def concerns(self) -> list[str]:
        """What `completed` alone would hide."""
        counts = {
            ("unresolved failure", None): self.unresolved["failed"],
            ("expect mismatch", "expect mismatches"): self.unresolved["mismatch"],
            ("unknown outcome", None): self.unresolved["unknown"],
            ("skipped step", None): [*self.record.steps.values()].count("skipped"),
        }
        return [humanize.count(number, *nouns) for nouns, number in counts.items() if number]

    @property
    def verdict(self) -> str:
        return f"{self.status}, with {', '.join(self.concerns)}" if self.concerns else self.status

    @cached_property
    def steps(self) -> list[StoredStep]:
        """Every numbered step, and each other document that was used. The gem records only those used."""
        outlines = [entry["outline"] for entry in self.entries if entry["type"] in ("open", "version")]
        titles = {step["slug"]: step["title"] for outline in outlines for step in outline}
        steps = {
            step["slug"]: StoredStep(step["slug"], step["title"], step.get("position"))
            for step in (outlines[-1] if outlines else ())
        }

        def step(slug: str) -> StoredStep:
            return steps.setdefault(slug, StoredStep(slug, titles.get(slug, slug)))

        for event in list(self.record.events):
            if event["type"] == "step":
                step(event["step"]).mark = event
            elif event["type"] == "ack":
                step(event["step"]).acks.append(event)
            elif event["type"] == "execute":
                step(event["step"])
        for execution in self.record.execution_records():
            step(execution.step).executions.append(execution)
        return [each for each in steps.values() if each.position or each.touched]

    def state(self, step: StoredStep) -> str:
        if step.mark:
            return str(step.mark["status"])
        return "failed" if self.went_wrong(step) else "ran" if step.touched else "untouched"

    def went_wrong(self, step: StoredStep) -> bool:
        return any(map(self.record.went_wrong, step.latest))
