"""One execution of a block, as its caller sees it."""

from __future__ import annotations

import threading
import time
from typing import Any, Protocol

from runsheets import humanize, limits
from runsheets.engine import expect
from runsheets.engine.assistant import require_person
from runsheets.engine.identity import Operator
from runsheets.engine.keyboard import Keyboard
from runsheets.engine.launch import Launch
from runsheets.errors import RunError
from runsheets.process import Running, WindowSize
from runsheets.record.execution import ExecutionRecord
from runsheets.record.files import CHUNK, Tail
from runsheets.record.output import OutputFile, Piece
from runsheets.record.state import RunState
from runsheets.record.tracked import Result
from runsheets.redact import Secrets, is_secret


class Recorder(Protocol):
    """Puts on record what a person does to an execution."""

    def stop(self, execution: Execution, by: Operator | None) -> None: ...

    def note_typist(self, execution: Execution, by: Operator) -> None: ...


class Execution(ExecutionRecord):
    def __init__(
        self,
        state: RunState,
        id: str,
        launch: Launch,
        attempt: int,
        file: OutputFile,
        secrets: Secrets,
        recorder: Recorder,
    ) -> None:
        super().__init__(state.dir, state.executions[id].data, state.executions[id].details)
        self._state, self._secrets, self._recorder, self._expected = state, secrets, recorder, launch.expected
        self.typist = self.details.by
        self.block, self.timeout, self.inputs = launch.block, launch.timeout, launch.inputs
        self.attempt, self.file = attempt, file
        self.keyboard = Keyboard(secrets) if launch.window else None
        self.child: Running | None = None
        self.output_size = 0  # Of all that it has printed, stored or not.
        self.notices: list[str] = []  # What the operator should be told; the log has them too.
        self.stop_requested = False
        self.retry: threading.Timer | None = None  # Set while the next attempt is awaited.
        self.delay = 0.0  # Before that attempt.
        self.deadline: float | None = None  # For `retry-for`, by the monotonic clock.
        self.successor: Execution | None = None
        self.done = False  # Ended, and on record.
        self.changed = threading.Condition()
        self._began = time.monotonic()

    @property
    def matched(self) -> bool | None:
        return self.details.matched

    @property
    def result(self) -> Result:
        return self._state.result(self)

    @property
    def outcome(self) -> str:
        return self._state.outcome(self)

    @property
    def passed(self) -> bool:
        return self.result == "ok"

    @property
    def went_wrong(self) -> bool:
        return self._state.went_wrong(self)

    @property
    def ending(self) -> str:
        """How it ended, in the words of the gem's terminal."""
        if self.state == "timed_out":
            return f"timed out after {self.timeout}s"
        if self.state != "finished":
            return self.verdict
        if self.success and self.went_wrong:
            return self.details.problem or "output did not match"
        return f"finished exit {self.exit_status} in {self.duration:.2f}s"

    @property
    def expected(self) -> dict[str, Any] | None:
        """The verdict, with rows that set the expected text beside the output."""
        if self.matched is None or self._expected is None:
            return None
        if self.captures_secret:
            return {"match": self.matched, "rows": [], "note": "the output is a secret, so it is not shown"}
        if self.details.missing_output and self.output_size <= limits.EXPECTED_OUTPUT:
            return {"match": self.matched, "rows": [], "note": self.details.missing_output}
        if self.output_size > limits.EXPECTED_OUTPUT:
            return expect.too_large() | {"match": self.matched}
        expected = self._secrets.redact(self._expected)
        return expect.compare(expected, self.tail(limits.EXPECTED_OUTPUT).data) | {"match": self.matched}

    @property
    def captures_secret(self) -> bool:
        name = self.block.capture
        return name is not None and (self.block.capture_secret or is_secret(name, "x"))

    @property
    def elapsed(self) -> float:
        return (self.duration or 0.0) if self.ended else time.monotonic() - self._began

    @property
    def time_left(self) -> float | None:
        """Of the block's `retry-for`."""
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    @property
    def has_attempts_left(self) -> bool:
        block = self.block
        return self.time_left != 0 and (
            self.attempt < block.attempts if block.attempts > 1 else block.retries
        )

    @property
    def attempt_label(self) -> str:
        """As in `attempt 2 of 5`, or `attempt 2 (4m 30s left)`."""
        of = f" of {self.block.attempts}" if self.block.attempts > 1 else ""
        left = f" ({humanize.span(self.time_left, whole=True)} left)" if self.deadline else ""
        return f"attempt {self.attempt}{of}{left}"

    @property
    def active(self) -> bool:
        """Running, or waiting to try again: there is something for Stop to end."""
        return not self.done or self.retry is not None

    @property
    def interactive(self) -> bool:
        return self.keyboard is not None

    @property
    def hidden_input(self) -> bool:
        child = self.child
        return bool(self.keyboard and child and not self.ended and not child.echo)

    def wait(self, timeout: float | None = None) -> Execution:
        """Wait until this execution has ended and is on record, or for `timeout` seconds at most."""
        with self.changed:
            self.changed.wait_for(lambda: self.done, timeout)
        return self

    def last_attempt(self) -> Execution:
        """Wait until a block with `retry=` has no attempt left to make, and return the last one."""
        execution = self
        while True:
            with execution.changed:
                while execution.active:
                    execution.changed.wait()
            if execution.successor is None:
                return execution
            execution = execution.successor

    def read(self, offset: int, count: int = CHUNK) -> Piece:
        """Redacted output from `offset`, or from later if that part was not kept.

        It has no data if there is no more yet, or its file is gone.
        """
        return self.file.read(offset, count)

    def tail(self, count: int | None = None) -> Tail:
        return self.file.unfinished_tail(count) or super().tail(count)

    def send(self, keys: str | bytes, *, hidden: bool = False, by: Operator | None = None) -> None:
        """Type to an interactive block. End a line with `\\n`; `\\x03` is Ctrl-C and `\\x04` Ctrl-D.

        `hidden` says that the keys were typed as a password.
        """
        require_person(by, "type to a block")
        child = self.child
        # The prompt may have timed out, and a password typed at the next one would be echoed onto the record.
        if hidden and not self.hidden_input:
            raise RunError("the program is no longer asking for a hidden answer, so nothing was sent")
        if not self.keyboard:
            raise RunError(f"block {self.block_id} is not interactive")
        if not child or self.ended:
            raise RunError(f"execution {self.id} has ended")
        if by:
            self._recorder.note_typist(self, by)
        self.keyboard.type(child, keys.encode(errors="replace") if isinstance(keys, str) else keys)

    def resize(self, window: WindowSize) -> None:
        if self.keyboard and (child := self.child):
            child.resize(window)

    def stop(self, *, by: Operator | None = None) -> None:
        """End this execution and any attempts after it, without waiting. Harmless once they have ended."""
        self._recorder.stop(self, by)
