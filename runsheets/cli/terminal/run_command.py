"""`runsheets run`, from its refusal or first question to its summary."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from runsheets.cli.output import complain
from runsheets.cli.terminal import display, json_lines, prompts, refusals
from runsheets.cli.terminal.console import NOTE_HINT, Console, Quit, open_console
from runsheets.cli.terminal.follow import Notices, ended_early
from runsheets.cli.terminal.walking import TerminalWalk, in_session, show_closing_lines
from runsheets.config import Settings
from runsheets.engine import (
    Policy,
    Run,
    Selection,
    Session,
    StepResult,
    WalkResult,
    command_for,
    fresh_progress,
    make_plan,
    missing_before_a_run,
    plan_resumption,
    read_limit,
    resolve_inputs,
    shown_before_a_run,
    start_session,
)
from runsheets.errors import Error, RunError
from runsheets.record import RunRecord
from runsheets.runbook import Runbook
from runsheets.signals import Interrupted
from runsheets.targets import fold


class Request(NamedTuple):
    """What the command line asks for."""

    steps: tuple[str, ...]
    start: str | None
    skips: tuple[str, ...]
    inputs: dict[str, str]
    preconfirmed: tuple[str, ...]
    yes: bool
    no_review: bool
    quiet: bool
    dry_run: bool
    as_json: bool
    junit: str | None
    limit: tuple[str, ...]
    changed_targets: Literal["recorded", "current"] | None
    where: list[str]  # The options that say where the records are.
    resume: bool = False
    record: RunRecord | None = None  # The run to resume, if it is not simply the last.
    rollback: bool = False


def run_at_terminal(load: Callable[[], Runbook], request: Request, settings: Settings) -> int:
    """Return the exit status."""
    with open_console() as console:
        try:
            command = RunCommand(console, load(), request, settings)
        except Error as error:
            if request.as_json:
                json_lines.emit(console, {"event": "refused", "problems": [str(error)]})
            raise
        return command.run()


class RunCommand:
    def __init__(self, console: Console, runbook: Runbook, request: Request, settings: Settings) -> None:
        self._console, self._screen = console, console.screen
        self._runbook, self._request, self._settings = runbook, request, settings
        attended = console.attended and not (request.dry_run or request.as_json)
        self._policy = Policy(
            attended=attended,
            terminal=attended,
            notice_broken_edits=attended,
            wait_before_steps=not request.yes,
            review=not request.no_review,
            preconfirmed=request.preconfirmed,
            changed_targets=request.changed_targets,
        )
        self._given = dict(request.inputs)
        self._early_notes: list[str] = []  # Typed before there was a run to hold them.
        self._fills = {
            name: value for name, value in self._given.items() if value and name in runbook.placeholder_names
        }
        self._make_plan()

    def _make_plan(self) -> None:
        runbook, request, root = self._runbook, self._request, self._settings.runs_dir
        selection = Selection(request.steps, request.start, request.skips)
        self._earlier = earlier = (
            plan_resumption(root, runbook, request.record, self._given, rollback=request.rollback)
            if request.resume
            else None
        )
        self._values = earlier.values if earlier else resolve_inputs(runbook, self._given)
        progress = earlier.progress if earlier else fresh_progress(root, runbook, selection, self._given)
        self._plan = make_plan(runbook, selection, progress, attended=self._policy.attended)
        remembered = earlier.variables if earlier else {}
        self._limit = (
            read_limit(request.limit) if request.limit else earlier.state.tracker.limit if earlier else None
        )
        self._missing = missing_before_a_run(self._plan, self._values, remembered, self._fills, self._limit)

    def run(self) -> int:
        """Return the exit status."""
        request, plan = self._request, self._plan
        problems = refusals.mistakes(plan, self._policy, request.inputs, self._missing)
        needs = (
            []
            if self._policy.attended
            else refusals.human_needs(plan, self._policy, self._values, request.inputs, self._missing)
        )
        for text in self._runbook.ignored if request.as_json else ():
            complain(f"warning: {text}")
        if request.dry_run:
            self._show_plan(needs)
            return self._refuse(problems) if problems else 0
        if not self._policy.attended:
            problems += [f"the record needs {what}" for what in prompts.missing_identity(self._settings)]
            problems += needs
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
        if self._limit:
            self._screen.say(f"Limited to {fold(self._limit)}. `--limit all` lifts that.", bold=True)

    def _show_plan(self, needs: list[str]) -> None:
        if self._request.as_json:
            json_lines.show_plan(self._console, self._plan, needs, self._missing)
            return
        self._show_runbook()
        self._show_inputs()
        earlier = self._earlier.state if self._earlier else None
        display.show_plan(self._screen, self._plan, needs, self._missing, earlier)
        self._screen.flush(however_long=True)

    def _walk(self) -> int:
        console, as_text = self._console, not self._request.as_json
        console.take_note = lambda note: self._early_notes.extend(filter(str.strip, [note]))
        if as_text:
            self._show_runbook()
        engineer, why = prompts.ask_identity(console, self._settings)
        if self._policy.attended:
            self._ask_inputs()
        if as_text:
            self._show_inputs()
        if self._policy.attended:
            console.say(NOTE_HINT, dim=True)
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
                if typed := prompts.ask_input(self._console, each, current, required=required):
                    self._given[each.name] = typed
                if self._console.exhausted:
                    raise Quit
        if self._given != self._request.inputs:  # A finished step may have been done with another value.
            self._make_plan()

    def _work(self, session: Session) -> WalkResult:
        console, earlier, quiet = self._console, self._earlier, self._request.quiet
        console.signals.check()
        if earlier:
            request, again = self._request, self._plan.again
            run = session.resume(
                self._runbook,
                self._given,
                record=request.record,
                seen=earlier.record.id,
                again=again,
                rollback=request.rollback,
            )
        else:
            run = session.open(self._runbook, self._given)
        for note in self._early_notes:
            run.note(note)
        if self._request.limit:
            run.limit_to(self._request.limit)
        if self._fills:
            run.fill(self._fills)
        walk = run.start_walk(self._plan, self._policy)
        if self._request.as_json:
            return json_lines.follow(console, run, walk, quiet=quiet)
        console.show_notices = Notices(self._screen, session, run).show
        prompter = prompts.Prompter(console, run, self._policy)
        return TerminalWalk(console, session, run, walk, prompter, quiet=quiet).go()

    def _conclude(self, session: Session, result: WalkResult) -> None:
        problems = [result.detail] if result.outcome in ("stopped", "error") else []
        if self._request.as_json:
            json_lines.show_ending(self._console, session, result, self._ways_on(session.runs[0], result))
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
                    f"The background block {execution.label} failed: {execution.outcome}.", fg="yellow"
                )
        for problem in problems:
            screen.say(f"Not finished: {problem}.", fg="red")
        display.show_verdict(screen, run.verdict)
        show_closing_lines(self._console, session)
        for verb, command in self._ways_on(run, result).items():
            screen.say(f"To {'go on from here' if verb == 'resume' else 'roll this run back'}:")
            screen.say(f"  {command}", bold=True)

    def _ways_on(self, run: Run, result: WalkResult) -> dict[str, str]:
        """The commands that resume and roll back a run that did not end well, by their names."""
        if (
            result.ok
            and not self._request.rollback
            and any(each.outcome == "partial" for each in result.steps)
        ):
            return {"resume": command_for("resume", run.record, *self._request.where, "--limit", "all")}
        if result.ok or not (run.record.did_anything or run.record.resumes):
            return {}
        verbs = [] if self._request.rollback else ["resume"]
        verbs += ["rollback"] if run.runbook.rollback and run.verdict.state != "rolled_back" else []
        extra = [*self._request.where, *(["--no-review"] if self._request.no_review else [])]
        return {verb: command_for(verb, run.record, *extra) for verb in verbs}

    def _steps(self, session: Session | None) -> list[StepResult]:
        if session and session.runs and (walk := session.runs[0].last_walk):
            return walk.steps
        return [StepResult(planned) for planned in self._plan.steps if not planned.only_text]

    def _write_junit(self, session: Session | None, problems: list[str]) -> None:
        if self._request.junit:
            from runsheets.cli.terminal.junit import write_report

            path = Path(self._request.junit)
            write_report(path, self._runbook.slug, self._steps(session), session, problems)
