"""States in words, each with a tone, which is shown as a shape as well as a colour."""

from collections import Counter
from typing import NamedTuple

from runsheets import humanize
from runsheets.engine import Execution, Run, Walk
from runsheets.record import TrackedBlock
from runsheets.runbook import Step
from runsheets.web.people import Person
from runsheets.web.render import branches, targets


class State(NamedTuple):
    tone: str
    words: str


def of_execution(execution: Execution) -> State:
    if execution.retry:
        return State("busy", f"{execution.outcome}; will try again")
    if execution.active:
        return State("busy", "stopping" if execution.stop_requested else "running")
    was_to_go_on = execution.block.retry_for or execution.has_attempts_left
    if execution.stop_requested and execution.went_wrong and was_to_go_on:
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
    if branches.is_inapplicable(run, step):
        return State(humanize.tone("not applicable"), "not applicable")
    tracked = run.state.tracker.steps.get(step.slug)
    if run.state.inapplicable(step.slug):  # It did not apply then, and may now.
        return State("half", "ran") if tracked and tracked.last else State("plain", "untouched")
    if run.state.stale(step.slug):
        return State("warn", "out of date")
    signed_off = tracked and not step.actions and tracked.mark
    words = signed_off.status if signed_off else run.step_state(step)
    return State(humanize.tone(words), words)


def of_checks(run: Run) -> Counter[str]:
    """How many checks have passed, have failed, are out of date, do not apply, and are still to run."""
    tracker = run.state.tracker

    def standing(block: TrackedBlock) -> str:
        if (block.on and targets.running(run, block)) or ((latest := run.latest(block.id)) and latest.active):
            return "to run"
        if any(each.block is block for each in run.state.unresolved(block.step.slug)):
            return "failed"
        if tracker.is_current(block):
            return "passed"
        step = run.runbook.step(block.step.slug)
        if step and run.applicability(step).state == "not_applicable":
            return "not applicable"
        outdated = any(each.passed and (not block.on or tracker.out_of_date(each)) for each in block.latest())
        return "out of date" if outdated else "to run"

    blocks = (tracker.blocks.get(block.id) for block in run.runbook.runnable_checks)
    return Counter(map(standing, filter(None, blocks)))


def operator_to(reader: Person) -> str:
    return "you" if reader.can("operate") else "an operator"


def of_walk(walk: Walk, run: Run, reader: Person) -> State:
    if result := walk.result:
        if result.ok and (failures := sum(len(run.state.failures(step.slug)) for step in result.steps)):
            return State("warn", f"finished, with {humanize.count(failures, 'unresolved failure')}")
        if result.ok and any(step.outcome == "partial" for step in result.steps):
            return State("half", "finished, with work left")
        failed = result.outcome != "stopped" or any(step.outcome == "failed" for step in result.steps)
        return State("good" if result.ok else "bad" if failed else "skip", result.outcome)
    if question := walk.question:
        special = {"paused": State("half", "paused"), "failure": State("bad", "a block failed")}
        if question.kind == "approval":
            return State("warn", "waiting for approval")
        if question.kind == "clean_up":
            return State("warn", "stopped before the clean-up")
        if question.kind == "failure" and question.block is None:
            count = humanize.count(len(question.names), "target")
            return State("bad", f"{count} did not pass" if question.names else "the step cannot go on")
        return special.get(question.kind, State("warn", f"waiting for {operator_to(reader)}"))
    unit = "the targets under way" if targets.being_started(run) else "this block"
    doing = "cleaning up" if walk.current and walk.current.is_cleanup else "running"
    return State("busy", "stopping" if walk.stopping else f"pausing after {unit}" if walk.pausing else doing)


def walk_name(walk: Walk) -> str:
    """The button that started it."""
    selection = walk.plan.selection
    if selection.blocks or selection.targets:
        return (
            f"Run {selection.blocks[0]}"
            if selection.blocks
            else f"Run on {targets.fold(selection.targets, 40)}"
        )
    return "Run all" if selection.checks else "Run the rest" if selection.rest else "Run step"


def announcement(execution: Execution) -> dict[str, str]:
    """What the tab's title and a screen reader say when a block ends."""
    return {"block": execution.label, **of_execution(execution)._asdict()}


def is_marked(run: Run, step: Step) -> bool:
    """A mark that is out of date does not count, nor does that of a branch which is now to be taken."""
    if run.state.inapplicable(step.slug) and not branches.is_inapplicable(run, step):
        return False
    return bool(run.state.mark(step.slug)) and not run.state.stale(step.slug)


def marked_steps(run: Run) -> int:
    return sum(is_marked(run, step) for step in run.runbook.steps)


def inapplicable_steps(run: Run) -> int:
    """Of those that are marked."""
    return sum(bool(run.state.inapplicable(step.slug)) and is_marked(run, step) for step in run.runbook.steps)
