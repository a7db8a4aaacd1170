"""The plan, printed in place of being carried out."""

import shlex

from runsheets.cli.terminal import display
from runsheets.cli.terminal.console import Screen
from runsheets.cli.walk import needs
from runsheets.cli.walk.plan import Plan, Stage
from runsheets.cli.walk.work import approval_of, elsewhere


def show_plan(screen: Screen, plan: Plan) -> None:
    display.show_values(screen, "Inputs", needs.shown_inputs(plan, needs.starting_values(plan)))
    for stage in (stage for stage in plan.stages if not stage.only_text):
        display.show_heading(screen, stage.label, stage.step)
        _show_stage(screen, stage)
    screen.say()
    if wanted := needs.human_needs(plan):
        screen.say("Without a terminal it would be refused:", bold=True)
        for need in wanted:
            screen.say(f"  {need}")
    screen.say("This was a dry run: nothing was run or recorded.")


def _show_stage(screen: Screen, stage: Stage) -> None:
    if stage.carried:
        screen.say(f"Carried over as {stage.carried}{'; this runs again:' if stage.blocks else '.'}")
    if stage.skip:
        screen.say(f"Skipped: {stage.skip}")
        return
    if stage.doubt:
        screen.say(f"Needs a decision: {stage.doubt}", fg="yellow")
    for block in stage.blocks:
        display.show_script(screen, block)
        if block.kind == "terminal":
            screen.say(f"  For your own terminal{elsewhere(block)}", fg="yellow")
        elif block.destructive:
            screen.say(f"  Destructive: --confirm {shlex.quote(approval_of(block))}", fg="red")
    for block in stage.excluded:
        screen.say(f"  {block.id} is left out: excludeFromRunAll")
    if stage.sign_off:
        screen.say("You are asked whether it is done.")
