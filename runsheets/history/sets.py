"""A step's sets of targets, and how its blocks went on them, as rows for the reports and the exports."""

import itertools
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from runsheets import clock, humanize, targets
from runsheets.history.result import Row
from runsheets.history.stored import StoredRun, StoredStep, seconds
from runsheets.record.execution import ExecutionRecord
from runsheets.record.folding import fold_attempts
from runsheets.record.gem import Event, time_of
from runsheets.record.grid import Grid, grids_of
from runsheets.record.tracked import Attempt

_RECAP_LINES = 5  # For each state. A client's error may name the host, and so differ for every one.


def all_of(names: Iterable[str]) -> str:
    """Folded and never cut, for a document that stands for the record."""
    return targets.fold(names, sys.maxsize)


def limit_of(run: StoredRun) -> list[str] | None:
    return None if (limit := run.state.tracker.limit) is None else list(limit)


def pins_text(pins: Row) -> str:
    return " ".join(f"{name}={value}" for name, value in pins.items())


def set_rows(run: StoredRun, step: StoredStep) -> list[Row]:
    """Each set that has been resolved. Like the verdict, it counts the runs that this one resumes."""
    lists = {} if step.unplanned else run.state.tracker.lists  # A command need not go to all of its set.
    return [
        {
            "set": grid.on,
            "blocks": [run.block_ids[block] for block in grid.blocks],
            **{key: lists[grid.on]["list"][key] for key in ("names", "pins", "hosts")},
            "states": {state: [row.target for row in rows] for state, rows in grid.by_state().items()},
            "partway": [row.target for row in grid.rows if row.is_partway and row.state != "running"],
            "recap": [{"state": state, "text": text} for state, text in _recap(grid)],
            "skips": _skips(grid),
        }
        for grid in grids_of(run.state.tracker, step.tracked)
        if grid.on in lists
    ]


def _recap(grid: Grid) -> Iterator[tuple[str, str]]:
    for state, group in itertools.groupby(grid.recap(), lambda line: line[0]):
        lines = list(group)
        if state == "partway" or len(lines) <= _RECAP_LINES:
            yield from lines
        else:
            names = targets.fold(row.target for row in grid.by_state()[state])
            yield state, f"{names} in {len(lines):,} ways, such as {lines[0][1]}"


def _skips(grid: Grid) -> list[Row]:
    names = defaultdict(list)
    for row in grid.rows:
        if entry := grid.step.skipped.get(row.target):
            names[entry.get("note")].append(row.target)
    return [{"targets": each, "note": note} for note, each in names.items()]


def result_rows(run: StoredRun, step: StoredStep) -> list[Row]:
    """Each block's last attempts on targets in this run, with equal outcomes as one row."""
    rows = []
    for block in step.tracked.all_blocks:
        own = {
            name: [each for each in attempts if each.run is run.state.run]
            for name, attempts in block.by_target.items()
            if name
        }
        for alike in fold_attempts((each[-1] for each in own.values() if each), by_output=False):
            first = alike.first
            rows.append(
                {
                    "block": run.block_ids[block],
                    "targets": alike.names,
                    "result": first.result,
                    "outcome": first.outcome,
                    "retried": [name for name in alike.names if len(own[name]) > 1],
                    "started_at": clock.stamp(min(time_of(each.entry) for each in alike.attempts)),
                    "longest": max(durations(alike.attempts), default=None),
                    "note": humanize.clip(first.entry.get("note", "")) or None,
                    "by": [*filter(None, dict.fromkeys(run.author(each.entry) for each in alike.attempts))],
                    "code": command_text(first.execution),
                }
            )
    return rows


def command_text(execution: ExecutionRecord | None) -> str | None:
    """An unplanned command's code, since no runbook says what its id stands for."""
    return humanize.clip((execution.code() or "").strip()) if execution and execution.unplanned else None


def durations(attempts: Iterable[Attempt]) -> list[float]:
    known = (seconds(each.execution.duration) for each in attempts if each.execution)
    return [each for each in known if each is not None]


def describe_targets(entry: Event, fold: Callable[[list[str]], str] = targets.fold) -> str | None:
    """A `targets`, `limit` or `skip` entry in words."""
    if entry["type"] == "targets" and "list" in entry:
        pins = pins_text(entry["list"]["pins"])
        return f"targets {entry['set']}: {fold(entry['list']['names']) or 'none'}{pins and f' ({pins})'}"
    if entry["type"] == "limit" and "names" in entry:
        return f"limited to {fold(entry['names'])}" if entry["names"] else "limit lifted"
    return f"skipped on {fold(entry['targets'])}" if entry["type"] == "skip" and "targets" in entry else None
