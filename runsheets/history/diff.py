"""What differed between two runs. Blocks are compared by their latest executions."""

import difflib
import itertools
import operator
from collections import Counter
from collections.abc import Iterator

from runsheets import ansi, humanize, limits
from runsheets.history.result import Report, Row, clipped, tally
from runsheets.history.stored import StoredRun
from runsheets.history.trace import Tracer
from runsheets.record.tracked import WORDS

_COMPARED_LINES = 1000  # difflib is quadratic at worst.
_SHOWN_LINES = 100


def diff(first: StoredRun, second: StoredRun) -> Report:
    rows, counted, room = [], 0, limits.ROWS
    for row in _differences(first, second):
        counted += 1
        if room > 0:
            rows.append(clipped(row))
            room -= len(row.get("lines", ())) + 1
    warnings = [f"{run.name}: {warning}" for run in (first, second) for warning in run.warnings]
    if first.record.runbook != second.record.runbook:
        warnings.append("these are runs of different runbooks")
    return Report(rows, tally(counted, len(rows), first=first.name, second=second.name), warnings)


def line_changes(old: list[str], new: list[str]) -> list[str]:
    """The body of a unified diff, bounded."""
    # Leave out the common start and end, except for some context, so that the bound is spent on changes.
    start = max(_common_length(old, new) - 2, 0)
    end = max(_common_length(old[start:][::-1], new[start:][::-1]) - 4, 0)
    old, new = old[: len(old) - end], new[: len(new) - end]
    stop = start + _COMPARED_LINES
    lines = list(difflib.unified_diff(old[start:stop], new[start:stop], n=2, lineterm=""))[2:]
    shown = ["…" if line.startswith("@@") else humanize.clip(line) for line in lines[1 : _SHOWN_LINES + 1]]
    is_cut = len(lines) > _SHOWN_LINES + 1 or old[stop:] != new[stop:]
    return [*shown, "… more differences are left out"] if is_cut else shown


def _common_length(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, old, new)))


def _changed(kind: str, old: Row, new: Row) -> Iterator[Row]:
    for name in old | new:
        if old.get(name) != new.get(name):
            yield {"kind": kind, "name": name, "first": old.get(name), "second": new.get(name)}


def _differences(*runs: StoredRun) -> Iterator[Row]:
    tracers = [Tracer(run) for run in runs]
    yield from _changed("run", *({"status": run.status} for run in runs))
    yield from _changed("input", *(t.inputs(run.record.inputs) for t, run in zip(tracers, runs, strict=True)))
    yield from _changed("mark", *(run.record.steps for run in runs))
    yield from _changed("confirmation", *(dict.fromkeys(run.record.acks, "run by hand") for run in runs))
    latest = [{each.block_id: each for each in run.state.latest_executions()} for run in runs]
    attempts = [Counter(each["block_id"] for each in run.record.executions) for run in runs]
    for block in latest[0] | latest[1]:
        old, new = (
            tracer.execution(ran[block]) if block in ran else {}
            for tracer, ran in zip(tracers, latest, strict=True)
        )
        yield from _changed("outcome", {block: _outcome(old)}, {block: _outcome(new)})
        if old and new:
            yield from _changed("attempts", *({block: each[block]} for each in attempts))
            yield from _changed("interpreter", *({block: " ".join(each["command"])} for each in (old, new)))
            if old["code"] != new["code"]:
                yield {"kind": "code", "name": block, "lines": line_changes(old["code"], new["code"])}
            if old["output"] != new["output"]:
                yield {"kind": "output", "name": block, "lines": _output_changes(old, new)}


def _outcome(traced: Row) -> str:
    if "problem" in traced:
        return WORDS["not_captured"]
    if traced.get("expect") is False and traced["outcome"] == "ok":
        return WORDS["mismatch"]
    return str(traced.get("outcome", "not run"))


def _output_changes(*traced: Row) -> list[str]:
    outputs = [each["output"] for each in traced]
    old, new = (
        ansi.to_text("\n".join(each["lines"])).split("\n") if each["lines"] else [] for each in outputs
    )
    if any(each["omitted_bytes"] for each in outputs):
        return ["… the outputs differ, and only their last 64 KiB are compared here", *line_changes(old, new)]
    return line_changes(old, new) or ["… only in escape codes, line ends or bytes that are not text"]
