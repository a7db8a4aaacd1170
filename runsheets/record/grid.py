"""How far each target has got through a step's blocks."""

from collections import defaultdict
from typing import Literal, NamedTuple, get_args

from runsheets import targets
from runsheets.record.tracked import Attempt, TrackedBlock, TrackedStep
from runsheets.record.tracker import Tracker
from runsheets.record.undoing import nothing_to_undo

# Those that most need a look come first.
TargetState = Literal[
    "failed",
    "lost",
    "unreachable",
    "stopped",
    "running",
    "partway",
    "out of date",
    "not started",
    "skipped",
    "left out",  # By a limit, or in the rollback because there is nothing to undo.
    "ok",
]
STATES: tuple[TargetState, ...] = get_args(TargetState)

_BY_RESULT: dict[str, TargetState] = {
    "lost": "lost",
    "unknown": "lost",
    "unreachable": "unreachable",
    "stopped": "stopped",
    "running": "running",
}


class Row(NamedTuple):
    target: str
    state: TargetState
    attempts: list[Attempt | None]  # The last at each block.
    passed: int  # How many blocks it has got through, from the first.

    @property
    def is_partway(self) -> bool:
        """It has had some of the blocks and not all, as when it was drained and not restored."""
        return self.passed < len(self.attempts) and any(self.attempts[: self.passed])


class Grid(NamedTuple):
    """The blocks of one step that have one set of targets."""

    step: TrackedStep
    on: str
    blocks: list[TrackedBlock]
    rows: list[Row]  # In the list's order. There are none until the set is resolved.

    def by_state(self) -> dict[TargetState, list[Row]]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[row.state].append(row)
        return {state: groups[state] for state in STATES if state in groups}

    def recap(self) -> list[tuple[TargetState, str]]:
        """A line for each way in which targets ended, and then for each place where some were left."""
        endings, left = defaultdict(list), defaultdict(list)
        for row in (row for rows in self.by_state().values() for row in rows):
            last = row.attempts[row.passed] if row.passed < len(self.blocks) else None
            why = f" ({last.block.id}: {last.outcome})" if last and not last.passed else ""
            endings[row.state, why].append(row.target)
            if row.is_partway and row.state != "running":
                left[row.passed].append(row.target)
        lines: list[tuple[TargetState, str]] = [
            (state, f"{targets.fold(names)}{why}")
            for (state, why), names in endings.items()
            if state != "partway"
        ]
        for passed, names in left.items():
            had, lacks = (
                ", ".join(block.id for block in each) for each in (self.blocks[:passed], self.blocks[passed:])
            )
            lines.append(("partway", f"{targets.fold(names)} got through {had}, and not {lacks}"))
        return lines


def grids_of(tracker: Tracker, step: TrackedStep) -> list[Grid]:
    if step.mark and step.mark.when and not step.last:  # It did not apply, so no target is left to do.
        return []
    grids = []
    for on in dict.fromkeys(block.on for block in step.blocks if block.on):
        blocks = [block for block in step.blocks if block.on == on]
        # One that has left the list since may still have been worked on.
        names = dict.fromkeys(
            [*tracker.names_in(on), *(name for block in blocks for name in list(block.by_target) if name)]
        )
        grids.append(Grid(step, on, blocks, [_row(tracker, step, blocks, name) for name in names]))
    return grids


def _row(tracker: Tracker, step: TrackedStep, blocks: list[TrackedBlock], name: str) -> Row:
    attempts = [block.last_on(name) for block in blocks]
    passed, since = 0, 0
    spared = [
        not each and nothing_to_undo(tracker, b, name) for b, each in zip(blocks, attempts, strict=True)
    ]
    if all(spared):
        return Row(name, "left out", attempts, 0)
    for attempt, is_spared in zip(attempts, spared, strict=True):
        if is_spared:
            passed += 1
            continue
        # A pass from before an earlier block was run again belongs to an earlier go.
        if not (attempt and attempt.passed and attempt.order > since):
            break
        passed, since = passed + 1, attempt.order
    stuck = next((each for each in attempts if each and not each.passed), None)
    state: TargetState
    if stuck and (stuck.result == "running" or (stuck.execution and stuck.execution.details.retrying)):
        state = "running"
    elif name in step.skipped:
        state = "skipped"
    elif stuck:
        state = _BY_RESULT.get(stuck.result, "failed")
    elif any(each and tracker.out_of_date(each) for each in attempts):
        state = "out of date"
    elif passed == len(blocks):
        state = "ok"
    elif any(attempts):
        state = "partway"
    else:
        state = "not started" if tracker.is_within_limit(name) else "left out"
    return Row(name, state, attempts, passed)
