"""What differed between two runs, each with those that it resumes. Blocks go by their latest executions."""

import difflib
import itertools
import json
import operator
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from runsheets import ansi, humanize, limits
from runsheets.history.result import Report, Row, clipped, tally
from runsheets.history.sets import all_of, limit_of, pins_text
from runsheets.history.stored import StoredRun
from runsheets.history.trace import Tracer
from runsheets.record import finding
from runsheets.record.execution import ExecutionRecord
from runsheets.record.folding import fold_attempts
from runsheets.record.tracked import WORDS
from runsheets.targets import fold

_Place = tuple[str, str | None]  # A block, step or set, and a target.

_COMPARED_LINES = 1000  # difflib is quadratic at worst.
_SHOWN_LINES = 100


def diff(first: StoredRun, second: StoredRun) -> Report:
    """Steps and blocks go by the names that they had at the end of the second run."""
    rows, counted, room = [], 0, limits.ROWS
    if first.journal and not second.journal:  # The gem's record has no names to go by.
        second.follow(first)
    else:
        first.follow(second)
    for row in _differences(first, second):
        counted += 1
        if room > 0:
            rows.append(clipped(row))
            room -= len(row.get("lines", ())) + 1
    warnings = [f"{run.name}: {warning}" for run in (first, second) for warning in run.warnings]
    openings = (finding.read_opening(run.record.dir, run.record.runbook) for run in (first, second))
    if len(finding.by_file(filter(None, openings))) > 1:
        warnings.append("these are runs of different runbooks")
    verdicts = {
        side: {
            "verdict": run.verdict.state,
            "reasons": run.verdict.reasons,
            "status": run.status,
            "resumes": run.resumes,
        }
        for side, run in (("first", first), ("second", second))
    }
    summary = tally(counted, len(rows), first=first.name, second=second.name, verdicts=verdicts)
    return Report(rows, summary, warnings)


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


def _changed(kind: str, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[Row]:
    for name in old | new:
        if old.get(name) != new.get(name):
            yield {"kind": kind, "name": name, "first": old.get(name), "second": new.get(name)}


def _differences(*runs: StoredRun) -> Iterator[Row]:
    yield from _changed("run", *({"verdict": run.verdict.state, "status": run.status} for run in runs))
    yield from _changed("run", *({"environment": run.state.environment} for run in runs))
    yield from _changed("input", *(Tracer(run).inputs(run.record.inputs) for run in runs))
    yield from _changed(
        "mark", *({s.slug: run.state_in_words(s) for s in run.steps if s.mark} for run in runs)
    )
    yield from _changed("approval", *map(_approvals, runs))
    if (commands := [*map(_commands, runs)])[0] != commands[1]:
        yield {"kind": "unplanned", "name": "commands", "lines": line_changes(*commands)}
    yield from _lists(*runs)
    alike: dict[str, tuple[Row, list[str]]] = {}  # One row serves for all the targets that differ in one way.
    for target, row in itertools.chain(_target_differences(*runs), _block_differences(*runs)):
        alike.setdefault(json.dumps(row), (row, []))[1].extend([target] if target else [])
    for row, names in alike.values():
        yield row | {"name": f"{row['name']} on {fold(names)}", "targets": names} if names else row


def _approvals(run: StoredRun) -> dict[str, str]:
    """Who answered is no more of a difference than who ran it."""
    states: dict[str, list[str]] = {}
    for each in run.state.tracker.people.approvals:
        signed = (" (signed)" if each.signer else " (not signed)") if each.answered else ""
        states.setdefault(each.step.slug, []).append(each.state + signed)
    return {slug: ", then ".join(each) for slug, each in states.items()}


def _commands(run: StoredRun) -> list[str]:
    """They are compared as a list, since the third command of one run has nothing to do with another's."""
    lines = []
    for block in run.state.commands:
        code = (each.execution.code() for each in block.attempts if each.execution)
        lines += (next(code, None) or "").rstrip("\n").split("\n")
        for alike in fold_attempts(block.attempts, by_output=False) if block.on else ():
            lines.append(f"  → {alike.first.outcome} on {fold(alike.names)}")
        lines += [] if block.on else [f"  → {block.attempts[-1].outcome}"]
    return lines


def _lists(*runs: StoredRun) -> Iterator[Row]:
    yield from _changed("run", *({"limit": all_of(limit_of(run) or ()) or None} for run in runs))
    lists = [{name: each["list"] for name, each in run.state.tracker.lists.items()} for run in runs]
    yield from _changed("targets", *({on: all_of(of["names"]) for on, of in each.items()} for each in lists))
    yield from _changed(
        "pins", *({on: pins_text(of["pins"]) or None for on, of in each.items()} for each in lists)
    )


def _target_differences(*runs: StoredRun) -> Iterator[tuple[str | None, Row]]:
    for kind, facts in (("address", _addresses), ("skip", _skips), ("confirmation", _confirmations)):
        old, new = map(facts, runs)
        for row in _changed(kind, old, new):
            name, target = row["name"]
            yield target, row | {"name": name}


def _addresses(run: StoredRun) -> dict[_Place, str]:
    lists = run.state.tracker.lists.items()
    return {(on, name): pins_text(host) for on, each in lists for name, host in each["list"]["hosts"].items()}


def _skips(run: StoredRun) -> dict[_Place, str]:
    return {(step.slug, name): "skipped" for step in run.steps for name in step.tracked.skipped}


def _confirmations(run: StoredRun) -> dict[_Place, str]:
    acks = (each for step in run.steps for each in step.attempts if not each.execution)
    return {(run.block_ids[ack.block], ack.target): "run by hand" for ack in acks}


def _executions(run: StoredRun) -> dict[_Place, list[tuple[Tracer, ExecutionRecord]]]:
    """Each has the tracer of the run that made it, which knows the ids and paths in its output."""
    tracers = {each.record.id: Tracer(each) for each in run.chain}
    found = defaultdict(list)
    for block in (block for step in run.state.tracker.all_steps for block in step.all_blocks):
        for each in block.attempts:
            if each.execution:
                found[run.block_ids[block], each.target].append((tracers[each.run.id], each.execution))
    return found


def _block_differences(*runs: StoredRun) -> Iterator[tuple[str | None, Row]]:
    sides = [*map(_executions, runs)]
    for place in sides[0] | sides[1]:
        block, target = place
        old, new = (Tracer.execution(*each[place][-1]) if place in each else {} for each in sides)
        rows = [*_changed("outcome", {block: _outcome(old)}, {block: _outcome(new)})]
        if old and new:
            rows += _changed("attempts", *({block: len(each[place])} for each in sides))
            rows += _changed("interpreter", *({block: " ".join(each["command"])} for each in (old, new)))
            if old["code"] != new["code"]:
                rows.append({"kind": "code", "name": block, "lines": line_changes(old["code"], new["code"])})
            if old["output"] != new["output"]:
                rows.append({"kind": "output", "name": block, "lines": _output_changes(old, new)})
        yield from ((target, row) for row in rows)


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
