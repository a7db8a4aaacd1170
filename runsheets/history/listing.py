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

    def takes(self, record: RunRecord) -> bool:
        if (self.since and record.started_at < self.since) or (
            self.status and live_status(record) != self.status
        ):
            return False
        if self.engineer and self.engineer.casefold() != (StoredRun(record).engineer or "").casefold():
            return False
        return not self.failed or any(map(record.state.went_wrong, record.execution_records()))

    def takes_unreadable(self, began: datetime) -> bool:
        in_time = self.since is None or began >= self.since
        return in_time and self.status in (None, UNAVAILABLE) and not (self.engineer or self.failed)


def list_runs(root: Path, runbook: str | None, wanted: RunFilter, limit: int, cursor: str | None) -> Report:
    known, unjudged = layout.runs_of(root, runbook), list[str]()
    before = None if cursor is None else _read_cursor(cursor)
    found = [each for each in _matches(known, wanted, unjudged) if before is None or each[0] < before]
    page = heapq.nlargest(limit, found)
    onward = "{}:{}:{}".format(*page[-1][0]) if len(found) > len(page) else None
    warnings = (
        [f"{len(unjudged):,} unavailable, and so not matched: see --status unavailable"] if unjudged else []
    )
    summary = tally(len(found), len(page), cursor=onward, stored=len(known))
    return Report([clipped(_row(place)) for _, place in page], summary, warnings)


def _matches(
    known: list[RunLocation], wanted: RunFilter, unjudged: list[str]
) -> Iterator[tuple[_Key, RunLocation]]:
    """No record is kept: those of the one page are read again, so that memory does not grow with the runs."""
    for place in known:
        try:
            record = RunRecord.load(place.dir)
            began, taken = record.started_at, wanted.takes(record)
        except RecordError:
            began = layout.began(place.dir)[0]
            if not (taken := wanted.takes_unreadable(began)) and began >= (wanted.since or began):
                unjudged.append(place.name)
        if taken:
            yield (round(began.timestamp() * 1000), place.id, place.slug), place


def _read_cursor(cursor: str) -> _Key:
    try:
        began, id, slug = cursor.split(":", 2)
        return int(began), id, slug
    except ValueError as error:
        raise RecordError(f"{cursor!r} is not a cursor that a listing gave") from error


def _row(place: RunLocation) -> Row:
    where = {"run": place.name, "runbook": place.slug, "id": place.id}
    try:
        return overview(StoredRun(RunRecord.load(place.dir))) | where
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
