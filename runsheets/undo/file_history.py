"""Each saved file's states in the journal, and who changed the file between them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from runsheets.record.backups import SAVED, Key
from runsheets.record.entries import Entry

Described = Mapping[str, Any]  # A file as the journal has it, declared or not.


class FileState(NamedTuple):
    exists: bool
    mode: int | None
    id: str | None  # Its SHA-256, unless the history that it is in is keyed.

    @classmethod
    def of(cls, described: Described, key: Key | None = None) -> "FileState":
        if "sha256" not in described:
            return cls(described["exists"], described["mode"], described["id"])
        sha256 = described["sha256"]
        return cls(
            described["exists"], described["mode"], key.of_contents(sha256) if key and sha256 else sha256
        )


class FileSnapshot(NamedTuple):
    state: FileState
    step: str  # The step whose execution was starting or ending.
    running: frozenset[str]  # The steps using the file from this snapshot until the next.
    described: Described
    keyed: bool


def snapshots_by_path(
    entries: list[Entry], steps: Mapping[str, str], key: Callable[[], Key | None] | None
) -> dict[str, list[FileSnapshot]]:
    """`steps` has each execution's step. One that the process died in has a snapshot at its start only.

    Without `key`, files that no step declares are left out. It is called only for a file that one step
    declares and another does not, to make their states comparable.
    """
    seen: dict[str, list[tuple[Described, str, frozenset[str]]]] = defaultdict(list)
    running: dict[str, dict[str, str]] = defaultdict(dict)
    saved: dict[str, list[Described]] = {}
    for entry in entries:
        if entry["type"] == "execute":
            saved[entry["execution"]] = [*entry["writes"]["files"]] if key and "writes" in entry else []
            for file in (*entry.get("before", ()), *saved[entry["execution"]]):
                active = running[file["path"]]
                active[entry["execution"]] = slug = steps.get(entry["execution"], entry["step"])
                seen[file["path"]].append((file, slug, frozenset(active.values())))
        elif entry["type"] == "finished":
            changed = {each["path"]: each for each in entry.get("changed", ())}
            after = (changed.get(each["path"], each) for each in saved.pop(entry["execution"], ()))
            for file in (*entry.get("after", ()), *after):
                active = running[file["path"]]
                if (step := active.pop(entry["execution"], None)) is not None:
                    seen[file["path"]].append((file, step, frozenset(active.values())))
    by_path = {}
    for path, rows in seen.items():
        is_declared = ["sha256" in row[0] for row in rows]
        keyed = not all(is_declared)
        own_key = key() if key and keyed and any(is_declared) else None
        by_path[path] = [
            FileSnapshot(FileState.of(file, own_key), step, who, file, keyed) for file, step, who in rows
        ]
    return by_path


@dataclass(frozen=True)
class FileHistory:
    """What one step, or the whole run, did to one file."""

    original: FileState
    final: FileState | None  # None if an execution never ended.
    written: bool
    changed_by: str | None  # Who else changed it between the first snapshot and the last.
    later: list[tuple[FileState, str]]  # Each state that a later step left it in.
    keyed: bool  # Its ids need the run's key.
    has_gaps: bool  # At some point its contents were not to be kept.
    first: Described
    last: Described

    @property
    def not_kept(self) -> str | None:
        return self.first.get("not_kept")

    @property
    def copy_name(self) -> str | None:
        name: str | None = self.first["sha256"] if "sha256" in self.first else f"{self.first['id']}{SAVED}"
        return name

    @property
    def change(self) -> str:
        if self.final is None:
            return "may have changed"
        return "made" if not self.original.exists else "changed" if self.final.exists else "removed"

    def conflict(self, now: FileState) -> str | None:
        """Return why restoring the original could lose someone else's change, if it could."""
        if self.final is None:
            return "a block was running when the process died, so nobody knows what it left"
        if now != self.final:
            who = next((step for state, step in reversed(self.later) if state == now), None)
            return f"changed since, by {f'step {who}' if who else 'hand or by something else'}"
        return self.changed_by and f"changed between two executions, by {self.changed_by}"


def history_of(snapshots: list[FileSnapshot], step: str | None) -> FileHistory | None:
    """Return None if `step` (or, with no step, the run) never saved the file."""

    def in_scope(steps: frozenset[str]) -> bool:
        return bool(steps) if step is None else step in steps

    indexes = [index for index, each in enumerate(snapshots) if step in (None, each.step)]
    if not indexes:
        return None
    first, last = indexes[0], indexes[-1]
    own = snapshots[first : last + 1]
    changes = [a.running for a, b in itertools.pairwise(own) if a.state != b.state]
    others = [f"step {min(who)}" if who else "hand" for who in changes if not in_scope(who)]
    later = [
        (b.state, min(a.running))
        for a, b in itertools.pairwise(snapshots[last:])
        if a.running and a.state != b.state
    ]
    unfinished = in_scope(own[-1].running)
    return FileHistory(
        original=own[0].state,
        final=None if unfinished else own[-1].state,
        written=unfinished or any(map(in_scope, changes)),
        changed_by=next(iter(others), None),
        later=later,
        keyed=own[0].keyed,
        has_gaps=any("not_kept" in each.described for each in own),
        first=own[0].described,
        last=own[-1].described,
    )
