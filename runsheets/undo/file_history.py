"""What the journal saw of each backed-up file, and who can have changed it between two looks."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from runsheets.record.journal import Entry


class State(NamedTuple):
    exists: bool
    mode: int | None
    sha256: str | None

    @classmethod
    def of(cls, described: dict[str, Any]) -> "State":
        return cls(described["exists"], described.get("mode"), described.get("sha256"))


class Sighting(NamedTuple):
    state: State
    step: str  # Whose execution was starting or ending.
    running: frozenset[str]  # The steps that were at work on the file from here to the next sighting.


def sightings(entries: list[Entry]) -> dict[str, list[Sighting]]:
    """By path. An execution that was running when the process died has a start and no end."""
    seen: dict[str, list[Sighting]] = defaultdict(list)
    running: dict[str, dict[str, str]] = defaultdict(dict)
    for entry in entries:
        if entry["type"] == "execute":
            for file in entry.get("before") or ():
                at_work = running[file["path"]]
                at_work[entry["execution"]] = entry["step"]
                seen[file["path"]].append(
                    Sighting(State.of(file), entry["step"], frozenset(at_work.values()))
                )
        elif entry["type"] == "finished":
            for file in entry.get("after") or ():
                at_work = running[file["path"]]
                if (step := at_work.pop(entry["execution"], None)) is not None:
                    seen[file["path"]].append(Sighting(State.of(file), step, frozenset(at_work.values())))
    return dict(seen)


@dataclass(frozen=True)
class Story:
    """One file, as one step or the whole run dealt with it."""

    original: State
    left: State | None  # None if an execution never ended, so that nobody saw.
    written: bool
    meddling: str | None  # Who else changed it between the first look and the last.
    later: list[tuple[State, str]]  # Each state that a later step left it in.

    def objection(self, now: State) -> str | None:
        """Why putting the original back could lose something that is not ours to undo."""
        if self.left is None:
            return "a block was running when the process died, so nobody knows what it left"
        if now != self.left:
            who = next((step for state, step in reversed(self.later) if state == now), None)
            return f"changed since, by {f'step {who}' if who else 'hand or by something else'}"
        return self.meddling and f"changed between two executions, by {self.meddling}"


def story(seen: list[Sighting], step: str | None) -> Story | None:
    """None if no execution in that scope backed the file up."""

    def ours(steps: frozenset[str]) -> bool:
        return bool(steps) if step is None else step in steps

    looks = [index for index, each in enumerate(seen) if step in (None, each.step)]
    if not looks:
        return None
    first, last = looks[0], looks[-1]
    changes = [a.running for a, b in itertools.pairwise(seen[first : last + 1]) if a.state != b.state]
    others = [f"step {min(who)}" if who else "hand" for who in changes if not ours(who)]
    later = [
        (b.state, min(a.running))
        for a, b in itertools.pairwise(seen[last:])
        if a.running and a.state != b.state
    ]
    unended = ours(seen[last].running)
    left = None if unended else seen[last].state
    return Story(seen[first].state, left, unended or any(map(ours, changes)), next(iter(others), None), later)
