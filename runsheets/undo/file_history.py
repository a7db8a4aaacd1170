"""Each backed-up file's states in the journal, and who changed the file between them."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from runsheets.record.entries import Entry


class FileState(NamedTuple):
    exists: bool
    mode: int | None
    sha256: str | None

    @classmethod
    def of(cls, described: Mapping[str, Any]) -> "FileState":
        return cls(described["exists"], described.get("mode"), described.get("sha256"))


class FileSnapshot(NamedTuple):
    state: FileState
    step: str  # The step whose execution was starting or ending.
    running: frozenset[str]  # The steps using the file from this snapshot until the next.


def snapshots_by_path(entries: list[Entry], steps: Mapping[str, str]) -> dict[str, list[FileSnapshot]]:
    """`steps` has each execution's step. One that the process died in has a snapshot at its start only."""
    by_path: dict[str, list[FileSnapshot]] = defaultdict(list)
    running: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        if entry["type"] == "execute":
            for file in entry.get("before") or ():
                active = running[file["path"]]
                active[entry["execution"]] = slug = steps.get(entry["execution"], entry["step"])
                by_path[file["path"]].append(
                    FileSnapshot(FileState.of(file), slug, frozenset(active.values()))
                )
        elif entry["type"] == "finished":
            for file in entry.get("after") or ():
                active = running[file["path"]]
                if (step := active.pop(entry["execution"], None)) is not None:
                    by_path[file["path"]].append(
                        FileSnapshot(FileState.of(file), step, frozenset(active.values()))
                    )
    return dict(by_path)


@dataclass(frozen=True)
class FileHistory:
    """What one step, or the whole run, did to one file."""

    original: FileState
    final: FileState | None  # None if an execution never ended.
    written: bool
    changed_by: str | None  # Who else changed it between the first snapshot and the last.
    later: list[tuple[FileState, str]]  # Each state that a later step left it in.

    def conflict(self, now: FileState) -> str | None:
        """Return why restoring the original could lose someone else's change, if it could."""
        if self.final is None:
            return "a block was running when the process died, so nobody knows what it left"
        if now != self.final:
            who = next((step for state, step in reversed(self.later) if state == now), None)
            return f"changed since, by {f'step {who}' if who else 'hand or by something else'}"
        return self.changed_by and f"changed between two executions, by {self.changed_by}"


def history_of(snapshots: list[FileSnapshot], step: str | None) -> FileHistory | None:
    """Return None if `step` (or, with no step, the run) never backed the file up."""

    def in_scope(steps: frozenset[str]) -> bool:
        return bool(steps) if step is None else step in steps

    indexes = [index for index, each in enumerate(snapshots) if step in (None, each.step)]
    if not indexes:
        return None
    first, last = indexes[0], indexes[-1]
    changes = [a.running for a, b in itertools.pairwise(snapshots[first : last + 1]) if a.state != b.state]
    others = [f"step {min(who)}" if who else "hand" for who in changes if not in_scope(who)]
    later = [
        (b.state, min(a.running))
        for a, b in itertools.pairwise(snapshots[last:])
        if a.running and a.state != b.state
    ]
    unfinished = in_scope(snapshots[last].running)
    final = None if unfinished else snapshots[last].state
    written = unfinished or any(map(in_scope, changes))
    return FileHistory(snapshots[first].state, final, written, next(iter(others), None), later)
