"""Everything that happened in a run, in order: from the journal, or pieced together from run.json."""

import heapq
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from runsheets import humanize
from runsheets.history.branches import describe_branch
from runsheets.history.people import ENTRY_TYPES, approval_of, describe_people
from runsheets.history.result import Row, clipped
from runsheets.history.sets import command_text, describe_targets
from runsheets.history.stored import StoredRun, live_status, seconds, session_of
from runsheets.record import layout
from runsheets.record.gem import Event, as_entries, time_of
from runsheets.record.run import RunRecord

_POLL_SECONDS = 0.2
_PLAIN = {
    "stop": "stop requested",
    "keys": "began to type to it",
    "decision": "decided to run this step again",
    "ack": "confirmed as run by hand",
}


def event_rows(run: StoredRun) -> list[Row]:
    own: Iterable[Event] = run.entries or as_entries(run.record.data)
    entries = heapq.merge(own, run.session_notes, key=time_of)
    return [clipped({"number": number, **_row(run, entry)}) for number, entry in enumerate(entries, 1)]


def follow(directory: Path) -> Iterator[Row]:
    """Yield each event once, as it happens, until the run is closed or its process is gone."""
    yielded: Counter[tuple[str, ...]] = Counter()
    files = [directory / layout.JOURNAL, directory / layout.RUN_JSON]
    if session := session_of(RunRecord.load(directory)):
        files.append(session.dir / layout.SESSION_JSON)
    while True:
        stamps, run = _stamps(files), StoredRun(RunRecord.load(directory))
        seen: Counter[tuple[str, ...]] = Counter()
        for row in event_rows(run):
            # Not by number: a note may be stored after a later event was.
            key = tuple(str(row[name]) for name in ("at", "type", "step", "block", "target", "execution"))
            seen[key] += 1
            if seen[key] > yielded[key]:
                yielded[key] += 1
                yield row
        if run.status != "running" and stamps == _stamps(files):
            return
        time.sleep(_POLL_SECONDS)
        while stamps == _stamps(files) and live_status(run.record) == "running":
            time.sleep(_POLL_SECONDS)


def _stamps(files: list[Path]) -> list[tuple[int, int]]:
    return [(each.st_mtime_ns, each.st_size) for each in map(os.lstat, filter(os.path.lexists, files))]


def _row(run: StoredRun, entry: Event) -> Row:
    def text(key: str) -> str | None:
        return value if isinstance(value := entry.get(key), str) else None

    execution = run.record.execution(text("execution") or "")
    row: Row = {
        "at": entry["at"],
        "type": entry["type"],
        "step": execution.step if execution else text("step"),
        "block": execution.block_id if execution else text("block"),
        "target": execution.target if execution else text("target"),
        "execution": text("execution"),
        "by": run.author(entry) if "by" in entry or entry["type"] in ("open", "note") else None,
    }
    if execution and execution.unplanned:
        row["unplanned"] = True
    if entry["type"] == "approval" and (approval := approval_of(run, entry)):
        row |= {"status": approval.state, "signed": bool(approval.signer)}
    if entry["type"] == "note":
        row["scope"] = text("scope") or "run"
    if entry["type"] in ("step", "closed", "interrupted"):
        row["status"] = text("status")
    if entry["type"] == "finished" and execution:
        row |= {"result": run.state.result(execution), "exit_status": execution.exit_status}
        row |= {"duration": seconds(execution.duration), "expect": execution.details.matched}
        took = f" in {humanize.span(row['duration'])}" if row["duration"] is not None else ""
        return row | {"text": run.state.outcome(execution) + took}
    words, credit = ": ".join(filter(None, (_describe(run, entry), text("note")))), _credit(run, row)
    return row | {"text": humanize.clip(words, humanize.CELL - len(credit)) + credit}


def _credit(run: StoredRun, row: Row) -> str:
    """In a run of several people, for an action whose words do not name its author."""
    is_named = row["type"] in ("open", "note", *ENTRY_TYPES)
    return f" [by {humanize.clip(row['by'], 200)}]" if row["by"] and run.is_shared and not is_named else ""


def _describe(run: StoredRun, entry: Event) -> str:
    if run.entries and (text := describe_branch(entry) or describe_people(run, entry)):
        return text
    match entry["type"]:
        case "open":
            by = f" by {run.engineer}" if run.engineer else ""
            where = f" in {run.state.environment}" if run.state.environment else ""
            what = " as a test" if run.record.is_test else " with no runbook" if run.record.is_blank else ""
            return f"opened{what}{where}{by} {_pairs(entry.get('inputs') or {})}".strip()
        case "execute":
            execution = run.record.execution(entry["execution"])
            how = [
                word for word in ("unplanned", "confirmed", "background", "interactive") if entry.get(word)
            ]
            how += ["edited at review"] * ("unedited" in entry)
            if run.entries and entry.get("before"):
                how.append(f"{humanize.count(len(entry['before']), 'declared file')} backed up")
            if execution and execution.unplanned:
                return f"{', '.join(how)}: {command_text(execution)}"
            return ", ".join([f"via {' '.join(execution.command if execution else ())}", *how])
        case "started":
            return f"pid {entry.get('pid')}"
        case "step":
            return f"marked {entry['status']}"
        case "inputs":
            return f"changed to {_pairs(entry['inputs'])}"
        case "version" if run.entries:
            return f"the runbook was edited, and is now version {entry['version']}"
        case "variables" if run.entries:
            return _variables(entry)
        case "closed" | "interrupted":
            return f"closed as {entry.get('status')}"
        case kind:
            return describe_targets(entry) or _PLAIN.get(kind, "")


def _pairs(values: Row) -> str:
    return " ".join(f"{name}={humanize.clip(str(value), 200)}" for name, value in values.items())


def _variables(entry: Event) -> str:
    parts = [f"{key} {_pairs(entry[key])}" for key in ("captured", "filled") if entry.get(key)]
    named = {"variables": "carried", "functions": "defined", "withheld": "withheld"}
    parts += [f"{verb} {' '.join(entry[key])}" for key, verb in named.items() if entry.get(key)]
    parts += [f"moved to {entry['cwd']}"] if entry.get("cwd") else []
    return "carried state reset" if entry.get("reset") else "; ".join(parts) or "nothing kept"
