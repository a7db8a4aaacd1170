"""States in words, each with a tone, which is shown as a shape as well as a colour."""

from collections import Counter
from typing import NamedTuple

from runsheets import humanize
from runsheets.engine import Execution, Run, Walk
from runsheets.record import TrackedBlock
from runsheets.runbook import Step


class State(NamedTuple):
    tone: str
    words: str


def of_execution(execution: Execution) -> State:
    if execution.retry:
        return State("busy", f"{execution.outcome}; will try again")
    if execution.active:
        return State("busy", "stopping" if execution.stop_requested else "running")
    if execution.stop_requested and execution.went_wrong and execution.attempt < execution.block.attempts:
        return State("skip", "stopped")
    return State(humanize.tone(execution.outcome), execution.outcome)


def of_result(execution: Execution, run: Run) -> State:
    """A pass that no longer counts is not shown as good."""
    state = of_execution(execution)
    outdated = state.tone == "good" and run.state.out_of_date(execution)
    return State("warn", f"{state.words}, but out of date") if outdated else state


def of_step(step: Step, run: Run | None) -> State:
    if run is None:
        return State("plain", "untouched")
    if run.state.stale(step.slug):
        return State("warn", "out of date")
    tracked = run.state.tracker.steps.get(step.slug)
    signed_off = tracked and not step.actions and tracked.mark
    words = signed_off.status if signed_off else run.step_state(step)
    return State(humanize.tone(words), words)


def of_checks(run: Run) -> Counter[str]:
    """How many checks have passed, have failed, are out of date, and are still to run."""
    tracker = run.state.tracker

    def standing(block: TrackedBlock) -> str:
        if (latest := run.latest(block.id)) and latest.active:
            return "to run"
        if any(each.block is block for each in run.state.unresolved(block.step.slug)):
            return "failed"
        if tracker.is_current(block):
            return "passed"
        return "out of date" if block.last and block.last.passed else "to run"

    blocks = (tracker.blocks.get(block.id) for block in run.runbook.runnable_checks)
    return Counter(map(standing, filter(None, blocks)))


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


def is_marked(run: Run, step: Step) -> bool:
    """A mark that is out of date does not count."""
    return bool(run.state.mark(step.slug)) and not run.state.stale(step.slug)


def marked_steps(run: Run) -> int:
    return sum(is_marked(run, step) for step in run.runbook.steps)
