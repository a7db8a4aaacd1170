"""`runsheets --run [STEP] RUNBOOK`: one step at the terminal, in the gem's words."""

import contextlib

from runsheets.cli import options
from runsheets.cli.terminal import display, environments, inputs, prompts
from runsheets.cli.terminal.console import STDOUT, Console, Quit, open_console
from runsheets.cli.terminal.fetching import Fetcher
from runsheets.cli.terminal.follow import Notices
from runsheets.cli.terminal.prompts import Prompter
from runsheets.cli.terminal.walking import TerminalWalk, in_session, show_closing_lines
from runsheets.config import Settings
from runsheets.engine import (
    Answer,
    Execution,
    MissingValues,
    Plan,
    PlannedStep,
    Policy,
    Question,
    Selection,
    WalkResult,
    check_inputs,
    fresh_progress,
    make_plan,
    missing_before_a_run,
    preflight,
    resolve_inputs,
    start_session,
)
from runsheets.errors import RunbookError, RunError
from runsheets.record import Grid, OpenSessions, require_free
from runsheets.runbook import Block, Runbook, Step
from runsheets.signals import Interrupted

_POLICY = Policy(attended=True, terminal=True, blocks_finish_manual_steps=True)


class _GemPrompter(Prompter):
    def ran_it(self, block: Block, question: Question) -> str:
        if block.adoption:
            return super().ran_it(block, question)
        return "yes" if self.console.agrees("Did you run it?") else "no"

    def sign_off(self, question: Question) -> Answer:
        if not (question.step.actions or question.step.ask):  # One that asks has been shown.
            display.show_body(self.screen, self.run.runbook, question.step)
            self.screen.say()
        for block in question.step.blocked:
            self.screen.say(f"{block.id} was not run: {block.blocked_reason}", fg="yellow")
        return Answer("yes" if self.console.agrees("Done?") else "no")

    def not_applicable(self, question: Question) -> Answer:
        if not self.console.attended:  # The next piped line answers another question.
            return Answer("continue")
        self.screen.say(f"This step does not apply: {question.reason}", fg="yellow")
        return self.override() if self.console.agrees("Run it anyway?") else Answer("continue")

    def after_failure(self, question: Question) -> Answer:
        return Answer("quit")


class _GemWalk(TerminalWalk):
    """Here it is the session's log that shows the code and the output."""

    def show_heading(self, planned: PlannedStep) -> None:
        self.session.log.drain()
        heading = self.screen.styled(f"{planned.step.title} [{planned.step.slug}]", bold=True)
        self.screen.line(self.screen.tag() + heading)
        display.show_ignored(self.screen, planned.step)

    def show_step(self, planned: PlannedStep) -> None:
        if planned.step.ask:  # Its text says how to answer.
            display.show_body(self.screen, self.run.runbook, planned.step)
            self.screen.say()
        elif planned.step.actions:
            for text in planned.step.texts:
                display.show_origin(self.screen, self.run.runbook, text)
        if planned.step.destructive and self.console.at_terminal:
            display.show_blast_radius(self.screen, self.run.runbook)

    def before_block(self, *, interactive: bool) -> None:
        self.screen.flush()
        self.while_running.callback(self.session.log.drain)
        if interactive:
            self.while_running.enter_context(self.session.log.unechoed())

    def show_recap(self, grid: Grid) -> None:
        self.session.log.drain()
        super().show_recap(grid)

    def announce(self, execution: Execution) -> None:
        if execution.interactive:  # Its lines of the log are not shown.
            display.show_script(self.screen, execution.block)

    def report(self, execution: Execution) -> None:
        """The log has said how it went, unless it was kept off the terminal."""
        for notice in execution.notices if execution.interactive and self.session.log.echoes else ():
            self.screen.say(f"{execution.block_id}: {notice}", fg="yellow")


def run_step(
    step: str | None, runbook: str | None, settings: Settings, *, adopt: bool, environment: str | None = None
) -> int:
    if step and not runbook and ("/" in step or step.endswith((".md", ".md.erb"))):
        step, runbook = None, step
    loaded = options.load_one(runbook, settings, adopt=adopt)
    with open_console() as console:
        if (missing := prompts.missing_identity(settings)) and not console.attended:
            raise RunError(f"--run needs {' and '.join(missing)}")
        try:
            loaded = environments.choose(console, loaded, environment, attended=console.attended)
            environments.keep_in_sight(console.screen, loaded, dict)
            chosen = loaded.choose_step(step) if step else _pick(console, loaded)
            plan = make_plan(loaded, Selection([chosen.slug]), attended=True)
            _refuse_what_cannot_work(console, plan, chosen)
            return 0 if _run(console, plan, settings).ok else 1
        except Quit:
            return 1
        except Interrupted as interrupted:
            return interrupted.status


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


def _refuse_what_cannot_work(console: Console, plan: Plan, step: Step) -> None:
    if block := _background(step):
        raise RunError(
            f"{step.slug} has a background block ({block.id}), which nothing would be left to stop; "
            "start it from the page"
        )
    missing = missing_before_a_run(plan, resolve_inputs(plan.runbook))
    if missing.targets.problems:
        raise RunError("; ".join(missing.targets.problems))
    if missing.uncaptured:
        raise RunError(f"{'; '.join(missing.uncaptured)}; use `runsheets run` with a --step for each")
    for question in () if console.attended else preflight(plan, missing, Policy()):
        if question.kind == "approval":
            raise RunError(f"{question.need}; use a terminal, or `runsheets run --wait-for-approval 30m`")
        if question.block and question.block.adoption:
            hint = "without one, use `runsheets run --no-review`"
            raise RunError(f"{question.block.id} needs review at a terminal; {hint}")
        if question.block and question.kind == "interactive":
            raise RunError(f"{question.block.id} is interactive, and needs a terminal")


def _ask_inputs(console: Console, plan: Plan) -> dict[str, str]:
    """Return those that were given. Pressing Enter at a terminal only lets the default stand."""
    runbook = plan.runbook
    values, given = resolve_inputs(runbook), dict[str, str]()

    def lacking() -> MissingValues:
        return missing_before_a_run(plan, values, given=given)

    missing = lacking()  # Only once, so that which question a piped line answers does not vary.
    for each in runbook.inputs:
        if not (console.exhausted or inputs.comes_later(runbook, each.name, values, missing)):
            value = inputs.ask_input(console, each, values[each.name])
            is_answer = each.name in missing.unanswered or not console.at_terminal
            if value != values[each.name] or (is_answer and not console.exhausted):
                values[each.name] = given[each.name] = value
    check_inputs(runbook, values)
    missing = lacking()
    if names := [name for name in values if name in missing]:
        lack = "have no value; the step needs them" if len(names) > 1 else "has no value; the step needs it"
        raise RunError(f"{', '.join(names)} {lack}")
    return given


def _run(console: Console, plan: Plan, settings: Settings) -> WalkResult:
    open_sessions = OpenSessions(settings.runs_dir)
    display.show_others(console.screen, require_free(open_sessions, plan.runbook))
    engineer, why = prompts.ask_identity(console, settings)
    given = _ask_inputs(console, plan)
    environments.show(console.screen, plan.runbook, resolve_inputs(plan.runbook, given))
    progress = fresh_progress(settings.runs_dir, plan.runbook, plan.selection, given)
    if progress.undecided and not console.attended:
        raise RunError(f"the rollback was not run: {progress.undecided['rollback']}")
    plan = make_plan(plan.runbook, plan.selection, progress, attended=True)
    console.screen.flush()
    console.signals.check()
    echo = None if settings.quiet else STDOUT
    session = start_session(settings, engineer, why, plan.runbook, "cli", echo, open_sessions=open_sessions)

    def work() -> WalkResult:
        run = session.open(plan.runbook, given, fetch=False)
        environments.keep_in_sight(console.screen, plan.runbook, lambda: run.values)
        if settings.quiet:
            console.show_notices = Notices(console.screen, session, run).show
        fetcher = Fetcher(console, run, drain_log=session.log.drain)
        prompter = _GemPrompter(console, run, _POLICY, fetcher)
        try:
            fetcher.start()
            walk, where = run.start_walk(plan, _POLICY), ["--runs-dir", str(settings.runs_dir)]
            return _GemWalk(console, session, run, walk, prompter, quiet=True, where=where).go()
        finally:
            console.screen.flush()  # The log has its own way to the terminal, and must not overtake.

    try:
        result = in_session(console, session, work)
    finally:
        # With --quiet, standard output holds the dialogue and no more.
        show_closing_lines(console, session, aside=settings.quiet)
    if result.outcome == "error":
        raise RunError(result.detail)
    return result
