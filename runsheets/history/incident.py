"""The runs that share a reason, merged into one list of what happened."""

import heapq
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from runsheets import ansi, humanize, limits
from runsheets.errors import RecordError
from runsheets.history.filters import RunFilter
from runsheets.history.lookup import zone_named
from runsheets.history.stored import NOT_APPLICABLE, StoredRun, seconds, session_of, why_of
from runsheets.history.transcript import Item, Part, groups_of, parts_for
from runsheets.record import layout
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import Event, time_of
from runsheets.record.run import RunRecord

_MOST_RUNS = 200
_CODE_LINES = 40
_OUTPUT_LINES = 10
_OUTPUT_BYTES = 4 * limits.KIB
_GROUPS = 5


class Outcome(NamedTuple):
    result: str
    text: str
    output: str = ""


@dataclass(frozen=True)
class Line:
    """One thing that happened. Its texts are plain, for each format to escape."""

    at: datetime
    run: int | None  # Its place in `Incident.parts`, from 1. A session's note is of no run.
    by: str | None
    text: str
    note: str = ""
    code: str = ""
    language: str = ""
    outcomes: list[Outcome] = field(default_factory=list)


@dataclass(frozen=True)
class Incident:
    why: str
    zone: str
    parts: list[Part]  # In the order in which they began.
    lines: list[Line]  # Their times are in the zone.
    warnings: list[str]

    @property
    def people(self) -> list[str]:
        return [*dict.fromkeys(name for part in self.parts for name in part.run.people)]


def read_incident(root: Path, wanted: RunFilter, zone: str) -> Incident:
    tz = zone_named(zone)
    runs, unreadable = _find(root, wanted)
    warnings = [f"these runs cannot be read, and may belong here: {humanize.some(unreadable)}"] * bool(
        unreadable
    )
    if not runs:
        dated = " between those dates" if wanted.since or wanted.until else ""
        raise RecordError("; ".join([f"no run in {root}{dated} has {wanted.why!r} in its reason", *warnings]))
    parts = parts_for(runs)
    numbers = {run.name: number for number, run in enumerate(runs, 1)}
    for number, part in enumerate(parts, 1):
        warnings += (f"run {number}: {each}" for each in _warnings(part, numbers))
    # Not sorted, so that each run keeps its own order even if the clock was set back.
    lines = heapq.merge(*(_lines(part, number, numbers) for number, part in enumerate(parts, 1)), key=_time)
    in_zone = [replace(line, at=line.at.astimezone(tz)) for line in lines]
    return Incident(wanted.why, _zone_label(tz), parts, in_zone, warnings)


def _time(line: Line) -> datetime:
    return line.at


def _zone_label(zone: tzinfo | None) -> str:
    return "local time" if zone is None else str(zone)


def _find(root: Path, wanted: RunFilter) -> tuple[list[StoredRun], list[str]]:
    runs, unreadable = [], []
    for location in layout.all_runs(root):
        try:
            record = RunRecord.load(location.dir)
            if wanted.is_in_time(record.started_at) and wanted.is_reason(_reason(record)):
                runs.append(StoredRun.as_far_as_readable(record))
        except RecordError:
            if layout.has_record(location.dir) and wanted.is_in_time(layout.began(location.dir)[0]):
                unreadable.append(location.name)
        if len(runs) > _MOST_RUNS:
            raise RecordError(
                f"over {_MOST_RUNS} runs have {wanted.why!r} in their reason; give more of it, or give dates"
            )
    return sorted(runs, key=lambda run: (run.record.started_at, run.name)), sorted(unreadable)


def _reason(record: RunRecord) -> str | None:
    try:
        return why_of(record)
    except RecordError:  # The session has it too, but without that nothing is known.
        if session := session_of(record):
            return session.why
        raise


def _warnings(part: Part, numbers: dict[str, int]) -> Iterator[str]:
    run = part.run
    if part.verification.state == "altered":
        yield f"the record has been altered: {part.verification.message}"
    yield from run.warnings
    if run.resumes and run.resumes not in numbers:
        yield f"it resumes {run.resumes}, which is not in this timeline"
    for later in run.later[:1]:
        if later.found.name not in numbers:
            yield f"it was {later.verb.lower()} later in {later.found.name}, which is not in this timeline"


def _lines(part: Part, number: int, numbers: dict[str, int]) -> Iterator[Line]:
    run = part.run
    # What a resumed run takes over is already there, in the run that did it.
    lines = [_line(run, number, item) for item in part.items if item.event["type"] != "carried"]
    own = [Line(run.record.started_at, number, run.engineer, _opening(run, numbers), run.why or "")]
    own += (line for line in lines if line.run)
    if run.status != "running":
        how = "was interrupted" if run.unfinished or run.status == "interrupted" else "ended"
        closing = run.journal.closing if run.journal else None
        by = run.author(closing) if closing and "by" in closing else None
        own.append(Line(run.end, number, by, f"the run {how}: {run.headline}"))
    # A session's note may be from before the run began, or after it ended.
    yield from heapq.merge(own, (line for line in lines if not line.run), key=_time)


def _opening(run: StoredRun, numbers: dict[str, int]) -> str:
    text = f"started {'a test of ' if run.record.is_test else ''}“{run.record.title}”"
    text = "started a run with no runbook" if run.record.is_blank else text
    text += f" in {run.environment}" if run.environment else ""
    if earlier := run.resumes:
        text += f", going on from run {numbers.get(earlier, earlier)}"
    inputs = _pairs({name: value for name, value in run.opening.get("inputs", {}).items() if value})
    return f"{text}, with {inputs}" if inputs else text


def _pairs(values: Event) -> str:
    return ", ".join(f"{name}={humanize.clip(str(value), 200)}" for name, value in values.items())


def _line(run: StoredRun, number: int, item: Item) -> Line:
    event, execution = item.event, item.execution
    line = Line(time_of(event), None if "scope" in event else number, item.by, _words(item))
    if execution is None and not item.groups:
        note = str(event.get("note") or "")
        return replace(line, note=note.removeprefix(f"{NOT_APPLICABLE}: ") if "when" in event else note)
    outcomes = [*_outcomes(run, item)]
    if execution is None:
        return replace(line, outcomes=outcomes)
    language = os.path.basename(execution.command[0]) if execution.command else ""
    return replace(line, code=_code(execution), language=language, outcomes=outcomes)


def _words(item: Item) -> str:
    event, title = item.event, item.title and f"“{item.title}”"
    if item.execution:
        what = "an unplanned command" if item.unplanned else title
        ran = f"ran {what}{' in the background' if item.execution.background else ''}"
        return ", ".join([ran, *item.helped])
    if about := item.description:
        return f"{title}: {about}" if title else about
    match event["type"]:
        case "step" | "note" if "status" in event:
            return f"marked {title} {NOT_APPLICABLE if 'when' in event else event['status']}"
        case "note":
            return "added a note to the session" if "scope" in event else "added a note"
        case "ack":
            return f"ran {title} by hand"
        case "inputs":
            return f"changed the inputs to {_pairs(event['inputs'])}"
        case "version":
            return "the runbook was edited"
        case _:
            return f"started {title}, but its execution is not in the record"


def _outcomes(run: StoredRun, item: Item) -> Iterator[Outcome]:
    if item.execution and not item.groups:
        execution, took = item.execution, humanize.span(seconds(item.execution.duration))
        text = run.state.outcome(execution) + (took and f", after {took}")
        yield _outcome(run.state.result(execution), text, execution)
    if not item.unplanned:  # The output of those that passed is not shown, so it does not set them apart.
        passed = (each for each in groups_of(item.attempts, by_output=False) if each.alike.first.passed)
        item = replace(item, groups=[*(each for each in item.groups if not each.alike.first.passed), *passed])
    for group in item.groups[:_GROUPS]:
        first = group.alike.first
        text = f"{group.names}: {first.outcome}{group.remarks and f' ({group.remarks})'}"
        yield _outcome(first.result, text, first.execution)
    if item.groups[_GROUPS:]:
        yield Outcome("", item.count_after(_GROUPS))


def _outcome(result: str, text: str, execution: ExecutionRecord | None) -> Outcome:
    """What an unplanned command printed is often why it was run."""
    if execution and (result != "ok" or execution.unplanned):
        return Outcome(result, text, _output(execution))
    return Outcome(result, text)


def _code(execution: ExecutionRecord) -> str:
    lines = (execution.code() or "").rstrip("\n").split("\n")
    rest = [f"[… {humanize.count(more, 'more line')}]"] if (more := len(lines) - _CODE_LINES) > 0 else []
    return "\n".join([*(humanize.clip(line, 2000) for line in lines[:_CODE_LINES]), *rest])


def _output(execution: ExecutionRecord) -> str:
    data, size = execution.tail(_OUTPUT_BYTES)
    lines = ansi.last_frames(data.decode(errors="replace")).rstrip("\n").split("\n")
    is_cut = size > len(data) or len(lines) > _OUTPUT_LINES
    return "\n".join(["[… earlier output is left out]"] * is_cut + lines[-_OUTPUT_LINES:])
