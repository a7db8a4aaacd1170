"""A runbook file's earlier runs, cached, and when each of its blocks last succeeded."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from runsheets.errors import RecordError
from runsheets.history.stored import OPEN, UNAVAILABLE, StoredRun, headline, live_status, seconds
from runsheets.record import finding, layout
from runsheets.record.entries import StepOutline
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import time_of
from runsheets.record.outline import outline_of
from runsheets.record.run import RunRecord
from runsheets.record.tracked import Attempt, Code
from runsheets.record.verdict import Verdict
from runsheets.runbook import Block, Runbook, step_name

USUAL_OF = 20  # A block's usual time is the median of its latest successes, this many at most.
SEARCHED = 50  # See `Past._searched`.


class Sketch(NamedTuple):
    """What `run.json` says, which is much quicker to read than the journal."""

    worked: bool
    completed: bool = False
    blocks: frozenset[str] = frozenset()  # The ids of those that were tried, less their steps' numbers.


class Summary(NamedTuple):
    verdict: Verdict
    status: str
    people: list[str]
    end: datetime

    @property
    def headline(self) -> str:
        return headline(self.verdict.state, self.status)


class PastRun:
    """One run, read no further than it has to be, and small enough to keep in memory."""

    def __init__(self, found: finding.Found) -> None:
        self.found, self.dir, self.name, self.started_at = found, found.dir, found.dir.name, found.began
        self.environment = found.environment
        self.settled = found.readable  # Nothing that has been read of it can change.
        self._tries: tuple[str, dict[str, list[LastTime]]] = "", {}

    def load(self) -> RunRecord | None:
        """Return None for a damaged record, so that an earlier run cannot keep a page from loading."""
        return stored.record if (stored := self._stored()) else None

    def _stored(self) -> StoredRun | None:
        try:
            stored = StoredRun(RunRecord.load(self.dir))
        except RecordError:
            stored = None
        if stored is None or stored.unfinished:
            self.settled = False
        return stored

    @cached_property
    def sketch(self) -> Sketch:
        try:
            status = live_status(record := RunRecord.load(self.dir))
        except RecordError:
            self.settled = False
            return Sketch(worked=True)
        if status in OPEN:
            self.settled = False
        ids = [*record.acks, *(each["block_id"] for each in record.executions)]
        blocks = frozenset(map(step_name, {*ids, *(id.partition("@")[0] for id in ids)}))  # BLOCK@TARGET
        return Sketch(record.did_anything or bool(self.found.resumes), record.status == "completed", blocks)

    @cached_property
    def summary(self) -> Summary:
        if stored := self._stored():
            return Summary(stored.verdict, stored.status, stored.people, stored.end)
        return Summary(Verdict("unknown", ["the record cannot be read"]), UNAVAILABLE, [], self.started_at)

    def tries(self, version: str, outline: Callable[[], list[StepOutline]]) -> dict[str, list[LastTime]]:
        """What it did with each block, newest first, by the block's id in that version of the runbook."""
        known, tries = self._tries
        if known != version:
            tries = {}
            if stored := self._stored():
                (tracker := stored.state.tracker).follow(outline(), version)
                for id, block in tracker.blocks.items():
                    own = [
                        each for each in reversed(block.by_target.get(None, [])) if each.run is tracker.run
                    ]
                    if on_targets := [each for each in block.latest(tracker.run) if each.target]:
                        own = sorted([*own, _typical(on_targets)], key=lambda each: -each.order)
                    tries[id] = [self._try(each, stored.author(each.entry)) for each in own]
            self._tries = version, tries
        return tries

    def _try(self, attempt: Attempt, by: str | None) -> LastTime:
        execution, at = attempt.execution, time_of(attempt.entry)
        if not attempt.passed or (execution and not execution.ended):
            return LastTime(self, at, by, "tried", attempt.code, target=attempt.target)
        outcome, ended = ("succeeded", execution.finished_at or at) if execution else ("confirmed", at)
        changed = attempt.code.differs(attempt.block.code)
        return LastTime(self, ended, by, outcome, attempt.code, execution, changed=changed)


def _typical(attempts: list[Attempt]) -> Attempt:
    """One target stands for a run: any that did not succeed, or else the one that took the median time."""
    for each in attempts:
        if not each.passed or (each.execution and not each.execution.ended):
            return each
    by_time = sorted(attempts, key=lambda each: (each.execution and each.execution.duration) or 0)
    return by_time[len(by_time) // 2]


@dataclass(frozen=True)
class LastTime:
    """A block's last success or confirmation. If it has neither, its last attempt."""

    run: PastRun
    at: datetime
    by: str | None
    outcome: str  # succeeded, confirmed or tried
    code: Code
    execution: ExecutionRecord | None = None
    usual_seconds: float | None = None
    changed: bool = False  # Whether its code has changed since.
    target: str | None = None  # One on which a try did not succeed.


@dataclass(frozen=True)
class Past:
    runbook: Runbook
    runs: list[PastRun]  # Newest first. Of the runbook's environment or, until one is chosen, of them all.
    tests: list[PastRun] = field(default_factory=list)  # The newest in each environment.

    @cached_property
    def resumed(self) -> set[PastRun]:
        """Those that a later run goes on from."""
        names = {run.found.resumes for run in self.runs}
        return {run for run in self.runs if (run.found.slug, run.name) in names}

    @property
    def last_worked(self) -> PastRun | None:
        return next((run for run in self.runs if run.sketch.worked), None)

    @property
    def last_succeeded(self) -> PastRun | None:
        """Not one that is still open, or that was rolled back later."""
        for run in self._searched(lambda sketch: sketch.completed):
            if run not in self.resumed and run.summary.headline == "succeeded":
                return run
        return None

    def without(self, directory: Path) -> Past:
        return replace(self, runs=[run for run in self.runs if run.dir != directory])

    def of_block(self, block: Block) -> LastTime | None:
        if self.runbook.environments and not self.runbook.environment:
            return None
        tries, newest = self._tries(block), None
        for last in tries:
            if last.outcome == "confirmed":
                return last
            if last.execution:
                alike = (each.execution for each in tries if not each.code.differs(last.code))
                latest = [last.execution, *itertools.islice(filter(None, alike), USUAL_OF - 1)]
                usual = statistics.median(seconds(each.duration) or 0.0 for each in latest)
                return replace(last, usual_seconds=usual)
            newest = newest or last
        return newest

    def _tries(self, block: Block) -> Iterator[LastTime]:
        name = step_name(block.id)
        for run in self._searched(lambda sketch: name in sketch.blocks):
            yield from run.tries(self.runbook.version, lambda: self._outline).get(block.id, ())

    @cached_property
    def _outline(self) -> list[StepOutline]:
        return outline_of(self.runbook)

    def _searched(self, likely: Callable[[Sketch], bool]) -> Iterator[PastRun]:
        """The newest runs that did anything, then as many likely ones: a page cannot read every journal."""
        worked = (run for run in self.runs if run.sketch.worked)
        yield from itertools.islice(worked, SEARCHED)
        yield from itertools.islice((run for run in worked if likely(run.sketch)), SEARCHED)


class Index:
    """Safe to share between threads: at worst, two of them read the same run."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[str, dict[str, PastRun]] = {}  # By slug and name.

    def past(self, runbook: Runbook) -> Past:
        runs = [run for slug in finding.slugs_of(runbook) for run in self._runs(slug)]
        places = {(run.found.slug, run.found.path): run.found for run in runs}
        own = {place for place, found in places.items() if found.is_of(runbook)}
        runs = [run for run in runs if (run.found.slug, run.found.path) in own]
        runs.sort(key=lambda run: (run.started_at, run.name), reverse=True)
        if runbook.environment or not runbook.environments:
            runs = [
                run for run in runs if run.environment == runbook.environment_name or not run.found.readable
            ]
        tests = {run.environment: run for run in reversed(runs) if run.found.is_test}
        newest_first = sorted(tests.values(), key=lambda run: run.started_at, reverse=True)
        return Past(runbook, [run for run in runs if not run.found.is_test], newest_first)

    def _runs(self, slug: str) -> list[PastRun]:
        known, runs = self._known.get(slug, {}), []
        for directory in layout.subdirectories(layout.runbook_dir(self._root, slug)):
            if (run := known.get(directory.name)) and run.settled:
                runs.append(run)
            elif found := finding.read_opening(directory, slug):
                runs.append(PastRun(found))
        self._known[slug] = {run.name: run for run in runs}
        return runs
