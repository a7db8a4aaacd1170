"""How a run at the terminal ended: its summary, and the commands that go on from it."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from runsheets.cli.output import colour_of
from runsheets.cli.terminal import display, environments
from runsheets.cli.terminal.console import Console, Screen
from runsheets.cli.terminal.follow import ended_early
from runsheets.cli.terminal.walking import show_closing_lines
from runsheets.engine import Run, Session, StepResult, WalkResult, command_for

_PURPOSES = {
    "resume": "go on from here",
    "rollback": "roll this run back",
    "draft": "make a runbook of what worked",
}


class WaysOn(NamedTuple):
    commands: dict[str, str]  # Those that resume and roll back, by their names.
    cleanups_due: list[str]
    clean_up: str | None  # The command that runs those.


def ways_on(run: Run, result: WalkResult, where: Sequence[str], *, rollback: bool, no_review: bool) -> WaysOn:
    """`where` has the options that find the records. `rollback` says that the run was one."""
    if run.runbook.blank:
        draft = [
            "runsheets",
            "history",
            "export",
            f"{run.slug}/{run.record.id}",
            "--format",
            "runbook",
            *where,
        ]
        return WaysOn({"draft": shlex.join(draft)} if run.state.commands else {}, [], None)
    options = [*where, *(["--env", run.environment] if run.environment else [])]
    # A clean-up by itself resumes a run, and so puts the commands that were printed for that out of date.
    taken = [each.planned.step for each in result.steps if each.outcome != "carried"]
    only_cleaned_up = run.record.resumes and taken and all(step.always for step in taken)
    if result.ok and not (only_cleaned_up and run.verdict.state != "succeeded"):
        is_partial = not rollback and any(each.outcome == "partial" for each in result.steps)
        rest = command_for("resume", run.record, *options, "--limit", "all")
        commands = {"resume": rest} if is_partial else {}
    else:
        options += ["--no-review"] if no_review else []
        verbs = [] if rollback else ["resume"]
        verbs += ["rollback"] if run.runbook.rollback and run.verdict.state != "rolled_back" else []
        is_begun = run.record.did_anything or run.record.resumes
        commands = {verb: command_for(verb, run.record, *options) for verb in verbs if is_begun}
    due = _cleanups_due(run)
    steps = (word for slug in due for word in ("--step", slug))
    return WaysOn(commands, due, command_for("resume", run.record, *options, *steps) if due else None)


def _cleanups_due(run: Run) -> list[str]:
    """Those that never ran, and those that did not get to their end."""
    if (walk := run.last_walk) is None:
        return []
    due = {step.slug for step in run.cleanups_due}
    due |= {each.slug for each in walk.steps if each.outcome in ("failed", "stopped", "not run")}
    return [step.slug for step in run.runbook.steps if step.always and step.slug in due]


def show_ending(
    console: Console, session: Session, result: WalkResult, problems: Sequence[str], ways: WaysOn
) -> None:
    screen, (run,) = console.screen, session.runs
    console.show_notices()
    if not run.runbook.blank:
        _show_summary(screen, result.steps)
    for execution in (run.executions[each.id] for each in run.state.failures()):
        if ended_early(execution):
            screen.say(f"The background block {execution.label} failed: {execution.outcome}.", fg="yellow")
    for problem in problems:
        screen.say(f"Not finished: {problem}.", fg="red")
    environments.show(screen, run.runbook, run.values)
    display.show_verdict(screen, run.verdict)
    show_closing_lines(console, session, warnings=_clean_up_lines(result, ways))
    for verb, command in ways.commands.items():
        screen.say(f"To {_PURPOSES[verb]}:")
        screen.say(f"  {command}", bold=True)


def _clean_up_lines(result: WalkResult, ways: WaysOn) -> list[str]:
    if not ways.clean_up:
        return []
    began = any(each.slug in ways.cleanups_due and each.outcome != "not run" for each in result.steps)
    names = ", ".join(ways.cleanups_due)
    return [f"The clean-up did not {'finish' if began else 'run'}: {names}. To run it:", f"  {ways.clean_up}"]


def _show_summary(screen: Screen, results: Sequence[StepResult]) -> None:
    screen.say()
    screen.line(screen.tag() + screen.styled("== summary", bold=True, fg="cyan"))
    rows = [(*_in_words(result), result) for result in results]
    width = max([8, *(len(outcome) for outcome, _, _ in rows)])
    for outcome, detail, result in rows:
        remarks = "; ".join(filter(None, ("clean-up" * result.planned.step.always, detail)))
        name = result.slug + (f" ({remarks})" if remarks else "")
        screen.line(f"  {screen.styled(f'{outcome:{width}}', fg=colour_of(outcome))} {screen.styled(name)}")


def _in_words(result: StepResult) -> tuple[str, str]:
    if not result.not_applicable:
        return result.outcome, result.detail
    is_carried = result.outcome == "carried"
    return "not applicable", "as in the earlier run" if is_carried else result.reason
