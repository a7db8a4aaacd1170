"""The newest runs, filtered, a page at a time."""

import heapq
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from runsheets import clock, humanize
from runsheets.errors import RecordError
from runsheets.history.cache import RunCache
from runsheets.history.filters import RunFilter
from runsheets.history.result import Report, Row, clipped, tally
from runsheets.history.stored import UNAVAILABLE, StoredRun
from runsheets.record import finding, layout
from runsheets.record.layout import RunLocation
from runsheets.record.run import RunRecord

_Key = tuple[int, str, str]  # When it began, in milliseconds; its id; its slug.


def list_runs(root: Path, runbook: str | None, wanted: RunFilter, limit: int, cursor: str | None) -> Report:
    every = layout.all_runs(root)
    known, unreadable = layout.runs_of(root, runbook, every), list[str]()
    before = None if cursor is None else _read_cursor(cursor)
    ordered, found = [], []
    cache = RunCache(root, "outcomes", every) if wanted.needs_outcome else None
    for key, location, matched in _matches(known, wanted, unreadable, cache):
        ordered.append((key, location))
        if matched and (before is None or key < before):
            found.append((key, location))
    if cache:
        cache.save()
    page = heapq.nlargest(limit, found)
    next_cursor = "{}:{}:{}".format(*page[-1][0]) if len(found) > len(page) else None
    warnings = (
        [f"{len(unreadable):,} unavailable, and so not matched: see --status unavailable"]
        if unreadable
        else []
    )
    summary = tally(len(found), len(page), cursor=next_cursor, stored=len(known), unmatched=len(unreadable))
    # Only a run that began later can resume one of these.
    oldest = page[-1][0] if page else None
    newer = (each for key, each in ordered if oldest and key >= oldest)
    openings = filter(None, (finding.read_opening(each.dir, each.slug) for each in newer))
    resumed_by = {"/".join(each.resumes): each.name for each in openings if each.resumes}
    rows = [_row(location) | {"resumed_by": resumed_by.get(location.name)} for _, location in page]
    return Report([*map(clipped, rows)], summary, warnings)


def _matches(
    known: list[RunLocation], wanted: RunFilter, unreadable: list[str], cache: RunCache | None
) -> Iterator[tuple[_Key, RunLocation, bool]]:
    """Keep no record in memory, however many runs there are. Those on the page are read again."""
    for location in known:
        try:
            record = RunRecord.load(location.dir)
            began, matched = record.started_at, wanted.matches(record, cache)
        except RecordError:
            began = layout.began(location.dir)[0]
            if not (matched := wanted.matches_unreadable(began)) and wanted.is_in_time(began):
                unreadable.append(location.name)
        yield (round(began.timestamp() * 1000), location.id, location.slug), location, matched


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
        return where | {
            "verdict": "unknown",
            "reasons": [humanize.clip(str(error))],
            "status": UNAVAILABLE,
            "error": str(error),
            "started_at": clock.stamp(layout.began(location.dir)[0]),
        }


def overview(run: StoredRun) -> Row:
    record, summary = run.record, run.record.summary()
    unresolved = Counter(map(run.state.result, run.state.failures()))
    return {
        "run": run.name,
        "runbook": record.runbook,
        "id": record.id,
        "title": record.title,
        "session": record.session,
        "environment": run.state.environment,
        "protected": bool(run.opening.get("protected")),
        "overrides": run.state.overrides,
        "test": record.is_test,
        "blank": record.is_blank,
        "unplanned": len(run.commands),
        "approvals_overridden": run.overridden,
        "verdict": run.verdict.state,
        "reasons": [humanize.clip(reason) for reason in run.verdict.reasons],
        "status": run.status,
        "concerns": run.state.concerns(),
        "resumes": run.resumes,
        "engineer": run.engineer,
        "people": [humanize.clip(name, 200) for name in run.people],
        "assisted": run.assisted,
        "why": run.why,
        "started_at": clock.stamp(record.started_at),
        "finished_at": run.finished_at and clock.stamp(run.finished_at),
        "duration": run.duration,
        **{key: summary[key] for key in ("executions", "failures", "steps_done", "last_step")},
        "unresolved": unresolved["failed"],
        "mismatches": unresolved["mismatch"],
        "not_captured": unresolved["not_captured"],
        "unreachable": unresolved["unreachable"],
        "lost": run.state.results()["lost"],
    }
