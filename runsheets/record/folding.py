"""Folding the targets on which a block went the same way into one."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from runsheets.record.grid import Grid
from runsheets.record.tracked import Attempt, Result, TrackedBlock

_ORDER: tuple[Result, ...] = (
    *("failed", "mismatch", "not_captured", "lost", "unknown", "unreachable"),
    *("stopped", "running", "ok"),
)


class Alike(NamedTuple):
    """Attempts at one block that went the same way, so that the first can be shown for them all."""

    attempts: list[Attempt]

    @property
    def first(self) -> Attempt:
        return self.attempts[0]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(each.target for each in self.attempts if each.target))


def fold_block(grid: Grid, block: TrackedBlock) -> list[Alike]:
    """A block's last attempt on each target of a grid, folded as `fold_attempts` does.

    This is for any view of a grid, live or stored: show `targets.fold(each.names)`, and the outcome and
    output of `each.first`. It reads no file. A target that the block has not reached is in no group.
    """
    column = grid.blocks.index(block)
    return fold_attempts(filter(None, (row.attempts[column] for row in grid.rows)))


def fold_attempts(attempts: Iterable[Attempt], *, by_output: bool = True) -> list[Alike]:
    """Group those with equal code, outcome and output. Failures come first, and then the larger groups.

    An output has no hash until its execution ends, and until then is equal to no other.
    """
    groups = defaultdict(list)
    for attempt in attempts:
        groups[attempt.code, attempt.outcome, _evidence(attempt, by_output)].append(attempt)
    return sorted(
        map(Alike, groups.values()), key=lambda each: (_ORDER.index(each.first.result), -len(each.attempts))
    )


def _evidence(attempt: Attempt, by_output: bool) -> Hashable:
    if attempt.execution is None:
        return attempt.entry.get("note")
    if not by_output:
        return None
    details = attempt.execution.details
    output = details.sha256 or attempt.execution.id
    return output, details.missing_output, details.problem, tuple(details.filled.items())
