"""A stored run with its journal and its session. Every report on a run starts from this."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from runsheets import clock, humanize
from runsheets.errors import RecordError
from runsheets.history.branches import environment_label
from runsheets.record import finding, layout
from runsheets.record.entries import Entry, Open, Version
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import Event
from runsheets.record.people import author_of, is_assistant, names_in
from runsheets.record.run import RunRecord
from runsheets.record.session import SessionRecord, run_is_live
from runsheets.record.tracked import Attempt, TrackedBlock, TrackedRun, TrackedStep
from runsheets.record.verdict import Verdict

T = TypeVar("T")

UNAVAILABLE = "unavailable"
NOT_APPLICABLE = "not applicable"
UNPLANNED = "unplanned"
OPEN = ("running", "crashed", "unfinished")

_LONGEST_DURATION = 1e10
_MOST_WARNINGS = 5
_CREDIT = re.compile(r" \[by ([^\[\]\n]+)\]\Z")


def session_of(record: RunRecord) -> SessionRecord | None:
    """Search the run's parent directories, so that the session is found if the runs directory has moved."""
    found = (SessionRecord.find(root, record.session) for root in record.dir.absolute().parents)
    return next(filter(None, found), None) if record.session else None


def live_status(record: RunRecord) -> str:
    """The stored status, unless the run's process is gone (`crashed`), or the gem took it to be gone."""
    if record.status not in ("running", "interrupted"):
        return record.status
    if (session := session_of(record)) and session.is_live() and run_is_live(session.root, record):
        return "running"
    if record.status == "interrupted":
        return record.status
    # For a run that was copied elsewhere, there is no way to know whether its session is live.
    return (
        "crashed" if session or str(record.dir).endswith(f"/{record.runbook}/{record.id}") else "unfinished"
    )


def why_of(record: RunRecord) -> str | None:
    """The reason for the run's session."""
    if record.opening and record.opening["why"]:
        return record.opening["why"]
    return session.why if (session := session_of(record)) else None


def headline(verdict: str, status: str) -> str:
    """A verdict in words. That of a live run may yet change."""
    label = verdict.replace("_", " ")
    return f"in progress, {label} so far" if status == "running" else label


def seconds(duration: float | None) -> float | None:
    """A stored duration, or None if it is negative or impossibly long."""
    return duration if duration is not None and 0 <= duration < _LONGEST_DURATION else None


def versions(entries: list[Entry]) -> list[Open | Version]:
    """The entries that each record a version of the runbook."""
    return [entry for entry in entries if entry["type"] == "open" or entry["type"] == "version"]


def _name_resumed(record: RunRecord) -> str | None:
    return "/".join(record.resumes) if record.resumes else None


def _session_note(at: str, text: str) -> Event:
    """`session.json` has no key for a colleague's name, so it is at the end of their text."""
    note = {"type": "note", "at": at, "note": text, "scope": "session"}
    found = _CREDIT.search(text)
    return note | {"note": text[: found.start()], "by": {"name": found[1]}} if found else note


def _distinct(names: Iterable[tuple[T, str]]) -> dict[T, str]:
    """Give those that are present first. What an edit removed may have left its name to something else."""
    named: dict[str, T] = {}
    for each, name in names:
        free = itertools.chain([name, f"{name}-removed"], (f"{name}-removed-{n}" for n in itertools.count(2)))
        named[next(one for one in free if one not in named)] = each
    return {each: name for name, each in named.items()}


@dataclass
class StoredStep:
    """A step as the run last read it, with what was done with it under any slug."""

    tracked: TrackedStep
    slug: str
    position: int | None = None
    executions: list[ExecutionRecord] = field(default_factory=list)  # These two are of this run alone.
    acks: list[Attempt] = field(default_factory=list)
    carried: bool = False  # Its mark was made in a run that this one resumes.
    unplanned: bool = False  # It is no step of the runbook, but holds the unplanned commands.

    @property
    def title(self) -> str:
        return "Unplanned commands" if self.unplanned else self.tracked.title or self.slug

    @property
    def mark(self) -> Event | None:
        return self.tracked.mark.entry if self.tracked.numbered and self.tracked.mark else None

    @property
    def not_applicable(self) -> bool:
        return bool(self.tracked.mark and self.tracked.mark.when)

    @property
    def origin(self) -> tuple[TrackedRun, Event] | None:
        """Where its mark was first made."""
        return self.tracked.mark.origin if self.tracked.numbered and self.tracked.mark else None

    @property
    def attempts(self) -> list[Attempt]:
        """In this run and in those that it resumes."""
        attempts = (each for block in self.tracked.all_blocks for each in block.attempts)
        return sorted(attempts, key=lambda each: each.order)

    @property
    def latest(self) -> list[Attempt]:
        return [each for block in self.tracked.all_blocks for each in block.latest()]

    @property
    def touched(self) -> bool:
        return bool(self.mark or self.executions or self.tracked.last)


class Later(NamedTuple):
    """A run that goes on from another."""

    found: finding.Found
    engineer: str | None
    verdict: str
    status: str

    @property
    def headline(self) -> str:
        return headline(self.verdict, self.status)

    @property
    def verb(self) -> str:
        return "Rolled back" if self.verdict == "rolled_back" else "Resumed"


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

    @classmethod
    def as_far_as_readable(cls, record: RunRecord) -> StoredRun:
        try:
            return cls(record)
        except RecordError:
            return cls(record, damaged=True)

    @cached_property
    def session(self) -> SessionRecord | None:
        return session_of(self.record)

    @property
    def engineer(self) -> str | None:
        if is_assistant(by := self.opening.get("by")):
            return author_of(by or {})
        return self.opening.get("engineer") or (self.session.engineer if self.session else None)

    @cached_property
    def people(self) -> list[str]:
        """Whoever opened the run, and then each other who acted in it. Not those of a run that it resumes."""
        return names_in(self.entries) or [*filter(None, [self.engineer])]

    @property
    def assisted(self) -> bool:
        """Whether an assistant acted in it."""
        return bool(self.entries and self.state.tracker.people.assisted)

    @property
    def is_shared(self) -> bool:
        return len(self.people) > 1 or self.assisted

    @property
    def overridden(self) -> list[str]:
        """The steps whose approval was overridden, in this run or in one that it resumes."""
        approvals = self.state.tracker.people.approvals
        return [*dict.fromkeys(each.step.slug for each in approvals if each.state == "overridden")]

    @property
    def commands(self) -> list[TrackedBlock]:
        """This run's own unplanned commands."""
        return [each for each in self.state.commands if each.latest(self.state.run)]

    @cached_property
    def why(self) -> str | None:
        return why_of(self.record)

    @property
    def host(self) -> str | None:
        return self.opening.get("host") or (self.session.host if self.session else None)

    @property
    def environment(self) -> str:
        """Its name, with whether it is protected and any overrides. Blank if there is none."""
        return environment_label(
            self.state.environment, bool(self.opening.get("protected")), self.state.overrides
        )

    @property
    def notes(self) -> list[Event]:
        return [entry for entry in self.entries if entry["type"] == "note"]

    @cached_property
    def session_notes(self) -> list[Event]:
        """As events. `session.json` also has a copy of each run's notes, and first of all the reason."""
        if self.session is None:
            return []
        notes = Counter((note["at"], note["text"]) for note in self.session.notes[1:])
        for record in self.session.all_runs() if notes else ():
            with contextlib.suppress(RecordError):
                entries = record.journal.entries if record.journal else ()
                notes -= Counter((each["at"], each["note"]) for each in entries if each["type"] == "note")
        return [_session_note(at, text) for at, text in notes.elements()]

    def author(self, event: Event) -> str | None:
        """None for what nobody did, and where it may have been any of several people."""
        by = event.get("by")
        if isinstance(by, dict) and "name" in by:
            return author_of(by)
        if "scope" in event and self.session:  # A colleague may have opened the run.
            return self.session.engineer
        return None if self.is_shared or self.damaged else self.engineer

    @property
    def unfinished(self) -> bool:
        return self.status in OPEN

    @property
    def finished_at(self) -> datetime | None:
        return None if self.unfinished else self.record.finished_at

    @cached_property
    def end(self) -> datetime:
        """When the run finished, or else the last time that it is known to have been open."""
        return self.finished_at or (clock.now() if self.status == "running" else self.record.last_activity())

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
            found += [f"{each.label}: {each.details.missing_output}" for each in lost[-_MOST_WARNINGS:]]
            if (more := len(lost) - _MOST_WARNINGS) > 0:
                found.append(
                    f"some output of {humanize.count(more, 'earlier execution')} could not be stored"
                )
        if self.status == "crashed":
            found.append("the run's process is gone; the next session to start closes it as interrupted")
        return found

    @cached_property
    def verdict(self) -> Verdict:
        return self.state.verdict

    @property
    def headline(self) -> str:
        return headline(self.verdict.state, self.status)

    @cached_property
    def chain(self) -> list[StoredRun]:
        """The runs that it resumes, oldest first, and then itself."""
        earlier = self.record.earlier
        for number, record in enumerate(earlier):
            record.earlier = earlier[:number]  # Or each would read all those before it again.
        return [*map(StoredRun, earlier), self]

    @property
    def resumes(self) -> str | None:
        return _name_resumed(self.record)

    @property
    def missing(self) -> str | None:
        """The run before the first of `chain`, if there was one."""
        return _name_resumed((self.record.earlier or [self.record])[0])

    @cached_property
    def later(self) -> list[Later]:
        """The runs that go on from it, oldest first."""
        later = []
        for found in finding.resumed_by(self.record):
            try:
                run = StoredRun(RunRecord.load(found.dir))
                later.append(Later(found, run.engineer, run.verdict.state, run.status))
            except RecordError:
                later.append(Later(found, None, "unknown", UNAVAILABLE))
        return later

    @cached_property
    def steps(self) -> list[StoredStep]:
        """Every numbered step, and each other document that was used. The gem records only those used."""
        tracker, positions = (
            self.state.tracker,
            {each["slug"]: each["position"] for each in self.state.outline},
        )
        steps = {
            step: StoredStep(step, slug, positions.get(step.slug) if step.present else None)
            for step, slug in _distinct((step, step.slug) for step in tracker.all_steps).items()
        }
        for step in steps.values():
            step.acks = [each for each in step.attempts if each.run is self.state.run and not each.execution]
            step.carried = bool(step.mark) and not (step.origin and step.origin[0] is self.state.run)
        if commands := self.state.commands:  # Their step's name is one that the runbook does not have.
            slug = commands[0].attempts[0].entry["step"]
            steps[tracker.unplanned] = StoredStep(tracker.unplanned, slug, unplanned=True)
        unlisted = dict(tracker.steps)
        for execution in self.record.execution_records():
            if attempt := tracker.attempts.get(execution.id):
                tracked = attempt.block.step
            else:  # Its event has been lost.
                tracked = unlisted.setdefault(execution.step, TrackedStep(execution.step, numbered=False))
            steps.setdefault(tracked, StoredStep(tracked, tracked.slug)).executions.append(execution)
        if self.record.is_test:  # The other steps were never meant to run.
            return [
                each
                for each in steps.values()
                if each.touched or any(b.left_out for b in each.tracked.blocks)
            ]
        return [each for each in steps.values() if each.position or each.touched or each.not_applicable]

    def state_in_words(self, step: StoredStep) -> str:
        return NOT_APPLICABLE if step.not_applicable else self.state_of(step)

    def state_of(self, step: StoredStep) -> str:
        """An unplanned command that fails is often only a look, and fails nothing."""
        return UNPLANNED if step.unplanned else self.state.state_of(step.tracked)

    @cached_property
    def block_ids(self) -> dict[TrackedBlock, str]:
        """Each block's id as the run last read it."""
        steps = [*self.state.tracker.all_steps, self.state.tracker.unplanned]
        blocks = (block for step in steps for block in step.all_blocks)
        return _distinct((block, block.id) for block in sorted(blocks, key=lambda each: not each.present))

    def block_of(self, execution: ExecutionRecord) -> str:
        attempt = self.state.tracker.attempts.get(execution.id)
        return self.block_ids[attempt.block] if attempt else execution.block_id

    def follow(self, other: StoredRun) -> None:
        """Go by the slugs and ids that another run ended with. Call this before reading any."""
        self.verdict  # noqa: B018 (It is of the runbook as this run had it.)
        if (known := versions(other.entries)) and known[-1]["outline"] != self.state.outline:
            self.state.tracker.follow(known[-1]["outline"], known[-1]["version"])
