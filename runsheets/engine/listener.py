"""Hears from one execution's process, and records its output and its ending."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from runsheets import clock, humanize
from runsheets.engine import hints
from runsheets.engine.context import Change, Context
from runsheets.engine.execution import Execution
from runsheets.engine.launch import Launch
from runsheets.engine.output import Capture, Output
from runsheets.engine.saver import Saver
from runsheets.engine.variables import Variables
from runsheets.process import Outcome
from runsheets.record import backups
from runsheets.record.entries import Ending, Finished, VariableChanges
from runsheets.record.execution import succeeded
from runsheets.record.writer import RunWriter
from runsheets.runbook import Block


class Owner(Protocol):
    """What a listener needs of the executor."""

    context: Context
    writer: RunWriter
    variables: Variables
    saver: Saver
    slug: str
    on_values_changed: Callable[[Block], None]
    on_failure: Callable[[Execution], None]

    def announce(self, execution: Execution) -> None: ...


class Listener:
    def __init__(
        self, executor: Owner, execution: Execution, launch: Launch, plan_retry: Callable[[], None]
    ) -> None:
        self._executor, self._execution, self._plan_retry = executor, execution, plan_retry
        self._launch, self._context, self._writer = launch, executor.context, executor.writer
        self._tag = f"#{execution.id}"
        self._output = Output(self._context, execution, compared=self._launch.expected is not None)
        block, secrets = execution.block, self._context.secrets
        self._capture = (
            Capture(block.capture, execution.captures_secret, self._output, secrets)
            if block.capture
            else None
        )

    def output(self, data: bytes) -> None:
        if self._execution.keyboard:
            self._execution.keyboard.heard(data)
        if self._capture:
            self._capture.stderr(data)
        else:
            self._output.write(data)
        self._publish_output()

    def stdout(self, data: bytes) -> None:
        if self._capture:
            self._capture.stdout(data)
            self._publish_output()

    def echo_changed(self) -> None:
        self._executor.announce(self._execution)

    def notice(self, text: str) -> None:
        text = self._context.secrets.redact(text)
        self._execution.notices.append(text)
        self._context.log.write("warn", [self._tag], text)
        self._executor.announce(self._execution)

    def warn_of_weak_secrets(self) -> None:
        for warning in self._context.secrets.take_warnings():
            self.notice(warning)

    def ended(self, outcome: Outcome) -> None:
        ending: Ending = {
            "state": "failed" if outcome.state in ("unreachable", "lost") else outcome.state,
            "exit_status": outcome.exit_status,
            "signal": outcome.signal,
            "duration": round(outcome.duration, 3),
            "error": outcome.error and humanize.clip(self._context.secrets.redact(outcome.error)),
        }
        self._finish(ending, outcome)

    def could_not_start(self, reason: str) -> None:
        error = humanize.clip(self._context.secrets.redact(reason))
        self._finish(
            {"state": "failed", "exit_status": None, "signal": None, "duration": None, "error": error}, None
        )

    def _publish_output(self) -> None:
        execution = self._execution
        if execution.output_size != execution.file.printed:
            execution.output_size = execution.file.printed
            self._context.announce(Change("output", self._executor.slug, execution.id))

    def _finish(self, ending: Ending, outcome: Outcome | None) -> None:
        execution = self._execution
        try:
            now = clock.stamp()
            value = self._capture.finish() if self._capture else None
            entry: Finished = {
                "at": now,
                "type": "finished",
                "execution": execution.id,
                **ending,
                "finished_at": now,
                **self._output.close(),
                "expect": None if ending["state"] == "failed" else self._matches(),
            }
            if outcome and (outcome.state == "unreachable" or outcome.state == "lost"):
                entry["reach"] = outcome.state
            if execution.file.failed or execution.file.omitted:
                entry["incomplete"] = True
            if execution.file.omitted:
                entry["omitted"] = execution.file.omitted
            if self._capture and self._capture.problem and succeeded(ending):
                entry["problem"] = self._capture.problem
            if self._launch.backups:
                entry["after"] = [backups.describe(path) for path in self._launch.backups]
            self._publish_output()
            with self._context.lock:
                # Under the lock, or blocks that share a file could record its states out of order.
                if changed := self._executor.saver.changed(execution.id):
                    entry["changed"] = changed
                try:  # In this order, so that no block is on record as a success without what it left.
                    if (
                        outcome
                        and succeeded(ending)
                        and entry["expect"] is not False
                        and "problem" not in entry
                    ):
                        self._remember(value, outcome)
                    elif self._capture:
                        self._forget(self._capture.name, entry.get("problem"))
                finally:
                    self._writer.write_fact(entry | {"at": clock.stamp()})
                self._executor.saver.drop_secret_copies()
                self.warn_of_weak_secrets()
                self._log_ending()
                self._writer.save_views()
                self._plan_retry()
                if execution.went_wrong and not execution.retry:
                    self._executor.on_failure(execution)
        finally:  # Whatever went wrong, nobody may be left waiting.
            with execution.changed:
                execution.done, execution.child = True, None
                execution.changed.notify_all()
            self._executor.announce(execution)

    def _matches(self) -> bool | None:
        if (expected := self._launch.expected) is None:
            return None
        return (self._capture or self._output).matches(expected)

    def _remember(self, value: str | None, outcome: Outcome) -> None:
        variables, block, capture = self._executor.variables, self._launch.block, self._capture
        if self._launch.carries_out:
            if outcome.change is None:
                self.notice("no shell state came back (as after exec), so the carried state is as it was")
            elif outcome.change or block.id in variables.lost.values():
                self._record_values(variables.carry(block.id, outcome.change, self._launch.secret_inputs))
        secret = bool(capture and capture.secret)
        for name in block.captures:
            if target := self._one_of_several():
                self._record_values(variables.capture_on(block, name, target, value, secret))
            elif value is not None:
                self._record_values(variables.capture(block.id, name, value, secret))

    def _one_of_several(self) -> str | None:
        """The target's name, if the run has others in its set. What it captures is then its own."""
        target = self._launch.target
        names = filter(self._writer.state.tracker.is_within_limit, target.list["names"] if target else ())
        return target.name if target and any(name != target.name for name in names) else None

    def _forget(self, name: str, problem: str | None) -> None:
        """After a capture block that did not pass, an older value would be taken for this one's."""
        variables, block, target = self._executor.variables, self._launch.block, self._one_of_several()
        had_value = not target and variables.value(name) is not None
        for each in block.captures:
            if target:
                variables.capture_on(block, each, target, None, False)
            else:
                variables.fail_capture(each)
        fields: VariableChanges = {"block": block.id, "forgotten": list(block.captures)}
        if problem:
            self.notice(problem)
            self._record_values(fields)
        elif had_value:
            self.notice(f"{name} no longer has a value, because this block did not pass")
            self._record_values(fields | {"captured": {}})  # Without this key it reads as a `problem`.
        else:
            self._executor.on_values_changed(self._launch.block)

    def _record_values(self, fields: VariableChanges) -> None:
        # The `finished` entry that follows is synced.
        self._writer.write_fact(
            {"at": clock.stamp(), "type": "variables", "execution": self._execution.id, **fields}, sync=False
        )
        self._executor.on_values_changed(self._launch.block)

    def _log_ending(self) -> None:
        execution, log, tags = self._execution, self._context.log, [self._tag]
        if hint := not execution.interactive and hints.wanted_a_terminal(execution):
            self.notice(hint)
        if hint := self._output.missing_commands.notice():
            self.notice(hint)
        if missing := execution.details.missing_output:
            log.write("info", tags, missing)
        if execution.state == "failed":
            log.write("error", tags, execution.verdict)
        elif execution.state == "timed_out":
            log.write("warn", tags, f"timed out after {execution.timeout}s")
        elif execution.state == "stopped":
            log.write("info", tags, f"stopped in {execution.duration:.2f}s")
        else:
            level = "info" if execution.success else "warn"
            log.write(level, tags, f"finished exit {execution.exit_status} in {execution.duration:.2f}s")
