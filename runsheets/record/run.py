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
from runsheets.record.entries import Open
from runsheets.record.execution import ExecutionRecord, failed
from runsheets.record.files import read_json
from runsheets.record.journal import Contents, read_journal
from runsheets.record.outline import outline_of
from runsheets.record.state import RunState
from runsheets.record.tracked import TrackedBlock
from runsheets.record.tracker import Tracker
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
            state = RunState.opened(directory, journal.opening)
            for entry in journal.entries[1:]:
                state.apply(entry)
            gem.check_run(state.data)
        except (LookupError, TypeError, ValueError) as error:
            raise RecordError(f"{directory / layout.JOURNAL} does not add up to a run: {error!r}") from error
        record = cls(directory, state.data)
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
        return self.read_state()

    def read_state(self) -> RunState:
        """A state of the caller's own, to go on from."""
        tracker, chain = Tracker(), [*self.earlier, self]
        if missing := chain[0].resumes:
            tracker.gaps.append(f"run {missing[1]}, which was resumed, is missing or cannot be read")
        for record in chain:
            try:
                state = RunState(
                    record.dir, record.data, record.journal.entries if record.journal else (), tracker
                )
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise RecordError(f"{record.dir} does not add up to a run: {error!r}") from error
            if damage := record.damage():
                tracker.gaps.append(f"the record of run {record.id} is damaged: {damage}")
        return state

    def state_against(self, runbook: Runbook) -> RunState:
        """What the run did, under the slugs and ids that the runbook has now."""
        state = self.read_state()
        state.tracker.follow(outline_of(runbook), runbook.version)
        return state

    @property
    def opening(self) -> Open | None:
        return self.journal.opening if self.journal else None

    @property
    def environment(self) -> str | None:
        return self.opening.get("environment") if self.opening else None

    @property
    def is_test(self) -> bool:
        """Whether `runsheets test` made it. Of most runs, that is known without reading the journal."""
        return self.kind == "verify" and bool(self.opening and self.opening.get("test"))

    @property
    def is_blank(self) -> bool:
        """Whether it has no runbook."""
        return bool(self.opening and self.opening.get("blank"))

    @property
    def resumes(self) -> tuple[str, str] | None:
        """The slug and id of the run that this one resumes."""
        if self.opening is None or "resumes" not in self.opening:
            return None
        return self.opening.get("resumes_runbook", self.runbook), self.opening["resumes"]

    @property
    def root(self) -> Path:
        """The runs directory, unless the run has been copied out of it."""
        return Path(os.path.abspath(self.dir / ("../" * (self.runbook.count("/") + 2))))

    @cached_property
    def earlier(self) -> builtins.list[RunRecord]:
        """The runs that this one goes on from, oldest first, as far back as they can be read."""
        chain, root, record = {self.dir: self}, self.root, self
        with contextlib.suppress(RecordError):
            while record.resumes:
                slug, id = record.resumes
                same = slug == record.runbook  # Then it is found wherever the two have been copied.
                directory = layout.runbook_dir(
                    record.dir.parent if same else root, id if same else f"{slug}/{id}"
                )
                if directory is None or directory in chain:
                    break
                record = RunRecord.load(directory)
                record.journal  # noqa: B018 (One that cannot be read is left out.)
                chain[directory] = record
        return [*chain.values()][:0:-1]

    def damage(self) -> str | None:
        """A sign that the journal has lost entries, short of all that `history verify` checks."""
        journal = self.journal
        if journal is None:
            return (
                f"{layout.JOURNAL} is missing or unreadable"
                if os.path.lexists(self.dir / layout.VERSIONS)
                else None
            )
        if journal.broken_at:
            return f"the chain of {layout.JOURNAL} breaks at line {journal.broken_at}"
        return f"{layout.JOURNAL} was cut short" if not journal.closing and is_cut_short(self.dir) else None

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
        return transcript.own_header(self.state) + "".join(sections)

    def drift(self, runbook: Runbook) -> builtins.list[dict[str, Any]]:
        """Each block that ran and has since `changed` or gone `missing`, with a unified diff."""
        import difflib  # Few commands need it, and every one loads this module.

        drift: dict[TrackedBlock, dict[str, Any]] = {}
        state = self.state_against(runbook)
        attempts = (state.tracker.attempts[each.id] for each in state.latest_executions())
        # Targets that ran before an edit and after it have different code.
        for attempt in {(each.block, each.code): each for each in attempts}.values():
            tracked, execution = attempt.block, state.executions[attempt.entry["execution"]]
            block = runbook.find_block(tracked.id) if tracked.present else None
            then, now = execution.source(), block.fence if block else None
            if then is None or then == now:
                continue
            lines = difflib.unified_diff(_lines(then), _lines(now or ""), "as it ran", "now", lineterm="")
            drift[tracked] = {
                "block_id": execution.block_id,
                "step": execution.step,
                "status": "changed" if block else "missing",
                "recorded": then,
                "current": now,
                "diff": "\n".join(lines),
            }
        return [*drift.values()]


def is_cut_short(directory: Path) -> bool:
    """Whether `run.json` knows more than the journal, which is always written first."""
    try:
        view = read_json(directory / layout.RUN_JSON)  # First, as a live run goes on meanwhile.
        gem.check_run(view)
        journal = read_journal(directory)
    except (RecordError, ValueError):
        return False
    if journal is None or journal.closing:
        return False
    known, kept = (
        sum(each["type"] in ("execute", "step", "ack") for each in events)
        for events in (view.get("events") or (), journal.entries)
    )
    return known > kept or view["status"] not in ("running", "interrupted")  # The gem may have closed it so.


def _lines(code: str) -> list[str]:
    return code.removesuffix("\n").split("\n") if code else []
