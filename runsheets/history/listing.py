"""The newest runs, filtered, a page at a time."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from runsheets import clock
from runsheets.errors import RecordError
from runsheets.history.result import Report, Row, clipped, tally
from runsheets.history.stored import StoredRun, live_status
from runsheets.record import layout
from runsheets.record.layout import RunLocation
from runsheets.record.run import RunRecord

UNAVAILABLE = "unavailable"
STATUSES = ("completed", "partial", "opened", "interrupted", "abandoned", "running", "crashed", UNAVAILABLE)

_Key = tuple[int, str, str]  # When it began, in milliseconds; its id; its slug.


@dataclass(frozen=True)
class RunFilter:
    status: str | None
    engineer: str | None
    since: datetime | None
    failed: bool

    def matches(self, record: RunRecord) -> bool:
        if self.since and record.started_at < self.since:
            return False
        if self.status and live_status(record) != self.status:
            return False
        if self.engineer and self.engineer.casefold() != (StoredRun(record).engineer or "").casefold():
            return False
        return not self.failed or any(map(record.state.went_wrong, record.execution_records()))

    def matches_unreadable(self, began: datetime) -> bool:
        in_time = self.since is None or began >= self.since
        return in_time and self.status in (None, UNAVAILABLE) and not (self.engineer or self.failed)


def list_runs(root: Path, runbook: str | None, wanted: RunFilter, limit: int, cursor: str | None) -> Report:
    known, unreadable = layout.runs_of(root, runbook), list[str]()
    before = None if cursor is None else _read_cursor(cursor)
    found = [each for each in _matches(known, wanted, unreadable) if before is None or each[0] < before]
    page = heapq.nlargest(limit, found)
    next_cursor = "{}:{}:{}".format(*page[-1][0]) if len(found) > len(page) else None
    warnings = (
        [f"{len(unreadable):,} unavailable, and so not matched: see --status unavailable"]
        if unreadable
        else []
    )
    summary = tally(len(found), len(page), cursor=next_cursor, stored=len(known))
    return Report([clipped(_row(location)) for _, location in page], summary, warnings)


def _matches(
    known: list[RunLocation], wanted: RunFilter, unreadable: list[str]
) -> Iterator[tuple[_Key, RunLocation]]:
    """Keep no record in memory, however many runs there are. Those on the page are read again."""
    for location in known:
        try:
            record = RunRecord.load(location.dir)
            began, matched = record.started_at, wanted.matches(record)
        except RecordError:
            began = layout.began(location.dir)[0]
            if not (matched := wanted.matches_unreadable(began)) and began >= (wanted.since or began):
                unreadable.append(location.name)
        if matched:
            yield (round(began.timestamp() * 1000), location.id, location.slug), location


def _read_cursor(cursor: str) -> _Key:
    try:
        began, id, slug = cursor.split(":", 2)
        return int(began), id, slug
    except ValueError as error:
        raise RecordError(f"{cursor!r} is not a cursor that a listing gave") from error


def _row(location: RunLocation) -> Row:
    where = {"run": location.name, "runbook": location.slug, "id": location.id}
    try:
        return overview(StoredRun(RunRecord.load(location.dir))) | where
    except RecordError as error:
        return where | {"status": UNAVAILABLE, "error": str(error)}


def overview(run: StoredRun) -> Row:
    record, summary = run.record, run.record.summary()
    return {
        "run": run.name,
        "runbook": record.runbook,
        "id": record.id,
        "title": record.title,
        "session": record.session,
        "status": run.status,
        "concerns": run.concerns,
        "engineer": run.engineer,
        "why": run.why,
        "started_at": clock.stamp(record.started_at),
        "finished_at": record.finished_at and clock.stamp(record.finished_at),
        "duration": run.duration,
        **{key: summary[key] for key in ("executions", "failures", "unresolved", "steps_done", "last_step")},
        "mismatches": run.state.results()["mismatch"],
        "not_captured": run.state.results()["not_captured"],
    }
