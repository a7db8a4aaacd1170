"""A plan as `--dry-run` prints it."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from runsheets import humanize
from runsheets.cli.terminal import display
from runsheets.cli.terminal.console import Screen
from runsheets.engine import MissingValues, Plan, PlannedStep, confirmation_of, elsewhere
from runsheets.record import RunState
from runsheets.runbook import Block, Step
from runsheets.targets import TargetSet, fold


class Forecast(NamedTuple):
    """What is known of a plan before it runs."""

    plan: Plan
    missing: MissingValues
    earlier: RunState | None  # Of the run that it would resume or roll back.

    @property
    def steps(self) -> list[PlannedStep]:
        return [planned for planned in self.plan.foreseen if not planned.only_text]

    def targets_left_out(self, block: Block) -> list[str]:
        if not (self.earlier and block.on and block.undoes):
            return []
        names = self.missing.targets.lists[block.on] or self.earlier.tracker.names_in(block.on.text)
        return [name for name in names if self.missing.nothing_to_undo(block, name)]

    def did_not_apply(self, planned: PlannedStep) -> bool:
        return bool(planned.inherited and self.earlier and self.earlier.inapplicable(planned.step.slug))


def show_plan(screen: Screen, forecast: Forecast, needs: Sequence[str]) -> None:
    missing, earlier = forecast.missing, forecast.earlier
    for planned in forecast.steps:
        if forecast.did_not_apply(planned):
            display.show_inapplicable(screen, planned, "as in the earlier run")
            continue
        if missing.is_inapplicable(planned):
            display.show_inapplicable(screen, planned, missing.applicability[planned.step.slug].reason)
            continue
        display.show_heading(screen, planned)
        if earlier and not (planned.inherited or planned.skip):
            display.show_earlier_tries(screen, earlier, planned.blocks)
        _show_planned(screen, planned, forecast)
    screen.say()
    if needs:
        screen.say("Without a terminal it would be refused:", bold=True)
        for need in needs:
            screen.say(f"  {need}")
    screen.say("This was a dry run: nothing was run or recorded.")


def _show_planned(screen: Screen, planned: PlannedStep, forecast: Forecast) -> None:
    on = None
    for text in {each.path: each for each in planned.step.texts}.values():
        display.show_origin(screen, forecast.plan.runbook, text)
    if planned.inherited:
        screen.say(f"Carried over as {planned.inherited}{'; this runs again:' if planned.blocks else '.'}")
    if planned.skip:
        screen.say(f"Skipped: {planned.skip}")
        return
    if not planned.inherited:
        _show_when_it_runs(screen, planned, forecast)
    if planned.decision_reason:
        screen.say(f"Needs a decision: {planned.decision_reason}", fg="yellow")
    for block in planned.blocks:
        if reason := forecast.missing.nothing_to_undo(block):
            display.show_left_out(screen, block, reason)
            continue
        if block.on != on:
            on = block.on
            lists = forecast.missing.targets.lists
            screen.say(_rolling(planned.step, on, lists[on]) if on else "Once, on this machine:", bold=True)
        _show_block(screen, block, forecast)
    for block in planned.excluded:
        screen.say(f"  {block.id} is left out: excludeFromRunAll")
    if planned.sign_off:
        screen.say("You are asked whether it is done.")


def _show_when_it_runs(screen: Screen, planned: PlannedStep, forecast: Forecast) -> None:
    step, missing = planned.step, forecast.missing
    if planned is forecast.plan.rollback:
        screen.say("It runs only if a step fails, for --rollback-on-failure.")
    if step.always and not forecast.plan.selection.steps:
        screen.say("It also runs if the run is given up before this step.")
    if forecast.plan.runbook.needs_approval(step):
        signed = "signed " if forecast.plan.runbook.approvers else ""
        screen.say(f"It needs a second person's {signed}approval.", fg="yellow")
    for name in step.ask:
        screen.say(f"Asks for {name}" + ("." if name in missing.unanswered else ", which has its answer."))
    if found := missing.applicability.get(step.slug):
        screen.say(f"Condition: {found.reason}", fg="yellow" if found.problem else None)


def _show_block(screen: Screen, block: Block, forecast: Forecast) -> None:
    display.show_script(screen, block)
    if targets := forecast.targets_left_out(block):
        screen.say(f"  Left out, with nothing to undo: {fold(targets, 2000)}", fg="yellow")
    elif block.undoes:
        screen.say(f"  Undoes {humanize.some(list(block.undoes))}, and runs only where that had started.")
    if block.kind == "terminal":
        screen.say(f"  For your own terminal{elsewhere(block)}", fg="yellow")
    elif block.destructive:
        digest, environment = forecast.missing.digest, forecast.plan.runbook.environment
        screen.say(f"  Destructive: --confirm {shlex.quote(confirmation_of(block, digest))}", fg="red")
        if digest:
            what = "inputs and targets" if block.on else "inputs"
            holds = f"  That holds for these {what}{f' in {environment.name}' if environment else ''}."
            varying = f" If they vary: {shlex.quote(confirmation_of(block))}"
            screen.say(holds if environment and environment.protected else holds + varying)


def _rolling(step: Step, on: TargetSet, names: list[str] | None) -> str:
    which = "found when the step is reached" if names is None else fold(names, 2000) or "none"
    batch = "all" if step.batch == (100, True) else f"{step.batch.number}{'%' * step.batch.is_percentage}"
    return f"On {on.text}: {which}; batch {batch}"
