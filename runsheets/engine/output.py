"""Where a block's output goes: through the redactor, to its `.out` file and the log."""

import hashlib
import os

from runsheets import limits
from runsheets.engine.context import Context
from runsheets.record.entries import Measure
from runsheets.record.files import write_all
from runsheets.record.log import OutputLog
from runsheets.redact import Secrets, is_secret

_MOST_HELD_STDERR = limits.MIB


class Output:
    def __init__(self, context: Context, fd: int, tag: str, *, compared: bool) -> None:
        self._context, self._fd = context, fd
        self._redactor = context.secrets.stream()
        self._log = OutputLog(context.log, tag)
        self._digest = hashlib.sha256()
        self._head_size = limits.EXPECTED_OUTPUT + 1 if compared else 0
        self.head = bytearray()  # For the expect block, whose verdict must hold even on a full disk.
        self.size = 0
        self.incomplete = False

    def write(self, raw: bytes) -> None:
        self.write_redacted(self._redactor.feed(raw))

    def write_redacted(self, data: bytes) -> None:
        if not data:
            return
        self.head += data[: self._head_size - len(self.head)]
        self._store(data)
        self._log.write(data)

    def _store(self, data: bytes) -> None:
        if self.incomplete:  # After a loss the file ends there, since a silent gap would mislead.
            return
        try:
            write_all(self._fd, data)
        except OSError as error:
            self.incomplete = True
            data = data[: max(os.fstat(self._fd).st_size - self.size, 0)]
            self._context.on_write_error(error)
        self._digest.update(data)
        self.size += len(data)

    def close(self) -> Measure:
        self.write_redacted(self._redactor.finish())
        self._log.close()
        try:
            os.close(self._fd)
        except OSError as error:  # A network file system may report a failed write only now.
            self.incomplete = True
            self._context.on_write_error(error)
        return {"size": self.size, "sha256": self._digest.hexdigest()}


class Capture:
    """A capture block's stdout, held back until it is known whether it is a secret."""

    def __init__(self, name: str, secret: bool, output: Output, secrets: Secrets) -> None:
        self.name = name
        self.secret = secret or is_secret(name, "x")
        self.problem: str | None = None  # Why there is no value.
        self._output, self._secrets = output, secrets
        self._redactor = secrets.stream()  # Its own, or stderr could cut a secret on stdout in two.
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._overflowed = False

    def stdout(self, data: bytes) -> None:
        self._stdout += data
        if self._overflowed or len(self._stdout) > limits.VALUE + 1:
            self._overflowed = True
            self._release_stdout()

    def stderr(self, data: bytes) -> None:
        if not self.secret:
            self._output.write(data)
        elif len(self._stderr) <= _MOST_HELD_STDERR:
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
        self._release_stdout()
        self._output.write_redacted(self._redactor.finish())
        if self._stderr and (self._overflowed or len(self._stderr) > _MOST_HELD_STDERR):
            self._output.write(
                b"[runsheets: stderr left out, as there was too much to redact the secret in it]\n"
            )
        else:
            self._output.write(bytes(self._stderr))
        return None if self.problem else value
