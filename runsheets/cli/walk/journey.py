"""`runsheets run` from its refusal or first question to its summary."""

from pathlib import Path

from runsheets.cli.terminal import display, prompts
from runsheets.cli.terminal.console import Console, Quit
from runsheets.cli.terminal.follow import Notices, ended_early
from runsheets.cli.walk import needs
from runsheets.cli.walk.blocks import Failure
from runsheets.cli.walk.plan import Plan
from runsheets.cli.walk.results import Result, show_summary
from runsheets.cli.walk.sitting import show_closing_lines, sitting
from runsheets.cli.walk.walker import Walker
from runsheets.config import Settings
from runsheets.engine.run import Run
from runsheets.engine.session import Session
from runsheets.errors import Error
from runsheets.signals import Interrupted


class Journey:
    def __init__(self, console: Console, plan: Plan, settings: Settings, junit: Path | None) -> None:
        self._console, self._screen = console, console.screen
        self._plan, self._settings, self._junit = plan, settings, junit
        self._results = [Result(stage) for stage in plan.stages]

    def refusals(self) -> list[str]:
        problems = needs.mistakes(self._plan)
        if not self._console.attended:
            problems += [f"the record needs {what}" for what in prompts.missing_identity(self._settings)]
            problems += needs.human_needs(self._plan)
        # Also when there are none: the file is tried early, and a killed run leaves no old success in it.
        self._report(None, problems or ["the run did not get to its end"])
        return problems

    def go(self) -> int:
        plan, settings = self._plan, self._settings
        engineer, why = prompts.ask_identity(self._console, settings)
        values = self._ask_inputs() if self._console.attended else needs.starting_values(plan)
        display.show_values(self._screen, "Inputs", needs.shown_inputs(plan, values))
        self._console.signals.check()
        session = Session(
            engineer=engineer,
            why=why,
            runs_root=settings.runs_dir,
            runbook=plan.runbook,
            log_level=settings.log_level,
        )
        status, problems = 0, []
        try:
            with sitting(self._console, session):
                run = self._open(session, values)
                self._console.show_notices = Notices(self._screen, run).tell
                Walker(self._console, session, run, plan, self._results).walk()
        except Failure as failure:
            status = failure.status
        except Quit:
            status, problems = 1, ["the operator quit"]
        except Interrupted as interrupted:
            status, problems = interrupted.status, [f"stopped by {interrupted}"]
        except Error as error:
            if session.runs:
                self._conclude(session, 1, [str(error)])
            raise
        self._conclude(session, status, problems)
        return status

    def _ask_inputs(self) -> dict[str, str]:
        plan = self._plan
        values, needed = needs.starting_values(plan), needs.wants_of(plan).blank
        for each in plan.runbook.inputs:
            value = values[each.name]
            # The resumed run may have been given another secret than the default.
            forgotten = plan.resumption and each.name in plan.resumption.secrets and value == each.default
            if not value or forgotten or each.problem(value):
                current = "" if each.problem(value) else value
                required = each.name in needed or current != value
                values[each.name] = prompts.ask_input(self._console, each, current, required=required)
                if self._console.exhausted:
                    raise Quit
        return values

    def _open(self, session: Session, values: dict[str, str]) -> Run:
        plan = self._plan
        self._console.signals.check()
        if plan.resumption:
            run = session.resume(plan.runbook, values, plan=plan.resumption, again=plan.again)
        else:
            run = session.open(plan.runbook, values)
        if fills := {name: value for name, value in plan.fills.items() if value}:
            run.fill(fills)
        return run

    def _conclude(self, session: Session, status: int, problems: list[str]) -> None:
        screen, run = self._screen, session.run_for(self._plan.runbook.slug)
        self._console.show_notices()
        show_summary(screen, self._results)
        for execution in run.launcher.latest.values() if run else ():
            if ended_early(execution) and execution.failure:
                screen.say(
                    f"The background block {execution.block_id} failed: {execution.verdict}.", fg="yellow"
                )
        for problem in problems:
            screen.say(f"Not finished: {problem}.", fg="red")
        show_closing_lines(self._console, session)
        if status and run and run.record.status == "partial" and not self._plan.orders.steps:
            screen.say("To go on from here, run it again with --resume.")
        elif any(each.stage.label == "verify" and each.outcome == "failed" for each in self._results):
            screen.say("The final check has not passed. To repeat it, give --step verify.")
        told = any(result.outcome in ("failed", "stopped") for result in self._results)
        try:
            self._report(run, [] if told else problems)
        except Error as error:  # The exit status is still to say how the runbook went.
            screen.say(f"Warning: {error}", fg="yellow")

    def _report(self, run: Run | None, problems: list[str]) -> None:
        if self._junit:
            from runsheets.cli.terminal.junit import write_report

            write_report(self._junit, self._plan.runbook.slug, self._results, run, problems)
