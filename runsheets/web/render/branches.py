"""What a page shows of a step's condition, and of a rollback that undoes only what was started."""

from typing import NamedTuple

from runsheets import humanize
from runsheets.engine import Applicability, Run
from runsheets.runbook import Block, Input, Runbook, Step


class Awaited(NamedTuple):
    """A value that a condition waits for, and where it is to come from."""

    name: str
    block: Block | None  # The one that captures it.
    step: Step | None  # The one that asks for it.
    input: Input | None


def awaited(run: Run, found: Applicability) -> list[Awaited]:
    runbook = run.runbook
    declared = {each.name: each for each in runbook.inputs}
    return [
        Awaited(name, runbook.captured_by.get(name), runbook.asked.get(name), declared.get(name))
        for name, value in found.values.items()
        if value is None and found.problem
    ]


def is_inapplicable(run: Run, step: Step) -> bool:
    """Whether to draw it as not applicable. One that has been worked on is drawn as that went."""
    if not (step.when and (tracked := run.state.tracker.steps.get(step.slug))):
        return False
    state = run.applicability(step).state
    if run.state.inapplicable(step.slug):
        return state == "not_applicable" or not (state == "overridden" or run.state.tracker.stale(tracked))
    return state == "not_applicable" and not (tracked.mark or tracked.last)


def following(run: Run, step: Step) -> Step | None:
    """The next numbered step, past those that are marked as not applicable."""
    later = run.runbook.steps[step.position :] if step.position else ()
    return next((s for s in later if not (run.state.mark(s.slug) and is_inapplicable(run, s))), None)


def undone(runbook: Runbook, block: Block) -> str:
    """The titles of the steps that a block undoes."""
    return humanize.some([step.title for step in runbook.documents.values() if step.slug in block.undoes], 3)


def other_aim(run: Run, block: Block) -> str | None:
    """Why a block would undo something other than what was done, here or on any of its targets."""
    names = (run.state.tracker.names_in(block.on.text) if block.on else ()) or (None,)
    reasons = (run.other_aim(block, name) for name in names if not run.nothing_to_undo(block, name))
    return next(filter(None, reasons), None) if block.id in run.state.tracker.blocks else None


def spared(run: Run, step: Step) -> list[Block]:
    """The blocks that have nothing to undo, at all or on some of their targets."""
    names_in = run.state.tracker.names_in
    return [
        block
        for block in step.actions
        if block.undoes
        and any(
            run.nothing_to_undo(block, name) for name in (None, *names_in(block.on.text if block.on else ""))
        )
    ]
