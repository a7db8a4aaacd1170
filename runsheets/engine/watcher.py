"""Follows one execution's process, and puts its output and its ending on record."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from runsheets import clock
from runsheets.engine import expect, inputs
from runsheets.engine.context import Change
from runsheets.engine.execution import Execution
from runsheets.engine.launch import Launch
from runsheets.engine.output import Capture, Output
from runsheets.process import Outcome
from runsheets.record import backups
from runsheets.record.execution import succeeded

_WANTED_A_TERMINAL = (
    b"/dev/tty",
    b"a terminal is required",
    b"no tty present",
    b"not a tty",
    b"not a terminal",
    b"inappropriate ioctl",
)


class Watcher:
    def __init__(self, execution: Execution, launch: Launch, fd: int, then: Callable[[], None]) -> None:
        self._execution, self._launch, self._then = execution, launch, then
        self._run, self._context = execution.run, execution.run.context
        self._tag = f"#{execution.id}"
        self._output = Output(self._context, fd, self._tag, compared=execution.expected_text is not None)
        block, secrets = launch.block, self._context.secrets
        self._capture = (
            Capture(block.capture, block.capture_secret, self._output, secrets) if block.capture else None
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
        self._announce()

    def notice(self, text: str) -> None:
        text = self._context.secrets.redact(text)
        self._execution.notices.append(text)
        self._context.log.write("warn", [self._tag], text)
        self._announce()

    def ended(self, outcome: Outcome) -> None:
        ending = {
            "state": outcome.state,
            "exit_status": outcome.exit_status,
            "signal": outcome.signal,
            "duration": round(outcome.duration, 3),
            "error": None,
        }
        self._finish(ending, outcome)

    def could_not_start(self, reason: str) -> None:
        error = self._context.secrets.redact(reason)
        self._finish(
            {"state": "failed", "exit_status": None, "signal": None, "duration": None, "error": error}, None
        )

    def _publish_output(self) -> None:
        execution = self._execution
        if execution.output_size != self._output.size:
            with execution.changed:
                execution.output_size = self._output.size
                execution.changed.notify_all()
            self._context.announce(Change("output", self._run.slug, execution.id))

    def _announce(self) -> None:
        self._context.announce(Change("execution", self._run.slug, self._execution.id))

    def _finish(self, ending: dict[str, Any], outcome: Outcome | None) -> None:
        execution = self._execution
        try:
            ending["finished_at"] = clock.stamp()
            value = self._capture.finish() if self._capture else None
            ending |= self._output.close() | {"expect": self._verdict() if outcome else None}
            if self._launch.backups:
                ending["after"] = [backups.describe(path) for path in self._launch.backups]
            self._publish_output()
            with self._context.lock:
                try:  # In this order, so that no block is on record as a success without what it left.
                    if outcome and succeeded(ending):
                        self._remember(value, outcome)
                finally:
                    self._run.writer.write_fact("finished", execution=execution.id, **ending)
                self._log_ending()
                self._run.writer.save_views()
                self._then()
        finally:  # Whatever went wrong, nobody may be left waiting.
            with execution.changed:
                execution.done, execution.child = True, None
                execution.changed.notify_all()
            self._announce()

    def _verdict(self) -> bool | None:
        if (expected := self._execution.expected_text) is None:
            return None
        return expect.matches(self._context.secrets.redact(expected), bytes(self._output.head))

    def _remember(self, value: str | None, outcome: Outcome) -> None:
        run, block = self._run, self._launch.block
        changes = []
        if self._launch.restore is not None and block.kind != "background":
            if outcome.change is None:
                self.notice("no shell state came back (as after exec), so the carried state is as it was")
            elif outcome.change or block.id in run.variables.lost.values():
                changes.append(
                    run.variables.carry(block.id, outcome.change, inputs.secret_names(run.runbook))
                )
        if self._capture and value is not None:
            changes.append(run.variables.capture(block.id, self._capture.name, value, self._capture.secret))
        elif self._capture and self._capture.problem:
            self._execution.problem = self._capture.problem
            self.notice(self._capture.problem)
            run.variables.forget([self._capture.name])  # An older value would pass for this one.
            changes.append({"block": block.id, "forgotten": [self._capture.name]})
        for fields in changes:
            # The `finished` entry that follows is synced.
            run.writer.write_fact("variables", sync=False, execution=self._execution.id, **fields)
            run.values_changed()

    def _log_ending(self) -> None:
        execution, log, tags = self._execution, self._context.log, [self._tag]
        if execution.failure and not execution.interactive:
            output_tail = execution.tail(2048).data.lower()
            if any(sign in output_tail for sign in _WANTED_A_TERMINAL):
                self.notice("the block seems to have wanted a terminal; flag it `interactive` or `terminal`")
        if execution.state == "failed":
            log.write("error", tags, execution.verdict)
        elif execution.state == "timed_out":
            log.write("warn", tags, f"timed out after {execution.timeout}s")
        elif execution.state == "stopped":
            log.write("info", tags, f"stopped in {execution.duration:.2f}s")
        else:
            level = "info" if execution.success else "warn"
            log.write(level, tags, f"finished exit {execution.exit_status} in {execution.duration:.2f}s")
