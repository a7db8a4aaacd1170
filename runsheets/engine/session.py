"""Opening, resuming, testing and finishing the runs of a session."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from runsheets import config, runbook as runbooks
from runsheets.engine import assistant, inputs as input_rules
from runsheets.engine.context import Change, Given, recording
from runsheets.engine.environments import describe_environment, environment_to_resume
from runsheets.engine.identity import Operator, Via
from runsheets.engine.resume import Resumption, plan_resumption, require_resumable
from runsheets.engine.run import Run
from runsheets.engine.session_base import SessionBase
from runsheets.errors import RunError
from runsheets.record.files import claim_directory, locked, removed_on_failure
from runsheets.record.finding import Listing
from runsheets.record.run import RunRecord
from runsheets.record.running import require_free
from runsheets.record.session import OpenSessions
from runsheets.record.writer import opening_paths
from runsheets.runbook import Runbook
from runsheets.signals import signals_postponed

if TYPE_CHECKING:
    from runsheets.engine.checks import RunbookTest
    from runsheets.runbook import Finding, Library


class Session(SessionBase):
    def starting_values(self, runbook: Runbook, given: Mapping[str, object] | None = None) -> dict[str, str]:
        """The inputs that a run would open with, secrets included."""
        reused = {name: each.value for name, each in self.reused(runbook, given).items()}
        return input_rules.resolve_inputs(runbook, given or {}, reused)

    def reused(self, runbook: Runbook, given: Mapping[str, object] | None = None) -> dict[str, Given]:
        """The values that were given to earlier runs of this session, and that this runbook would get.

        An input that is `given` as blank has been emptied on purpose, so it gets none.
        """
        settled = {*runbook.asked, *(runbook.environment.inputs if runbook.environment else ())}
        unset = (each for each in runbook.inputs if (given or {}).get(each.name) is None)
        names = (each.name for each in unset if not (each.secret or each.fetch or each.name in settled))
        remembered = self._context.given[runbook.environment_name]
        return {name: remembered[name] for name in names if name in remembered}

    def open(
        self,
        runbook: Runbook,
        inputs: Mapping[str, object] | None = None,
        *,
        environment: str | None = None,
        fetch: bool = True,
        by: Operator | None = None,
    ) -> Run:
        """Open a run of the runbook, or return to the one that is open (and ignore `inputs`).

        With `fetch` false, the caller is to call `Run.fetch`.
        """
        runbook = runbook.in_environment(environment)
        input_rules.match_ahead(runbook, inputs or {}, self.starting_values(runbook))
        with self._acting():
            run = self._runs.get(runbook.slug) or self._open(
                runbook, self.starting_values(runbook, inputs), inputs or {}, None, by=by
            )
            if run.runbook.path.resolve() != runbook.path.resolve():  # Its blocks are not the caller's.
                raise RunError(f"this session already has a run of another {run.slug}: {run.runbook.path}")
            if run.environment != runbook.environment_name:
                then, now = map(describe_environment, (run.environment, runbook.environment_name))
                raise RunError(f"a run of {run.slug} is open {then}; finish it before you open one {now}")
        if fetch:
            run.fetch(by=by)
        return run

    def open_blank(self, inputs: Mapping[str, object] | None = None, *, by: Operator | None = None) -> Run:
        """Open a run that has no runbook. Its commands run in the working directory."""
        return self.open(runbooks.blank_runbook(Path.cwd(), inputs or ()), inputs, by=by)

    def resume(
        self,
        runbook: Runbook,
        inputs: Mapping[str, object] | None = None,
        *,
        record: RunRecord | None = None,
        rollback: bool = False,
        seen: str | None = None,
        runs: Listing | None = None,
        again: Collection[str] = (),
        environment: str | None = None,
        fetch: bool = True,
        by: Operator | None = None,
    ) -> Run:
        """Continue `record`, or else the runbook's last run if that is unfinished, as a new run.

        `seen` is the id of the last run as the operator was shown it, and `runs` is from that plan.
        `again` has the finished steps to repeat.
        `rollback` says that the run is to be rolled back, which one that succeeded can be too.
        With `fetch` false, the caller is to call `Run.fetch`, and then `Run.restart_background`.
        """
        assistant.require_person(by, "resume a run")
        runbook = environment_to_resume(runbook, record, environment)
        input_rules.match_ahead(runbook, inputs or {})
        with self._acting(), contextlib.ExitStack() as stack:
            if runbook.slug in self._runs:
                raise RunError(f"this session already has a run of {runbook.slug}")
            record = record and RunRecord.load(record.dir)
            runs = runs or Listing(self.root)
            plan = plan_resumption(self.root, runbook, record, inputs, rollback=rollback, runs=runs)
            plan = plan.repeating(again)
            if seen and seen != plan.record.id:
                raise RunError(f"run {plan.record.id} has happened since {seen}; look again")
            try:
                stack.enter_context(locked(plan.record.dir))
            except BlockingIOError:
                raise RunError(f"run {plan.record.id} is being resumed by another process") from None
            # Another process may just have resumed it.
            require_resumable(self.root, runbook, plan.record, rollback=rollback, runs=runs)
            given = {name: value for name, value in (inputs or {}).items() if value != plan.inputs.get(name)}
            run = self._open(runbook, plan.values, given, plan, by=by)
            run.inherit(plan, by)
        if fetch:
            run.fetch(by=by)
            run.restart_background(by=by)
        return run

    def test(
        self, runbook: Runbook, *, environment: str | None = None, findings: Sequence[Finding] | None = None
    ) -> RunbookTest:
        """Lint a runbook and run its checks, as a run that is recorded as a test.

        `findings` is its lint, if the caller has that already.
        """
        from runsheets.engine import checks  # Lint is slow to import.
        from runsheets.runbook import lint_runbook

        problems = checks.problems_of(runbook, lint_runbook(runbook) if findings is None else findings)
        runbook = runbook.in_environment(environment)
        input_rules.match_ahead(runbook)
        with self._acting():
            if runbook.slug in self._runs:
                raise RunError(f"this session already has a run of {runbook.slug}")
            run = self._open(runbook, self.starting_values(runbook), {}, None, is_test=True)
        try:
            results = list(checks.run_checks(run))
            run.record_lint(problems)
        finally:
            self.finish(run)
        return checks.RunbookTest(runbook.slug, [*map(self.redact, problems)], results, run)

    def finish(self, run: Run, *, by: Operator | None = None) -> None:
        """Stop what this run still has running, and seal its record. Its runbook can then be opened again."""
        context = self._context
        with signals_postponed(), self._ending:
            with context.lock:
                if run.ending or self._runs.get(run.slug) is not run:
                    return
                run.require_may_finish(by)
                running = run.halt()
            for execution in running:
                execution.wait()
            with context.lock:
                run.close(by)
                del self._runs[run.slug]
                try:
                    context.files.update(runs=self._listed_runs())
                except OSError as error:
                    context.on_write_error(error)
                ending = f"{run.record.status}, {run.verdict.label}{context.credit(by)}"
                self.log.write("info", [run.slug], f"run finished: {ending}")
        context.announce(Change("run", run.slug))
        context.announce(Change("session"))

    def _open(
        self,
        runbook: Runbook,
        values: dict[str, str],
        given: Mapping[str, object],
        resumption: Resumption | None,
        *,
        is_test: bool = False,
        by: Operator | None = None,
    ) -> Run:
        context, plain = self._context, input_rules.given_plainly(runbook, given)
        assistant.require_may_open(runbook, given, by)
        if runbook.blank and not context.commands:
            raise RunError("a blank run needs unplanned commands, which are off in this session")
        reused = {} if resumption else self.reused(runbook, given)
        input_rules.check_inputs(runbook, values)
        answered = resumption.answered if resumption else ()
        unanswered = [name for name in input_rules.unanswered(runbook, values, given) if name not in answered]
        parent = self._place_for(runbook.slug)
        with recording("the run", self.root), contextlib.ExitStack() as alone:
            if runbook.exclusive and not is_test:  # Or two who start at once would not see each other.
                alone.enter_context(locked(self.dir.parent, wait=True))
            others = [] if is_test else require_free(self.open_sessions, runbook, self.id)
            directory = claim_directory(parent, self.id, context.modes)
            listed = {
                "runbook": runbook.slug,
                "title": runbook.title,
                "dir": str(directory),
                "status": "running",
            }
            with removed_on_failure(*opening_paths(directory, runbook)):
                # Listed before it has a journal, so that recovery can find it whenever we die.
                context.files.update(runs=[*self._listed_runs(), listed])
                run = Run(
                    context,
                    runbook,
                    directory,
                    values,
                    {*plain, *reused},
                    resumption,
                    unanswered=unanswered,
                    is_test=is_test,
                    by=by,
                )
        run.others = others
        for other in others:
            self.log.write("warn", [run.slug], f"not the only run of this runbook: {other}")
        self._runs[runbook.slug] = run
        self._all_runs = [*self._all_runs, run]
        for name, each in reused.items():
            self.log.write("debug", [run.slug], f"{name} has the value that was given to {each.runbook}")
        context.given[run.environment] |= {name: Given(value, run.slug) for name, value in plain.items()}
        context.announce(Change("run", runbook.slug))
        return run


def start_session(
    settings: config.Settings,
    engineer: str,
    why: str,
    served: Runbook | Library | None,
    via: Via,
    echo: int | None = None,
    *,
    commands: bool = False,
    open_sessions: OpenSessions | None = None,
) -> Session:
    runbook, library = (served, None) if isinstance(served, Runbook) else (None, served)
    return Session(
        engineer=engineer,
        why=why,
        runs_root=settings.runs_dir,
        runbook=runbook,
        library=library,
        log_level=settings.log_level,
        max_output=settings.max_output,
        fanout=settings.fanout,
        echo=echo,
        via=via,
        commands=commands,
        key=settings.key,
        open_sessions=open_sessions,
    )
