"""Which steps fail or take long, and which runbooks have not succeeded lately."""

import contextlib
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from runsheets import clock, humanize
from runsheets.errors import RecordError
from runsheets.history.result import Report, Row, bounded, tally
from runsheets.history.stored import StoredRun, StoredStep, seconds
from runsheets.record import finding, layout
from runsheets.record.execution import ExecutionRecord
from runsheets.record.finding import Found
from runsheets.record.gem import time_of
from runsheets.record.grid import grids_of
from runsheets.record.run import RunRecord
from runsheets.record.verdict import VERDICTS


@dataclass
class _Step:
    runs: int = 0
    failures: int = 0
    times: list[float] = field(default_factory=list)
    successes: list[datetime] = field(default_factory=list)

    def add(self, run: StoredRun, step: StoredStep) -> None:
        latest, failed = step.latest, bool(step.tracked.failures())
        done = [step.origin[1]] if step.origin and step.origin[1]["status"] == "done" else []
        if not (latest or done):
            return
        self.runs += 1
        self.failures += failed
        timed = [each.execution for each in latest if each.execution and not each.background]
        if timed and all(seconds(each.duration) is not None for each in timed):
            self.times.append(_time_taken(timed))
        rows = (row for grid in grids_of(run.state.tracker, step.tracked) for row in grid.rows)
        targets_left = not done and any(row.state not in ("ok", "skipped") for row in rows)
        if not (failed or targets_left) and all(each.passed for each in latest):
            ends = [(each.execution and each.execution.finished_at) or time_of(each.entry) for each in latest]
            self.successes.append(max([*ends, *map(time_of, done)]))

    def row(self) -> Row:
        return {
            "runs": self.runs,
            "failures": self.failures,
            "failure_rate": round(self.failures / self.runs, 3) if self.runs else None,
            "median_duration": round(statistics.median(self.times), 3) if self.times else None,
            "last_success": clock.stamp(max(self.successes)) if self.successes else None,
        }


def _time_taken(executions: list[ExecutionRecord]) -> float:
    """Time in which several targets were at work counts once."""
    total, reached = sum(each.duration or 0.0 for each in executions if not each.target), 0.0
    spans = (
        (each.started_at.timestamp(), each.duration or 0.0)
        for each in executions
        if each.target and each.started_at
    )
    for start, length in sorted(spans):
        total += max(start + length - max(start, reached), 0)
        reached = max(reached, start + length)
    return total


class _Runbook:
    """The runs of one file in one environment. A run counts as one with those that it resumes."""

    def __init__(self, runs: list[Found]) -> None:
        self.slug = max((each.slug for each in runs), key=len)  # A library's, if it has one.
        self.path = next((each.path for each in runs if each.path), None)
        self.environment = runs[0].environment
        self.steps: dict[str, _Step] = defaultdict(_Step)
        self.verdicts: Counter[str] = Counter()
        self.began: list[datetime] = []
        self.succeeded: list[datetime] = []
        self._newest = None  # Steps go by the slugs that they had in this run.
        for each in (each for each in runs if each.path):
            with contextlib.suppress(RecordError):
                self._newest = StoredRun(RunRecord.load(each.dir))
                break

    def add(self, run: StoredRun) -> None:
        verdict = "running" if run.status == "running" else run.verdict.state
        self.verdicts[verdict] += 1
        self.began.append(run.record.started_at)
        if verdict == "succeeded":
            self.succeeded.append(run.end)
        if self._newest:
            run.follow(self._newest)
        for step in run.steps:
            self.steps[step.slug].add(run, step)

    def row(self) -> Row:
        return {
            "runbook": self.slug,
            "path": self.path,
            "environment": self.environment,
            "runs": len(self.began),
            "verdicts": {verdict: self.verdicts[verdict] for verdict in VERDICTS},
            "running": self.verdicts["running"],
            "completed": len(self.succeeded),
            "last_run": clock.stamp(max(self.began)),
            "last_completed": clock.stamp(max(self.succeeded)) if self.succeeded else None,
        }


def stats(root: Path, runbook: str | None) -> Report:
    named = {each.dir: each.name for each in layout.runs_of(root, runbook)}
    found = [*filter(None, (finding.read_opening(each.dir, each.slug) for each in layout.all_runs(root)))]
    files = [
        runs for runs in finding.by_file_and_environment(found) if any(each.dir in named for each in runs)
    ]
    books = [_Runbook(runs) for runs in files]
    resumed, counted = {each.resumes for each in found}, set[Path]()
    unreadable = {named[directory] for directory in named.keys() - {each.dir for each in found}}
    runs = [(each, book) for runs, book in zip(files, books, strict=True) for each in runs]
    # The last of each chain comes first, and counts for the rest.
    for each, book in sorted(runs, key=lambda pair: (pair[0].slug, pair[0].dir.name) in resumed):
        if each.dir not in counted:
            try:
                book.add(run := StoredRun(RunRecord.load(each.dir)))
                counted.update(earlier.dir for earlier in run.record.earlier)
            except RecordError:
                unreadable.add(each.name)
    books = [book for book in books if book.began]
    books.sort(key=lambda book: (bool(book.succeeded), max(book.succeeded or [min(book.began)])))
    rows = [
        {
            "runbook": book.slug,
            "path": book.path,
            "environment": book.environment,
            "step": slug,
            **book.steps[slug].row(),
        }
        for book in sorted(books, key=lambda book: (book.slug, book.path or "", book.environment or ""))
        for slug in sorted(book.steps)
    ]
    data = {"steps": bounded(rows), "runbooks": bounded([book.row() for book in books])}
    warnings = [f"left out, as unavailable: {humanize.some(sorted(unreadable))}"] if unreadable else []
    return Report(data, tally(len(rows) + len(books), sum(map(len, data.values()))), warnings)
