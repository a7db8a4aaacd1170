"""What a page shows of a step's targets. Each part is bounded, and nothing here resolves a list."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from runsheets import targets
from runsheets.engine import Execution, Run, listed_targets
from runsheets.errors import TargetError
from runsheets.record import Alike, Attempt, Grid, Row, TrackedBlock, fold_block
from runsheets.runbook import Block, Runbook, Step
from runsheets.targets import TargetSet

ROWS_A_PAGE = 20
FAILED = ("failed", "unreachable")  # What Retry failed takes. A lost target may not have failed.

_WHOLE = 10**7  # Characters: more than any list has.
_MOST_LISTED = 3  # A block that runs on more targets than this has one line in the sidebar.
_MOST_OUTPUTS = 3  # Of a block's passes, and as many of its other results.
_WORDS = {"lost": "lost, outcome unknown", "partway": "left partway", "left out": "outside the limit"}


class Listing(NamedTuple):
    """A set's list, as far as it is known without starting a program."""

    names: Sequence[str] | None = None  # Those within the run's limit.
    total: int = 0
    pins: Mapping[str, str] = {}
    resolved: bool = False
    problem: str = ""


class GridQuery(NamedTuple):
    """The part of a step's grid that a tab has asked for."""

    find: str = ""
    page: int = 1


class Page(NamedTuple):
    rows: Sequence[Row]
    number: int
    pages: int
    matching: int


def fold(names: Iterable[str], most: int = 200) -> str:
    return _fold(tuple(names), most)


def fold_whole(names: Iterable[str]) -> str:
    """For a list that the operator agrees to, or edits."""
    return fold(names, _WHOLE)


_fold = lru_cache(maxsize=64)(targets.fold)  # Most lists are the same from one update to the next.


def sets_of(*steps: Step) -> list[TargetSet]:
    return list(dict.fromkeys(block.on for step in steps for block in step.actions if block.on))


def place_of(block: Block) -> str:
    assert block.on
    if block.is_remote:
        return f"on {block.on.text}"
    return f"here, for each {'target of ' if block.on.is_remote else ''}{block.on.text}"


def listing(on: TargetSet, runbook: Runbook, run: Run | None) -> Listing:
    found = run.resolved(on) if run else None
    preset = runbook.environment.inputs if runbook.environment else {}
    try:
        names = (
            found["names"] if found else listed_targets(on, runbook, run.set_values(on) if run else preset)
        )
    except TargetError as error:
        return Listing(problem=str(error))
    if names is None:
        return Listing()
    within = list(filter(run.state.tracker.is_within_limit, names)) if run else names
    return Listing(within, len(names), found["pins"] if found else {}, bool(found))


def words(state: str, grid: Grid) -> str:
    if state == "left out" and any(block.undoes for block in grid.blocks):
        return state  # By the limit, or because there is nothing to undo.
    return _WORDS.get(state, state)


def failed_in(grids: Iterable[Grid]) -> list[str]:
    return list(dict.fromkeys(row.target for grid in grids for row in grid.rows if row.state in FAILED))


def lost_in(grids: Iterable[Grid], among: Sequence[str]) -> list[str]:
    names = set(among)
    return [row.target for grid in grids for row in grid.rows if row.state == "lost" and row.target in names]


def page_of(grid: Grid, query: GridQuery) -> Page:
    """Failures come first, except that a name which is typed in full comes before those that contain it."""
    wanted = query.find.strip().casefold()
    rows = [row for rows in grid.by_state().values() for row in rows if wanted in row.target.casefold()]
    rows.sort(key=lambda row: row.target.casefold() != wanted)
    pages = max(math.ceil(len(rows) / ROWS_A_PAGE), 1)
    number = min(max(query.page, 1), pages)
    return Page(rows[(number - 1) * ROWS_A_PAGE : number * ROWS_A_PAGE], number, pages, len(rows))


def brief(attempt: Attempt) -> str:
    """An outcome without its reason, for a cell."""
    if attempt.execution and attempt.execution.details.retrying:
        return "will try again"
    return attempt.outcome.partition(":")[0]


def ended_alike(
    grids: Iterable[Grid], block: TrackedBlock, shown: Execution | None
) -> tuple[list[Alike], int]:
    """The groups to show under a block, besides the execution that it shows, and how many more there are."""
    every = (each for grid in grids if block in grid.blocks for each in fold_block(grid, block))
    alone = shown and [shown.target]
    groups = [each for each in every if each.first.result != "running" and each.names != alone]
    wrong = [each for each in groups if each.first.result != "ok"][:_MOST_OUTPUTS]
    chosen = wrong + [each for each in groups if each.first.result == "ok"][:_MOST_OUTPUTS]
    return chosen, len(groups) - len(chosen)


def first_failure(grids: Iterable[Grid], names: Sequence[str]) -> Attempt | None:
    rows = (row for grid in grids for row in grid.rows if row.target in names[:1])
    return next((each for row in rows for each in row.attempts if each and not each.passed), None)


def being_started(run: Run) -> list[str]:
    """The ids of the blocks that a walk is taking targets through."""
    walk = run.last_walk
    return (
        [each.id for each in walk.plan.runbook.blocks.values() if walk.is_starting(each.id)]
        if walk and run.walking
        else []
    )


def hidden_by_later(block: TrackedBlock, attempts: Iterable[Attempt]) -> list[Attempt]:
    return [each for each in attempts if each is not block.last_on(each.target)]


def tally(block: TrackedBlock) -> list[tuple[str, int]]:
    """On how many targets a block last ended in each way."""
    return sorted(Counter(map(brief, block.latest())).items(), key=lambda each: (each[0] == "ok", each[0]))


def running(run: Run, block: TrackedBlock) -> list[Execution]:
    attempts = run.state.tracker.attempts
    return [each for each in run.active_executions() if attempts[each.id].block is block]


def running_groups(run: Run) -> list[list[Execution]]:
    """Each active execution alone, except those of a block that is running on many targets.

    Those of a roll come and go too fast to be pressed, so its walk's line stands for them.
    """
    rolling = being_started(run)
    by_block: dict[object, list[Execution]] = {}
    for each in (each for each in run.active_executions() if each.background or each.block_id not in rolling):
        by_block.setdefault(run.state.tracker.attempts[each.id].block if each.target else each, []).append(
            each
        )
    return [
        part
        for group in by_block.values()
        for part in ([group] if len(group) > _MOST_LISTED else [[each] for each in group])
    ]
