"""`runsheets run`, from its refusal or first question to its summary."""

from pathlib import Path
from typing import NamedTuple

from runsheets.cli.output import complain
from runsheets.cli.terminal import display, json_lines, prompts, refusals
from runsheets.cli.terminal.console import Console, Quit
from runsheets.cli.terminal.follow import Notices, ended_early
from runsheets.cli.terminal.walking import TerminalWalk, in_session, show_closing_lines
from runsheets.config import Settings
from runsheets.engine import (
    Policy,
    Selection,
    Session,
    StepResult,
    WalkResult,
    make_plan,
    missing_before_a_run,
    plan_resumption,
    resolve_inputs,
    shown_before_a_run,
    start_session,
)
from runsheets.errors import Error, RunError
from runsheets.runbook import Runbook
from runsheets.signals import Interrupted


class Request(NamedTuple):
    """What the command line asks for."""

    steps: tuple[str, ...]
    start: str | None
    skips: tuple[str, ...]
    inputs: dict[str, str]
    preconfirmed: tuple[str, ...]
    resume: bool
    yes: bool
    no_review: bool
    quiet: bool
    dry_run: bool
    as_json: bool
    junit: str | None


class RunCommand:
    def __init__(self, console: Console, runbook: Runbook, request: Request, settings: Settings) -> None:
        self._console, self._screen = console, console.screen
        self._runbook, self._request, self._settings = runbook, request, settings
        attended = console.attended and not (request.dry_run or request.as_json)
        self._policy = Policy(
            attended=attended,
            terminal=attended,
            wait_before_steps=not request.yes,
            review=not request.no_review,
            preconfirmed=request.preconfirmed,
        )
        self._earlier = earlier = plan_resumption(settings.runs_dir, runbook) if request.resume else None
        selection = Selection(request.steps, request.start, request.skips)
        self._plan = make_plan(runbook, selection, earlier.progress if earlier else None, attended=attended)
        self._values = resolve_inputs(runbook, request.inputs, earlier.inputs if earlier else {})
        given = request.inputs.items()
        self._fills = {name: value for name, value in given if value and name in runbook.placeholder_names}
        remembered = earlier.variables if earlier else {}
        self._missing = missing_before_a_run(self._plan, self._values, remembered, self._fills)

    def run(self) -> int:
        """Return the exit status."""
        request, plan = self._request, self._plan
        problems = refusals.mistakes(plan, self._policy, request.inputs, self._missing)
        needs = (
            []
            if self._policy.attended
            else refusals.human_needs(plan, self._policy, self._values, self._missing)
        )
        for text in self._runbook.ignored if request.as_json else ():
            complain(f"warning: {text}")
        if request.dry_run:
            self._show_plan(needs)
            return self._refuse(problems) if problems else 0
        if not self._policy.attended:
            problems += [
                f"the record needs {what}" for what in prompts.missing_identity(self._settings)
            ] + needs
        # Also when there are none: the file is tried early, and a killed run leaves no old success in it.
        self._write_junit(None, problems or ["the run did not get to its end"])
        if problems:
            self._refuse(problems)
            complain("nothing was run or recorded")
            return 1
        try:
            return self._walk()
        except Quit:
            return 1
        except Interrupted as interrupted:
            return interrupted.status

    def _refuse(self, problems: list[str]) -> int:
        if self._request.as_json:
            json_lines.emit(self._console, {"event": "refused", "problems": problems})
        for problem in problems:
            complain(problem)
        return 1

    def _show_runbook(self) -> None:
        display.show_runbook(self._screen, self._runbook)
        if self._earlier:
            display.show_resumption(self._screen, self._earlier)

    def _show_inputs(self) -> None:
        display.show_values(self._screen, "Inputs", shown_before_a_run(self._runbook, self._values))

    def _show_plan(self, needs: list[str]) -> None:
        if self._request.as_json:
            json_lines.show_plan(self._console, self._plan, needs)
            return
        self._show_runbook()
        self._show_inputs()
        display.show_plan(self._screen, self._plan, needs)
        self._screen.flush(however_long=True)

    def _walk(self) -> int:
        console, as_text = self._console, not self._request.as_json
        if as_text:
            self._show_runbook()
        engineer, why = prompts.ask_identity(console, self._settings)
        if self._policy.attended:
            self._ask_inputs()
        if as_text:
            self._show_inputs()
        console.signals.check()
        session = start_session(self._settings, engineer, why, self._runbook, "cli")
        try:
            result = in_session(console, session, lambda: self._work(session))
        except Interrupted as interrupted:
            result = WalkResult(
                "stopped", self._steps(session), f"stopped by {interrupted}", interrupted.status
            )
        except Error as error:
            result = WalkResult("error", self._steps(session), str(error), 1)
        if session.runs:
            self._conclude(session, result)
        if result.outcome == "error":
            raise RunError(result.detail)
        return result.exit_status

    def _ask_inputs(self) -> None:
        for each in self._runbook.inputs:
            value = self._values[each.name]
            # The resumed run may have been given another secret than the default.
            forgotten = self._earlier and each.name in self._earlier.secrets and value == each.default
            if not value or forgotten or each.problem(value):
                current = "" if each.problem(value) else value
                required = each.name in self._missing or current != value
                self._values[each.name] = prompts.ask_input(self._console, each, current, required=required)
                if self._console.exhausted:
                    raise Quit

    def _work(self, session: Session) -> WalkResult:
        console, earlier, quiet = self._console, self._earlier, self._request.quiet
        console.signals.check()
        if earlier:
            run = session.resume(self._runbook, self._values, seen=earlier.record.id, again=self._plan.again)
        else:
            run = session.open(self._runbook, self._values)
        if self._fills:
            run.fill(self._fills)
        walk = run.start_walk(self._plan, self._policy)
        if self._request.as_json:
            return json_lines.follow(console, run, walk, quiet=quiet)
        console.show_notices = Notices(self._screen, session, run).show
        prompter, record = prompts.Prompter(console, run, self._policy), earlier.record if earlier else None
        return TerminalWalk(console, session, run, walk, prompter, quiet=quiet, earlier=record).go()

    def _conclude(self, session: Session, result: WalkResult) -> None:
        problems = [result.detail] if result.outcome in ("stopped", "error") else []
        if self._request.as_json:
            json_lines.show_ending(self._console, session, result)
        else:
            self._show_summary(session, result, problems)
        blamed_on_a_step = any(each.outcome in ("failed", "stopped") for each in result.steps)
        try:
            self._write_junit(session, [] if blamed_on_a_step else problems)
        except Error as error:  # The exit status must still say how the runbook went.
            if self._request.as_json:
                complain(f"warning: {error}")
            else:
                self._screen.say(f"Warning: {error}", fg="yellow")

    def _show_summary(self, session: Session, result: WalkResult, problems: list[str]) -> None:
        screen, (run,) = self._screen, session.runs
        self._console.show_notices()
        display.show_summary(screen, result.steps)
        for execution in (run.executions[each.id] for each in run.state.failures()):
            if ended_early(execution):
                screen.say(
                    f"The background block {execution.block_id} failed: {execution.outcome}.", fg="yellow"
                )
        for problem in problems:
            screen.say(f"Not finished: {problem}.", fg="red")
        show_closing_lines(self._console, session)
        if not result.ok and run.record.status == "partial" and not self._request.steps:
            screen.say("To go on from here, run it again with --resume.")
        elif any(each.planned.label == "verify" and each.outcome == "failed" for each in result.steps):
            screen.say("The final check has not passed. To repeat it, give --step verify.")

    def _steps(self, session: Session | None) -> list[StepResult]:
        if session and session.runs and (walk := session.runs[0].last_walk):
            return walk.steps
        return [StepResult(planned) for planned in self._plan.steps if not planned.only_text]

    def _write_junit(self, session: Session | None, problems: list[str]) -> None:
        if self._request.junit:
            from runsheets.cli.terminal.junit import write_report

            path = Path(self._request.junit)
            write_report(path, self._runbook.slug, self._steps(session), session, problems)
