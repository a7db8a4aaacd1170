"""An open run: its record, its values, and its runbook as that is edited."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from runsheets import clock
from runsheets.engine import consent, identity, inputs, launch
from runsheets.engine.context import Change, Context, clean_text, recording
from runsheets.engine.environments import overrides
from runsheets.engine.execution import Execution
from runsheets.engine.executor import Executor
from runsheets.engine.identity import Operator
from runsheets.engine.inputs import match_ahead
from runsheets.engine.resume import Resumption
from runsheets.engine.variables import Variables
from runsheets.errors import RunbookError, RunError
from runsheets.process import Running
from runsheets.record.entries import (
    Ack,
    Condition,
    Control,
    Entry,
    Line,
    Marked,
    Opening,
    Origin,
    Skip,
    Targets,
    UndoAll,
)
from runsheets.record.outline import outline_of
from runsheets.record.tracked import TrackedBlock
from runsheets.record.tracker import Tracker
from runsheets.record.verdict import Verdict
from runsheets.record.writer import RunWriter
from runsheets.runbook import ENVIRONMENT, Block, Reloader, Runbook, Step, require_same_guards
from runsheets.targets import TargetList, TargetSet
from runsheets.version import VERSION


class OpenRun:
    def __init__(
        self,
        context: Context,
        runbook: Runbook,
        directory: Path,
        values: dict[str, str],
        given: Collection[str],
        resumption: Resumption | None,
        *,
        unanswered: Collection[str] = (),
        is_test: bool = False,
        by: Operator | None = None,
    ) -> None:
        self._context, self.runbook, self.slug = context, runbook, runbook.slug
        self.values = values  # Secrets included; `record.inputs` is what may be shown.
        self.variables = Variables(context.secrets)
        self.ending = False  # It is being finished, or has been.
        self.notes: dict[tuple[str, str], Operator] = {}  # Authors, by time and text as in the session.
        self._given = set(given)  # The inputs that did not come from a default.
        self._answered = frozenset(runbook.asked.keys() - unanswered)
        self._fetched: frozenset[str] = frozenset()
        self._fetcher: Running | None = None
        self.fetching: str | None = None  # The input whose command is running.
        self.fetch_errors: dict[str, str] = {}  # By input, until it has a value.
        self._to_repeat: list[TrackedBlock] = []
        self._resumes = resumption is not None
        self.digest: str | None = None  # The final digest, once sealed.
        self._reloader = Reloader(runbook)
        self._stamps = self._reloader.stamps  # Of the last load that was noticed.
        self.load_error_is_new = False  # Nobody has been refused yet because of the last broken edit.
        self._codes = consent.Codes()
        self._lists: dict[TargetSet, Targets] = {}  # The entry that resolved each, in this run.
        self._offered_lists: dict[tuple[object, ...], TargetList] = {}  # Those that wait for a choice.
        self._rolling: str | None = None  # The step whose targets are under way.
        self._halted = threading.Event()
        self._began = time.monotonic()
        session, by = context.files.record, by or context.operator
        fields = inputs.for_journal(
            runbook, values, context.secrets, unanswered
        )  # First: the reason may hold a secret.
        opening: Opening = {
            "session": session.id,
            "engineer": by.name,
            "why": context.secrets.redact(session.why),
            "host": session.host,
            "runsheets": VERSION,
            "path": str(runbook.path),
            "commit": identity.commit_of(runbook.dir),
            **fields,
            **(resumption.origin(runbook.slug, context.secrets) if resumption else Origin()),
        }
        if runbook.adopting:
            opening["adopt"] = True
        if runbook.environment:
            opening["environment"] = runbook.environment.name
            opening["protected"] = runbook.environment.protected
        if is_test:
            opening["test"] = True
        if runbook.blank:
            opening["blank"] = True
        self.opening, self.opened_by = opening, by
        earlier = resumption.record.read_state().tracker if resumption else Tracker()
        self._writer = RunWriter(
            directory,
            runbook,
            opening,
            context.modes,
            context.lock,
            context.on_write_error,
            earlier,
            by=by.to_dict(),
            takes_commands=context.commands and not is_test,
        )
        self.record, self.state = self._writer.record, self._writer.state
        self._executor = Executor(
            context, self._writer, self.variables, self._values_changed, self._block_failed
        )
        self._writer.save_views()
        where = f" in {self.environment}" if self.environment else ""
        self._log(
            "info",
            f"{'test' if is_test else 'run'} opened{where}"
            + inputs.for_log(runbook, values, context.secrets),
            by=by,
        )
        for each in (each for each in runbook.inputs if each.fetch and values[each.name]):
            self._log("info", f"{each.name} has a value already, so it is not fetched")
        for warning in (*runbook.warnings, *runbook.ignored):
            self._log("warn", f"authoring warning: {warning}")
        self._warn_of_exposed_secrets()

    @property
    def verdict(self) -> Verdict:
        """As the run now stands."""
        with self._context.lock:
            return self.state.verdict

    @property
    def environment(self) -> str | None:
        return self.runbook.environment_name

    @property
    def overrides(self) -> list[str]:
        """The inputs whose values are not those that the environment gives them."""
        return overrides(self.runbook, self.values)

    @property
    def unanswered(self) -> list[str]:
        """The inputs that a step has yet to ask for. Until then, no condition reads their defaults."""
        return [name for name in self.runbook.asked if name not in self._answered]

    @property
    def commands_refused(self) -> str | None:
        """Why nothing can be run now that an operator has typed."""
        if not self._context.commands:
            return "unplanned commands are off in this session"
        for approval, slug in list(self._context.waiting.items()):
            where = "" if slug == self.slug else f" of {slug}"
            return (
                f"step {approval.step.slug}{where} is waiting for approval, and no unplanned command runs "
                "until that is answered or withdrawn"
            )
        return None

    def _require_commands(self) -> None:
        if reason := self.commands_refused:
            raise RunError(reason)

    @property
    def _environment_variable(self) -> dict[str, str]:
        """Blank with no environment, or a run started from a block would pass on the outer run's."""
        wanted = self.environment or ENVIRONMENT in os.environ
        return {ENVIRONMENT: self.environment or ""} if wanted else {}

    def refresh(self, *, take_up: bool = True) -> None:
        """Take up any edit of the runbook. One that does not load leaves the last good version in place."""
        if not self.ending and self._reloader.refresh():  # Not under the lock: loading matches patterns.
            match_ahead(self._reloader.runbook, self.values)
        with self._context.changing():
            if self.ending:
                return
            if (stamps := self._reloader.stamps) is not self._stamps:
                self._stamps, self.load_error_is_new = stamps, bool(self.load_error)
                if self.load_error:
                    message = f"{self.slug} no longer loads: {self.load_error}"
                    self._context.log.write("error", ["session"], message)
                    self._values_changed()
            if (
                take_up
                and not (self.load_error or self._rolling)
                and self._reloader.runbook is not self.runbook
            ):
                self._take_up(self._reloader.runbook)
                self._values_changed()

    def refuse_after_broken_edit(self, *, take_up: bool = True) -> None:
        """Refuse once, so that whoever made the edit does not take the old version for the new one."""
        self.refresh(take_up=take_up)
        with self._context.changing():
            if self.load_error_is_new:
                self.load_error_is_new = False
                raise RunError(
                    f"{self.slug} was edited and no longer loads: {self.load_error}; "
                    "fix the file, or try again to use the version from before the edit"
                )

    @property
    def load_error(self) -> str | None:
        """Why the runbook's files did not load when they were last read."""
        edited = self._reloader.runbook
        if edited.environments and not edited.environment and not self._reloader.error:
            return "it now has environments, and this run is in none; finish the run, and start another"
        if edited is not self.runbook and not self._reloader.error:
            try:
                require_same_guards(self.runbook, edited)
            except RunbookError as error:
                return f"{error}, which an open run does not take up; finish the run, and resume it"
        return self._reloader.error

    @property
    def shown_inputs(self) -> dict[str, str]:
        return inputs.shown(self.runbook, self.values, self._context.secrets)

    @property
    def executions(self) -> Mapping[str, Execution]:
        """By id. Other threads add to it, so copy it before looping."""
        return self._executor.executions

    def active_executions(self) -> list[Execution]:
        return [each for each in list(self.executions.values()) if each.active]

    def preview(self, block: Block, target: str | None = None) -> launch.Preview:
        return launch.preview(self.runbook, block, self.values, self.variables, target)

    def latest(self, block_id: str, target: str | None = None) -> Execution | None:
        """The block's last execution in this run, on a target or else on this machine."""
        block = self.state.tracker.blocks.get(block_id)
        attempts = reversed(block.by_target.get(target, [])) if block else ()
        latest = next((each.execution for each in attempts if each.execution), None)
        return self.executions.get(latest.id) if latest else None

    @contextlib.contextmanager
    def holding_still(self, step: Step) -> Iterator[None]:
        """While targets are under way, no edit is taken up and no input changes: they end as they began."""
        self._rolling = step.slug
        try:
            yield
        finally:
            self._rolling = None

    def step_state(self, step: Step) -> str:
        return self.state.step_state(step.slug)

    @property
    def closing_status(self) -> str:
        """The status that the run would close with now."""
        if self.runbook.steps and all(self.state.mark(step.slug) for step in self.runbook.steps):
            return "completed"
        return "partial" if self.record.did_anything else "opened"

    def halt(self) -> list[Execution]:
        """As the run ends: stop all that is running, and return it to be waited for."""
        self.ending = True
        self._halted.set()
        self.stop_fetching()
        running = [each for each in self.active_executions() if each.child or each.retry]
        for execution in running:
            self._executor.halt(execution)
        return running

    def stop_fetching(self, *, by: Operator | None = None) -> None:
        with self._context.lock:  # A command that is being started has no process to stop yet.
            if self._fetcher:
                self.record_control("stopped a fetch", by)
                self._fetcher.stop()

    def record_control(self, action: Control, by: Operator | None) -> None:
        """What someone did to a walk or a fetch. It makes them an operator, who cannot approve."""
        if by and not self.ending:
            self._writer.write_fact(
                {"at": clock.stamp(), "type": "control", "by": by.to_dict(), "action": action}
            )
            self._log("info", action, by=by)

    def close(self, by: Operator | None = None) -> None:
        who, duration = (by or self._context.operator).to_dict(), time.monotonic() - self._began
        self._executor.saver.drop_secret_copies()
        self.digest = self._writer.close(self.runbook, self.closing_status, duration, who)
        if self._context.notify:
            overridden = any(each.state == "overridden" for each in self.state.approvals)
            self._notify("run_ended", None, verdict=self.verdict.state, approval_overridden=overridden)

    def report_failure(self, step: Step) -> None:
        """For a step that has failed, though none of its blocks has."""
        self._notify("step_failed", step, block=None, target=None, result="failed", exit_status=None)

    def _block_failed(self, execution: Execution) -> None:
        if not self._context.notify or execution.unplanned or execution.stop_requested:
            return
        block = self.state.tracker.attempts[execution.id].block
        if execution.target is None or len({each.target for each in block.failures()}) == 1:  # Not 500 times.
            result = "timed_out" if execution.state == "timed_out" else execution.result
            about = {"block": block.id, "target": execution.target, "exit_status": execution.exit_status}
            self._notify("step_failed", self.runbook.step(block.step.slug), result=result, **about)

    def _notify(self, kind: str, step: Step | None, **details: object) -> None:
        context = self._context
        if context.notify and not self.state.run.is_test:
            from runsheets.engine import notify  # Most sessions have no such command.

            event = notify.event_for(kind, self.state, self.opening["why"], step, details, context.secrets)
            secret = inputs.secret_names(self.runbook)
            notify.send(context.notify, event, context.secrets, secret, lambda text: self._log("warn", text))

    @contextlib.contextmanager
    def _acting(self, digest: str | None = None) -> Iterator[None]:
        self._as_seen(digest)  # Ahead of the lock, so that an edit seldom has to be loaded under it.
        with self._context.changing():
            if self.ending:
                raise RunError(f"the run for {self.slug} has ended")
            yield

    def _as_seen(self, digest: str | None) -> Runbook:
        """Without a digest the caller means the runbook that it loaded, not an edit that it has not seen."""
        if digest:
            self.refuse_after_broken_edit()
        return self.runbook

    def _take_up(self, runbook: Runbook) -> None:
        was, asked, self.runbook = (self.overrides, self.unanswered), self.runbook.asked, runbook
        tracker = self.state.tracker
        before = tracker.blocks
        try:
            self._writer.keep(runbook)
        except OSError:  # The next action tries again, and is refused if it cannot.
            tracker.follow(outline_of(runbook), runbook.version)
        lost = self.variables.lost.items()
        self.variables.lost = {
            name: before[id].id for name, id in lost if id in before and before[id].present
        }
        self._context.log.write("debug", ["session"], f"reloaded {self.slug}: its files changed")
        self.values = inputs.resolve_inputs(runbook, self.values)
        self._answered |= runbook.asked.keys() - {*asked, *inputs.unanswered(runbook, self.values)}
        fields = inputs.for_journal(runbook, self.values, self._context.secrets, self.unanswered)
        if fields["inputs"] != self.record.inputs or (self.overrides, self.unanswered) != was:
            self._writer.write_fact({"at": clock.stamp(), "type": "inputs", **fields})
            self._writer.save_views()
        self._warn_of_exposed_secrets()

    def _warn_of_exposed_secrets(self) -> None:
        for warning in inputs.exposures(self.runbook, self.values, self._context.secrets):
            self._log("warn", warning)

    def _values_changed(self, by_block: Block | None = None) -> None:
        self._codes.void()
        self._announce()

    def _announce(self) -> None:
        self._context.announce(Change("run", self.slug))

    def _line(self, by: Operator | None) -> Line:
        """The start of an action's entry, once the version of the runbook that it acts on is on record."""
        with recording("that", self._context.root):
            self._writer.keep(self.runbook)
        return {"at": clock.stamp(), "by": (by or self._context.operator).to_dict()}

    def _write_with_note(
        self, entry: Marked | Ack | Skip | Condition | UndoAll, note: str | None, message: str
    ) -> None:
        if note := clean_text(note, "the note", self._context.secrets):
            entry["note"] = note
        self._write(entry)
        by = Operator.from_dict(entry["by"])
        self._log("info", f"{message}: {note}" if note else message, entry["step"], by=by)

    def _write(self, entry: Entry) -> None:
        with recording("that", self._context.root):
            self._writer.write(entry)
        self._writer.save_views()
        self._announce()

    def _log(self, level: str, text: str, *tags: str, by: Operator | None = None) -> None:
        self._context.log.write(level, [self.slug, *tags], text + (self._context.credit(by) if by else ""))
