"""`runsheets --run [STEP] RUNBOOK`: one step at the terminal, in the gem's words."""

import contextlib

from runsheets.cli.terminal import display, prompts
from runsheets.cli.terminal.console import STDOUT, Console, Quit, open_console
from runsheets.cli.terminal.follow import Follower, Notices
from runsheets.cli.walk.blocks import Failure, Performer
from runsheets.cli.walk.sitting import load_one, show_closing_lines, sitting
from runsheets.cli.walk.wants import Wants
from runsheets.config import Settings
from runsheets.engine import inputs
from runsheets.engine.execution import Execution
from runsheets.engine.run import Run
from runsheets.engine.session import Session
from runsheets.errors import RunbookError, RunError
from runsheets.runbook import Block, Runbook, Step
from runsheets.signals import Interrupted


class _StepPerformer(Performer):
    """Here it is the session's log that shows the code and the output."""

    def by_hand(self, block: Block) -> bool:
        if block.adoption:
            return super().by_hand(block)
        self.show_by_hand(block)
        return self.acknowledge(block, self.console.agrees("Did you run it?"))

    def around(self, *, interactive: bool) -> contextlib.AbstractContextManager[object]:
        self.screen.flush()
        stack = contextlib.ExitStack()
        stack.callback(self.run.context.log.drain)
        if interactive:
            stack.enter_context(self.run.context.log.unechoed())
        return stack

    def announce(self, execution: Execution) -> None:
        if execution.interactive:  # Its lines of the log are not shown.
            display.show_script(self.screen, execution.block)

    def report(self, execution: Execution) -> None:
        """The log has said it."""


def run_step(step: str | None, runbook: str | None, settings: Settings, *, adopt: bool) -> int:
    if step and not runbook and ("/" in step or step.endswith((".md", ".md.erb"))):
        step, runbook = None, step
    loaded = load_one(runbook, settings, adopt=adopt)
    with open_console() as console:
        if (missing := prompts.missing_identity(settings)) and not console.attended:
            raise RunError(f"--run needs {' and '.join(missing)}")
        try:
            chosen = loaded.choose_step(step) if step else _pick(console, loaded)
            _refuse_what_cannot_work(console, loaded, chosen)
            _run(console, loaded, chosen, settings)
        except (Failure, Quit):
            return 1
        except Interrupted as interrupted:
            return interrupted.status
    return 0


def _pick(console: Console, runbook: Runbook) -> Step:
    steps = [step for step in runbook.documents.values() if step is not runbook.landing or step.actions]
    if not steps:
        raise RunbookError(f"{runbook.title} has no steps")
    width = max(len(step.slug) for step in steps)
    console.say(f"Steps in {runbook.title}:")
    for number, step in enumerate(steps, 1):
        console.say(
            f"{number:4}) {step.slug:{width}}  {step.title}{'  (page only)' if _background(step) else ''}"
        )
    numbered = {str(number): step for number, step in enumerate(steps, 1)}
    while (answer := console.ask("Which step? (its number in the list, or its name): ")) is not None:
        with contextlib.suppress(RunbookError):
            return numbered.get(answer.strip()) or runbook.choose_step(answer.strip())
        console.say(f'  "{answer.strip()}" is not one of the steps')
    raise RunbookError("no step was chosen")


def _background(step: Step) -> Block | None:
    return next((block for block in step.actions if block.kind == "background"), None)


def _refuse_what_cannot_work(console: Console, runbook: Runbook, step: Step) -> None:
    if block := _background(step):
        raise RunError(
            f"{step.slug} has a background block ({block.id}), which nothing would be left to stop; "
            "start it from the page"
        )
    if ungiven := Wants(runbook, step.actions, inputs.resolve(runbook)).ungiven:
        raise RunError(f"{'; '.join(ungiven)}; use `runsheets run` with a --step for each")
    for block in () if console.attended else step.actions:
        if block.adoption:
            raise RunError(
                f"{block.id} needs review at a terminal; without one, use `runsheets run --no-review`"
            )
        if block.interactive:
            raise RunError(f"{block.id} is interactive, and needs a terminal")


def _ask_inputs(console: Console, runbook: Runbook, step: Step) -> dict[str, str]:
    values = inputs.resolve(runbook)
    for each in runbook.inputs:
        if not console.exhausted:
            values[each.name] = prompts.ask_input(console, each, values[each.name])
    inputs.check(runbook, values)
    blank = Wants(runbook, step.actions, values).blank
    if names := [name for name in values if name in blank]:
        lack = "have no value; the step needs them" if len(names) > 1 else "has no value; the step needs it"
        raise RunError(f"{', '.join(names)} {lack}")
    return values


def _run(console: Console, runbook: Runbook, step: Step, settings: Settings) -> None:
    engineer, why = prompts.ask_identity(console, settings)
    values = _ask_inputs(console, runbook, step)
    console.screen.flush()
    console.signals.check()
    session = Session(
        engineer=engineer,
        why=why,
        runs_root=settings.runs_dir,
        runbook=runbook,
        log_level=settings.log_level,
        echo=None if settings.quiet else STDOUT,
    )
    try:
        with sitting(console, session):
            run = session.open(runbook, values)
            if settings.quiet:
                console.show_notices = Notices(console.screen, run).tell
            try:
                _work(console, run, step)
            except Failure as failure:
                console.say(str(failure), fg="red")
                raise
            finally:
                console.screen.flush()  # The log has its own way to the terminal, and must not overtake.
    finally:
        # With --quiet, standard output holds the dialogue and no more.
        show_closing_lines(console, session, aside=settings.quiet)


def _work(console: Console, run: Run, step: Step) -> None:
    log = run.context.log
    log.drain()
    console.say(f"{step.title} [{step.slug}]", bold=True)
    if step.destructive and console.at_terminal:
        display.show_blast_radius(console.screen, run.runbook)
    performer = _StepPerformer(console, run, Follower(console, quiet=True))
    left_out = []
    for block in step.actions:
        if not performer.perform(block):
            left_out.append(block.id)
        log.drain()
    if not step.actions:
        display.show_body(console.screen, step)
        console.say()
    for block in step.blocked:
        console.say(f"{block.id} was not run: {block.blocked_reason}", fg="yellow")
    if (left_out or step.blocked or not step.actions) and not console.agrees("Done?"):
        raise Failure(step.slug, "not done")
    if step.position is not None:
        run.mark_step(step.slug, "done", f"left out: {', '.join(left_out)}" if left_out else None)
