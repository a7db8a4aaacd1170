"""A small view of a run that is safe to hand to an assistant. Only what is listed here can get into it."""

from collections import Counter

from runsheets.errors import RecordError
from runsheets.history import words
from runsheets.history.answer import Answer, Row, clipped, tally
from runsheets.history.events import event_rows
from runsheets.history.listing import overview
from runsheets.history.stored import StoredRun

_METADATA = (
    *("runbook", "id", "session", "status", "started_at", "finished_at", "duration"),
    *("executions", "failures", "unresolved", "mismatches", "steps_done"),
)
_EVENT = (
    "number",
    "at",
    "type",
    "step",
    "block",
    "execution",
    "status",
    "result",
    "exit_status",
    "duration",
    "expect",
)
_WITHHELD = ["code", "output", "notes", "input values", "error text"]
_FIRST, _LAST, _MATCHES, _KINDS, _LONGEST_QUERY = 8, 16, 20, 32, 256


def inspect(run: StoredRun, query: str | None) -> Answer:
    if query is not None and not (query.strip() and len(query) <= _LONGEST_QUERY):
        raise RecordError(f"a query must not be blank, nor over {_LONGEST_QUERY} characters")
    rows, facts = event_rows(run), overview(run)
    lines = [_line(row) for row in rows]
    if query is None:
        shown = lines[:_FIRST] + lines[_FIRST:][-_LAST:]
    else:
        lines = [line for line in lines if query.casefold() in line.casefold()]
        shown = lines[:_MATCHES]
    data = {
        "metadata": clipped({key: facts[key] for key in _METADATA}),
        "counts": dict(Counter(words.clip(row["type"], 40) for row in rows).most_common(_KINDS)),
        "events" if query is None else "matches": [words.clip(line) for line in shown],
        "withheld": list(_WITHHELD),
    }
    return Answer(data, tally(len(lines), len(shown)), run.warnings)


def _line(row: Row) -> str:
    return " ".join(f"{key}={row[key]}" for key in _EVENT if row.get(key) is not None)
