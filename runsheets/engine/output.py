"""Where a block's output goes: through the redactor, to its `.out` file and the log."""

import os

from runsheets import limits
from runsheets.engine import expect
from runsheets.engine.context import Context
from runsheets.engine.execution import Execution
from runsheets.engine.hints import MissingCommands
from runsheets.record.entries import Measure
from runsheets.record.log import OutputLog
from runsheets.redact import Secrets, is_secret

_MOST_HELD_STDERR = limits.MIB


class Output:
    """Redaction comes first, so wherever the output is cut afterwards, no part of a secret is left."""

    def __init__(self, context: Context, execution: Execution, *, compared: bool) -> None:
        self._file, self._secrets = execution.file, context.secrets
        self._redactor = context.secrets.stream()
        out_name = str(execution.out_path.relative_to(context.root))
        self._log = OutputLog(context.log, f"#{execution.id}", out_name, context.secrets.redact)
        self._head_size = limits.EXPECTED_OUTPUT + 1 if compared else 0
        self._head = bytearray()  # For the expect block, whose verdict must not depend on what is stored.
        self.missing_commands = MissingCommands(execution)

    def write(self, raw: bytes) -> None:
        self.write_redacted(self._redactor.feed(raw))

    def write_redacted(self, data: bytes) -> None:
        if not data:
            return
        self._head += data[: self._head_size - len(self._head)]
        self.missing_commands.feed(data)
        self._file.write(data)
        if self._file.at_limit:
            self._log.stop_storing()
        self._log.write(data)

    def close(self) -> Measure:
        self.write_redacted(self._redactor.finish())
        self._log.close()
        return self._file.close()

    def matches(self, expected: str) -> bool:
        return expect.matches(self._secrets.redact(expected), bytes(self._head))


class Capture:
    """A capture block's stdout, held back until it is known whether it is a secret."""

    def __init__(self, name: str, secret: bool, output: Output, secrets: Secrets) -> None:
        self.name, self.secret = name, secret
        self.problem: str | None = None  # Why there is no value.
        self._output, self._secrets = output, secrets
        self._redactor = secrets.stream()  # Its own, or stderr could cut a secret on stdout in two.
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._unredacted: bytes | None = None  # All that the block printed, unless that was too much to hold.
        self._overflowed = False

    def stdout(self, data: bytes) -> None:
        self._stdout += data
        if self._overflowed or len(self._stdout) > limits.VALUE + 1:
            self._overflowed = True
            self._release_stdout()

    def stderr(self, data: bytes) -> None:
        if not self.secret:
            self._output.write(data)
        if len(self._stderr) <= _MOST_HELD_STDERR:
            self._stderr += data

    def _release_stdout(self) -> None:
        if not self.secret:
            self._output.write_redacted(self._redactor.feed(bytes(self._stdout)))
        self._stdout.clear()

    def finish(self) -> str | None:
        """Let out what was held, now that it can be redacted, and return the value."""
        raw = bytes(self._stdout).removesuffix(b"\n")
        value = os.fsdecode(raw)
        if self._overflowed or len(raw) > limits.VALUE:
            self.problem = (
                f"{self.name} was not captured: it is over the limit of {limits.format_limit(limits.VALUE)}"
            )
        elif "\0" in value:
            self.problem = f"{self.name} was not captured: a variable cannot hold a NUL byte"
        if self.secret:  # Even from a block that failed: what it printed may well be the real thing.
            self._secrets.add(self.name, value)
        elif is_secret(self.name, value):
            self._secrets.add_undeclared(self.name, value)
        if not self._overflowed and len(self._stderr) <= _MOST_HELD_STDERR:
            self._unredacted = bytes(self._stderr + self._stdout)
        self._release_stdout()
        self._output.write_redacted(self._redactor.finish())
        if self.secret and self._stderr and self._unredacted is None:
            self._output.write(
                b"[runsheets: stderr left out, as there was too much to redact the secret in it]\n"
            )
        elif self.secret:
            self._output.write(bytes(self._stderr))
        return None if self.problem else value

    def matches(self, expected: str) -> bool:
        """The value itself is compared, since what is stored may have it redacted or left out."""
        if self._unredacted is not None and expect.matches(expected, self._unredacted):
            return True
        return not self.secret and self._output.matches(expected)
