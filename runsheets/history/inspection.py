"""The views of a run that are safe to hand to an assistant. Only the keys listed here can get into one."""

from collections import Counter
from collections.abc import Iterator

from runsheets import humanize
from runsheets.errors import RecordError
from runsheets.history.events import event_rows
from runsheets.history.listing import overview
from runsheets.history.result import Report, Row, clipped, tally
from runsheets.history.stored import StoredRun

_METADATA = (
    *(
        "runbook",
        "id",
        "session",
        "environment",
        "test",
        "blank",
        "assisted",
        "unplanned",
        "approvals_overridden",
        "verdict",
        "status",
        "started_at",
        "finished_at",
        "duration",
    ),
    *(
        "executions",
        "failures",
        "unresolved",
        "mismatches",
        "not_captured",
        "unreachable",
        "lost",
        "steps_done",
    ),
)
_EVENT = (
    "number",
    "at",
    "type",
    "step",
    "block",
    "target",
    "execution",
    "status",
    "result",
    "exit_status",
    "duration",
    "expect",
    "unplanned",
    "signed",
)
_STEP = ("step", "position", "state", "unplanned", "cleanup", "went_wrong", "carried", "mark", "marked_at")
_EXECUTION = (
    "id",
    "step",
    "attempt",
    "started_at",
    "duration",
    "exit_status",
    "result",
    "expect",
    "unplanned",
)
WITHHELD = [
    "code",
    "output",
    "notes",
    "input values",
    "the names of targets",
    "the names of people",
    "error text",
    "the verdict's reasons",
]
_FIRST, _LAST, _MATCHES, _KINDS, _LONGEST_QUERY = 8, 16, 20, 32, 256


def inspect(run: StoredRun, query: str | None) -> Report:
    if query is not None and not (query.strip() and len(query) <= _LONGEST_QUERY):
        raise RecordError(f"a query must not be blank, nor over {_LONGEST_QUERY} characters")
    rows, facts = event_rows(run), overview(run)
    damaged = bool(not run.entries and run.record.damage())
    lines = [_line(row) for row in _numbered_targets(rows, in_ids=damaged)]
    if query is None:
        shown = lines[:_FIRST] + lines[_FIRST:][-_LAST:]
    else:
        lines = [line for line in lines if query.casefold() in line.casefold()]
        shown = lines[:_MATCHES]
    data = {
        "metadata": clipped({key: facts[key] for key in _METADATA}),
        "counts": dict(Counter(humanize.clip(row["type"], 40) for row in rows).most_common(_KINDS)),
        "events" if query is None else "matches": [humanize.clip(line) for line in shown],
        "withheld": list(WITHHELD),
    }
    return Report(data, tally(len(lines), len(shown)), safe_warnings(run))


def safe_warnings(run: StoredRun) -> list[str]:
    """One about lost output begins with its execution's label, which has the target's name."""
    warnings = run.warnings
    for each in (each for each in run.state.executions.values() if each.details.incomplete):
        said = each.details.missing_output
        warnings = [f"{each.block_id}: {said}" if one == f"{each.label}: {said}" else one for one in warnings]
    return warnings


def safe_overview(row: Row) -> Row:
    """Of a row of `list`, or of the data of `show`."""
    return {key: row[key] for key in ("run", *_METADATA, "resumes", "resumed_by") if key in row}


def safe_details(shown: Row) -> Row:
    """Of the data of `show`."""
    executions = _numbered_targets(shown["executions"], in_ids=True)
    return safe_overview(shown) | {
        "steps": [{key: step[key] for key in _STEP} for step in shown["steps"]],
        "executions": [{key: each[key] for key in ("block", "target", *_EXECUTION)} for each in executions],
    }


def _numbered_targets(rows: list[Row], *, in_ids: bool) -> Iterator[Row]:
    """A target's or an item's name may be an input's value or a captured one, so each gets a number."""
    numbers: dict[str, int] = {}
    for row in rows:
        block, name = row["block"], row["target"]
        if in_ids and block and not name:  # `run.json` alone has the name as a part of the id.
            block, _, name = block.partition("@")
        number = f"#{numbers.setdefault(name, len(numbers) + 1)}" if name else None
        yield row | {"block": block, "target": number}


def _line(row: Row) -> str:
    return " ".join(f"{key}={row[key]}" for key in _EVENT if row.get(key) is not None)
