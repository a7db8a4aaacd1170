"""Which steps fail or take long, and which runbooks have not succeeded lately."""

import contextlib
import hashlib
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from runsheets import clock, humanize, limits
from runsheets.errors import RecordError
from runsheets.history.cache import RunCache
from runsheets.history.result import Report, Row, bounded, tally
from runsheets.history.stored import StoredRun, StoredStep, seconds, versions
from runsheets.record import finding, layout
from runsheets.record.execution import ExecutionRecord
from runsheets.record.finding import Found
from runsheets.record.gem import time_of
from runsheets.record.grid import grids_of
from runsheets.record.run import RunRecord
from runsheets.record.tracked import WRONG
from runsheets.record.verdict import VERDICTS

_TREND_RUNS = 50


class _Sample(NamedTuple):
    """How one step went in one run."""

    seconds: float | None
    result: Literal["succeeded", "retried", "failed", "unfinished"]  # `retried` is a success after a failure.
    succeeded_at: str | None = None


def _sample(run: StoredRun, step: StoredStep) -> _Sample | None:
    latest = step.latest
    done = [step.origin[1]] if step.origin and step.origin[1]["status"] == "done" else []
    if not (latest or done):
        return None
    timed = [each.execution for each in latest if each.execution and not each.background]
    took = _time_taken(timed) if timed and all(seconds(each.duration) is not None for each in timed) else None
    if step.tracked.failures():
        return _Sample(took, "failed")
    rows = (row for grid in grids_of(run.state.tracker, step.tracked) for row in grid.rows)
    targets_left = not done and any(row.state not in ("ok", "skipped") for row in rows)
    if targets_left or not all(each.passed for each in latest):
        return _Sample(took, "unfinished")
    ends = [(each.execution and each.execution.finished_at) or time_of(each.entry) for each in latest]
    retried = any(each.result in WRONG for each in step.attempts)
    at = max([*ends, *map(time_of, done)])
    return _Sample(took, "retried" if retried else "succeeded", at.isoformat())


class _Facts(NamedTuple):
    """All that the statistics need of one run. It is cached, so it holds no value, code or output."""

    verdict: str
    began: str
    ended: str | None  # Only if it succeeded.
    unplanned: int
    overridden: bool
    earlier: list[str]  # The directories of the runs that it resumes.
    samples: dict[str, _Sample | None]  # By step.


@dataclass
class _Step:
    samples: dict[str, _Sample] = field(default_factory=dict)  # By run.

    def row(self) -> Row:
        samples = self.samples.values()
        failures = sum(each.result == "failed" for each in samples)
        times = [each.seconds for each in samples if each.seconds is not None]
        successes = [clock.parse(each.succeeded_at) for each in samples if each.succeeded_at]
        return {
            "runs": len(samples),
            "failures": failures,
            "failure_rate": round(failures / len(samples), 3) if samples else None,
            "median_duration": round(statistics.median(times), 3) if times else None,
            "last_success": clock.stamp(max(successes)) if successes else None,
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
        self.titles: dict[str, str] = {}  # Only of the runs that were read, and not found in a cache.
        self.verdicts: Counter[str] = Counter()
        self.began: dict[str, datetime] = {}  # By run.
        self.succeeded: list[datetime] = []
        self.unplanned = self.overridden = 0
        self._newest = None  # Steps go by the slugs that they had in this run.
        for each in (each for each in runs if each.path):
            with contextlib.suppress(RecordError):
                self._newest = StoredRun(RunRecord.load(each.dir))
                break
        known = versions(self._newest.entries) if self._newest else None
        followed = known[-1]["outline"] if known else None
        self.outline_hash = hashlib.sha256(ascii(followed).encode()).hexdigest()[:16]

    def facts_of(self, run: StoredRun) -> _Facts:
        verdict = "running" if run.status == "running" else run.verdict.state
        ended = run.end.isoformat() if verdict == "succeeded" else None
        if self._newest:
            run.follow(self._newest)
        steps = [step for step in run.steps if not step.unplanned]
        self.titles = {step.slug: step.title for step in steps} | self.titles
        return _Facts(
            verdict,
            run.record.started_at.isoformat(),
            ended,
            len(run.state.commands),
            bool(run.overridden),
            [str(each.dir) for each in run.record.earlier],
            {step.slug: _sample(run, step) for step in steps},
        )

    def add(self, name: str, facts: _Facts) -> None:
        self.verdicts[facts.verdict] += 1
        self.began[name] = clock.parse(facts.began)
        if facts.ended:
            self.succeeded.append(clock.parse(facts.ended))
        self.unplanned += facts.unplanned
        self.overridden += facts.overridden
        for slug, sample in facts.samples.items():
            known = self.steps[slug]
            if sample:
                known.samples[name] = _Sample(*sample)  # From the cache it comes as a list.

    def row(self) -> Row:
        return {
            "runbook": self.slug,
            "path": self.path,
            "environment": self.environment,
            "runs": len(self.began),
            "verdicts": {verdict: self.verdicts[verdict] for verdict in VERDICTS},
            "unplanned": self.unplanned,
            "approvals_overridden": self.overridden,
            "running": self.verdicts["running"],
            "completed": len(self.succeeded),
            "last_run": clock.stamp(max(self.began.values())),
            "last_completed": clock.stamp(max(self.succeeded)) if self.succeeded else None,
        }


def _read(
    root: Path, runbook: str | None, environment: str | None = None, most: int | None = None
) -> tuple[list[_Runbook], list[str]]:
    """The runbooks with the `most` newest runs of each, and any warnings."""
    every = layout.all_runs(root)
    cache = RunCache(root, "stats", every if most is None else ())  # A few runs need none.
    named = {each.dir: each.name for each in layout.runs_of(root, runbook, every)}
    found = [*filter(None, (finding.read_opening(each.dir, each.slug) for each in every))]
    files = [
        runs
        for runs in finding.by_file_and_environment(found)
        if any(each.dir in named for each in runs) and environment in (None, runs[0].environment)
    ]
    books = [_Runbook(runs) for runs in files]
    resumed, counted = {each.resumes for each in found}, set[Path]()
    unreadable = {named[directory] for directory in named.keys() - {each.dir for each in found}}
    runs = [(each, book) for runs, book in zip(files, books, strict=True) for each in runs]
    # The last of each chain comes first, and counts for the rest.
    for each, book in sorted(runs, key=lambda pair: (pair[0].slug, pair[0].dir.name) in resumed):
        if each.dir not in counted and len(book.began) != most:
            try:
                facts = _Facts(*cache.answer(each.dir, book.facts_of, book.outline_hash))
                book.add(each.name, facts)
                counted.update(map(Path, facts.earlier))
            except RecordError:
                unreadable.add(each.name)
    cache.save()
    warnings = [f"left out, as unavailable: {humanize.some(sorted(unreadable))}"] if unreadable else []
    return [book for book in books if book.began], warnings


def stats(root: Path, runbook: str | None) -> Report:
    books, warnings = _read(root, runbook)
    books.sort(key=lambda book: (bool(book.succeeded), max(book.succeeded or [min(book.began.values())])))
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
    return Report(data, tally(len(rows) + len(books), sum(map(len, data.values()))), warnings)


def trends(root: Path, runbook: str, environment: str | None) -> Report:
    """For each file and environment: its runs, the oldest first, and each step with a point for each run."""
    books, warnings = _read(root, runbook, environment, _TREND_RUNS)
    data, room = [], limits.ROWS
    for book in sorted(books, key=lambda book: (book.slug, book.path or "", book.environment or "")):
        names = sorted(book.began, key=book.began.__getitem__)
        steps = [
            {
                "step": slug,
                "title": book.titles[slug],
                **step.row(),
                "points": [_point(step, each) for each in names],
            }
            for slug, step in sorted(book.steps.items())[:room]
        ]
        room -= len(steps)
        runs = [{"run": name, "started_at": clock.stamp(book.began[name])} for name in names]
        where = {"runbook": book.slug, "path": book.path, "environment": book.environment}
        data.append(where | {"runs": runs, "steps": bounded(steps)})
    counted = sum(len(book.steps) for book in books)
    return Report(data, tally(counted, limits.ROWS - room, most_runs=_TREND_RUNS), warnings)


def _point(step: _Step, run: str) -> Row | None:
    sample = step.samples.get(run)
    return {"duration": sample.seconds, "result": sample.result} if sample else None
