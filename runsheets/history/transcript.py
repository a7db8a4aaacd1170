"""What was done in a run and in those that it resumes, in order: for the runsheet and the exports."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from runsheets.history.stored import StoredRun, versions
from runsheets.history.verify import Verification, verify_run
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import Event, time_of

_SHOWN = ("execute", "step", "ack", "inputs", "note", "version")


@dataclass
class Item:
    event: Event  # Its type may also be `carried`, with the title and mark of each step as `steps`.
    by: str | None
    title: str | None = None  # Of its step, at the time.
    execution: ExecutionRecord | None = None
    moved_to: str | None = None  # The id that an edit has given its block since.


class Part(NamedTuple):
    run: StoredRun
    verification: Verification
    items: list[Item]


def parts_of(run: StoredRun) -> list[Part]:
    """A part for each run of the chain, the oldest first."""
    notes = _session_notes(run.chain)
    return [Part(each, verify_run(each.record), [*_items(each, notes[each], run)]) for each in run.chain]


def _session_notes(chain: list[StoredRun]) -> dict[StoredRun, list[Event]]:
    """Runs may share a session. Each of its notes goes with the last of them to have begun by then."""
    sessions, notes = defaultdict(list), defaultdict(list)
    for run in chain:
        sessions[run.record.session].append(run)
    for runs in sessions.values():
        for note in runs[0].session_notes:
            begun = (run for run in reversed(runs) if run.record.started_at <= time_of(note))
            notes[next(begun, runs[0])].append(note)
    return notes


def _events(run: StoredRun) -> Iterator[Event]:
    """A damaged journal may have lost what `run.json` still has."""
    if run.entries and not run.record.damage():
        return (entry for entry in run.entries if entry["type"] in _SHOWN)
    events = [event for event in run.record.events if event["type"] in ("execute", "step", "ack", "inputs")]
    return iter(heapq.merge(events, run.notes, key=time_of))


def _items(run: StoredRun, session_notes: list[Event], last: StoredRun) -> Iterator[Item]:
    titles = {
        (each["version"], step["slug"]): step["title"]
        for each in versions(run.entries)
        for step in each["outline"]
    }
    awaited, carried = set(run.opening.get("carried", ())), list[tuple[str, str]]()
    for event in heapq.merge(_events(run), session_notes, key=time_of):
        slug = event.get("step") or ""
        item = Item(event, run.author(event), titles.get((str(event.get("version")), slug), slug))
        if event["type"] == "step" and slug in awaited:  # A resumed run begins by making these marks again.
            awaited.remove(slug)
            carried.append((item.title or slug, event["status"]))
            if len(carried) == 1:  # The rest join the list as they come.
                yield Item({"type": "carried", "at": event["at"], "steps": carried}, None)
            continue
        if event["type"] == "execute" and (execution := run.record.execution(event["execution"])):
            now = last.block_of(execution)
            item.execution, item.moved_to = execution, None if now == execution.block_id else now
        yield item
