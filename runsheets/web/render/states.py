"""States in words, each with a tone, which is shown as a shape as well as a colour."""

from typing import NamedTuple

from runsheets import humanize
from runsheets.engine import Execution, Run, Walk


class State(NamedTuple):
    tone: str
    words: str


def of_execution(execution: Execution) -> State:
    if execution.retry:
        return State("busy", f"{execution.outcome}; will try again")
    if execution.active:
        return State("busy", "stopping" if execution.stop_requested else "running")
    return State(humanize.tone(execution.outcome), execution.outcome)


def of_walk(walk: Walk, run: Run) -> State:
    if result := walk.result:
        if result.ok and (failures := sum(len(run.state.failures(step.slug)) for step in result.steps)):
            return State("warn", f"finished, with {humanize.count(failures, 'unresolved failure')}")
        failed = result.outcome != "stopped" or any(step.outcome == "failed" for step in result.steps)
        return State("good" if result.ok else "bad" if failed else "skip", result.outcome)
    if question := walk.question:
        special = {"paused": State("half", "paused"), "failure": State("bad", "a block failed")}
        return special.get(question.kind, State("warn", "waiting for you"))
    return State(
        "busy", "stopping" if walk.stopping else "pausing after this block" if walk.pausing else "running"
    )


def walk_name(walk: Walk) -> str:
    """The button that started it."""
    selection = walk.plan.selection
    return "Run all" if selection.checks else "Run the rest" if selection.rest else "Run step"


def announcement(execution: Execution) -> dict[str, str]:
    """What the tab's title and a screen reader say when a block ends."""
    return {"block": execution.block_id, **of_execution(execution)._asdict()}


def marked_steps(run: Run) -> int:
    return sum(bool(run.state.mark(step.slug)) for step in run.runbook.steps)
