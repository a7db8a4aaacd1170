"""`runsheets run`, from its refusal or first question to its summary."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from runsheets.cli.output import complain
from runsheets.cli.terminal import (
    commands,
    display,
    dry_run,
    ending,
    environments,
    inputs,
    json_lines,
    prompts,
    refusals,
)
from runsheets.cli.terminal.console import NOTE_HINT, Console, Quit, open_console
from runsheets.cli.terminal.fetching import Fetcher
from runsheets.cli.terminal.follow import Notices
from runsheets.cli.terminal.walking import TerminalWalk, in_session
from runsheets.config import Settings
from runsheets.engine import (
    Policy,
    Run,
    Selection,
    Session,
    StepResult,
    Walk,
    WalkResult,
    fresh_progress,
    make_plan,
    missing_before_a_run,
    plan_resumption,
    read_limit,
    resolve_inputs,
    shown_before_a_run,
    start_session,
    to_fetch,
)
from runsheets.errors import Error, RunError
from runsheets.record import OpenSessions, OtherRun, RunRecord, require_free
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
    environment: str | None
    rollback_on_failure: bool
    wait_for_approval: float | None
    override_approval: str | None
    where: list[str]  # The options that say where the records are.
    resume: bool = False
    record: RunRecord | None = None  # The run to resume, if it is not simply the last.
    rollback: bool = False


def run_at_terminal(load: Callable[[], Runbook], request: Request, settings: Settings) -> int:
    """Return the exit status."""
    with open_console() as console:
        attended = console.attended and not (request.dry_run or request.as_json)
        try:
            runbook = environments.choose(
                console, load(), request.environment, request.record, attended=attended
            )
            command = RunCommand(console, runbook, request, settings, attended=attended)
        except Quit:
            return 1
        except Interrupted as interrupted:
            return interrupted.status
        except Error as error:
            if request.as_json:
                json_lines.emit(console, {"event": "refused", "problems": [str(error)]})
            raise
        return command.run()


def _without_review(runbook: Runbook, request: Request, settings: Settings) -> Runbook:
    """A guessed value that the resumed run was given must not go back to its example."""
    given = set(request.inputs)
    if request.resume and runbook.adopted:
        root, record = settings.runs_dir, request.record
        earlier = plan_resumption(root, runbook, record, request.inputs, rollback=request.rollback)
        given.update(earlier.variables.get("filled", ()))
    return runbook.without_review(given)


class RunCommand:
    def __init__(
        self, console: Console, runbook: Runbook, request: Request, settings: Settings, *, attended: bool
    ) -> None:
        self._console, self._screen = console, console.screen
        if request.no_review:
            runbook = _without_review(runbook, request, settings)
        self._runbook, self._request, self._settings = runbook, request, settings
        self._policy = Policy(
            attended=attended,
            terminal=attended,
            notice_broken_edits=attended,
            wait_before_steps=not request.yes,
            review=not request.no_review,
            preconfirmed=request.preconfirmed,
            changed_targets=request.changed_targets,
            wait_for_approval=request.wait_for_approval,
            override_approval=request.override_approval,
        )
        self._open_sessions = OpenSessions(settings.runs_dir)
        self._takes_commands = attended or runbook.blank  # A blank run's can be piped in.
        self._given = dict(request.inputs)
        self._others: list[OtherRun] = []
        self._early_notes: list[str] = []  # Typed before there was a run to hold them.
        self._fills = {
            name: value for name, value in self._given.items() if value and name in runbook.placeholder_names
        }
        self._make_plan()
        environments.keep_in_sight(self._screen, runbook, lambda: self._values)

    def _make_plan(self) -> None:
        runbook, request, root = self._runbook, self._request, self._settings.runs_dir
        selection = Selection(
            request.steps, request.start, request.skips, rollback_on_failure=request.rollback_on_failure
        )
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
        given = {name: self._values[name] for name in (earlier.answered if earlier else ())} | self._given
        tracker = earlier.state.tracker if earlier else None
        self._missing = missing_before_a_run(
            self._plan, self._values, remembered, self._fills, self._limit, given, tracker
        )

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
        try:
            self._others = require_free(self._open_sessions, self._runbook)
        except RunError as error:
            needs.append(str(error))
            problems += [] if request.dry_run or not self._policy.attended else [str(error)]
        if request.dry_run:
            self._show_plan(needs)
            return self._refuse(problems) if problems else 0
        settings = self._settings
        unsigned = refusals.cannot_sign(
            plan, self._policy, self._missing, settings.key, settings.engineer or ""
        )
        for text in unsigned if self._policy.attended else ():  # A key can be added before that step.
            self._screen.say(f"Warning: {text}", fg="yellow")
        if not self._policy.attended:
            needs += unsigned if self._policy.can_get_approval else ()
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
        environments.show(self._screen, self._runbook, self._values)
        display.show_others(self._screen, self._others)

    def _show_inputs(self) -> None:
        shown = shown_before_a_run(self._runbook, self._values)
        known = {name: value for name, value in shown.items() if not self._comes_later(name)}
        display.show_values(self._screen, "Inputs", known)
        if self._limit:
            self._screen.say(f"Limited to {fold(self._limit)}. `--limit all` lifts that.", bold=True)

    def _comes_later(self, name: str) -> bool:
        return inputs.comes_later(self._runbook, name, self._values, self._missing)

    def _show_plan(self, needs: list[str]) -> None:
        forecast = dry_run.Forecast(self._plan, self._missing, self._earlier.state if self._earlier else None)
        if self._request.as_json:
            json_lines.show_plan(self._console, forecast, needs)
            return
        self._show_runbook()
        self._show_inputs()
        for name, command in to_fetch(self._runbook, self._values).items():
            self._screen.say(f"Would fetch {name} with: {command}")
        dry_run.show_plan(self._screen, forecast, needs)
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
            console.say(commands.HINT, dim=True)
        console.signals.check()
        session = start_session(
            self._settings,
            engineer,
            why,
            self._runbook,
            "cli",
            commands=self._takes_commands,
            open_sessions=self._open_sessions,
        )
        try:
            result = in_session(console, session, lambda: self._work(session))
        except Interrupted as interrupted:
            result = WalkResult(
                "stopped", self._steps(session), f"stopped by {interrupted}", interrupted.status
            )
        except Quit:
            result = WalkResult("stopped", self._steps(session), "the operator quit", 1)
        except Error as error:
            result = WalkResult("error", self._steps(session), str(error), 1)
        if session.runs:
            self._conclude(session, result)
        if result.outcome == "error":
            raise RunError(result.detail)
        return result.exit_status

    def _ask_inputs(self) -> None:
        earlier = self._earlier
        for each in self._runbook.inputs:
            name, value = each.name, self._values[each.name]
            if self._comes_later(name):
                continue
            # The resumed run may have been given another secret than the default.
            forgotten = earlier and name in earlier.secrets and value == each.default
            meant_blank = each.optional and (name in self._given or (earlier and name in earlier.inputs))
            if (
                not (value or meant_blank)
                or forgotten
                or each.problem(value)
                or name in self._missing.unanswered
            ):
                current = "" if each.problem(value) else value
                required = name in self._missing or current != value
                typed = inputs.ask_input(self._console, each, current, required=required)
                if self._console.exhausted:
                    raise Quit
                if typed or each.optional:
                    self._given[name] = typed
                    self._make_plan()  # It may settle a condition, or put a finished step out of date.

    def _open(self, session: Session) -> Run:
        request, earlier = self._request, self._earlier
        if earlier:
            run = session.resume(
                self._runbook,
                self._given,
                record=request.record,
                seen=earlier.record.id,
                runs=earlier.runs,
                again=self._plan.again,
                rollback=request.rollback,
                fetch=False,
            )
        else:
            run = session.open(self._runbook, self._given, fetch=False)
        environments.keep_in_sight(self._screen, self._runbook, lambda: run.values)
        for note in self._early_notes:
            run.note(note)
        if request.limit:
            run.limit_to(request.limit)
        if self._fills:
            run.fill(self._fills)
        return run

    def _work(self, session: Session) -> WalkResult:
        console, quiet = self._console, self._request.quiet
        console.signals.check()
        run = self._open(session)
        if self._request.as_json:
            json_lines.show_start(console, run)
            json_lines.fetch(console, run)
            return json_lines.follow(console, self._start_walk(run), quiet=quiet)
        console.show_notices, console.take_note = Notices(self._screen, session, run).show, run.note
        seen = {each.run for each in self._others}
        display.show_others(self._screen, [each for each in run.others if each.run not in seen])
        typed = commands.Commands(console, session, run)
        console.take_command = typed.take if self._takes_commands else None
        if self._runbook.blank:
            return typed.until_quit()
        fetcher = Fetcher(console, run)
        fetcher.start()
        prompter = prompts.Prompter(console, run, self._policy, fetcher)
        walk = self._start_walk(run)
        return TerminalWalk(
            console, session, run, walk, prompter, quiet=quiet, where=self._request.where
        ).go()

    def _start_walk(self, run: Run) -> Walk:
        run.restart_background()
        return run.start_walk(self._plan, self._policy)

    def _conclude(self, session: Session, result: WalkResult) -> None:
        request = self._request
        problems = [result.detail] if result.outcome in ("stopped", "error") else []
        ways = ending.ways_on(
            session.runs[0], result, request.where, rollback=request.rollback, no_review=request.no_review
        )
        if request.as_json:
            json_lines.show_ending(self._console, session, result, ways)
        else:
            ending.show_ending(self._console, session, result, problems, ways)
        blamed_on_a_step = any(each.outcome in ("failed", "stopped") for each in result.steps)
        try:
            self._write_junit(session, [] if blamed_on_a_step else problems)
        except Error as error:  # The exit status must still say how the runbook went.
            if request.as_json:
                complain(f"warning: {error}")
            else:
                self._screen.say(f"Warning: {error}", fg="yellow")

    def _steps(self, session: Session | None) -> list[StepResult]:
        if session and session.runs and (walk := session.runs[0].last_walk):
            return walk.steps
        return [StepResult(planned) for planned in self._plan.steps if not planned.only_text]

    def _write_junit(self, session: Session | None, problems: list[str]) -> None:
        if self._request.junit:
            from runsheets.cli.terminal.junit import write_report

            path = Path(self._request.junit)
            write_report(path, self._runbook.slug, self._steps(session), session, problems)
