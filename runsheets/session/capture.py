"""A capture block's stdout, kept back until it is known whether it is a secret."""

import os

from runsheets import limits
from runsheets.process.redaction import Secrets
from runsheets.process.secret_rule import is_secret
from runsheets.session.output import Output

_MOST_HELD_STDERR = limits.MIB


class Capture:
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
        """Let out what was held, now that it can be redacted, and give the value."""
        raw = bytes(self._stdout).removesuffix(b"\n")
        value = os.fsdecode(raw)
        if self._overflowed or len(raw) > limits.VALUE:
            self.problem = (
                f"{self.name} was not captured: it is over the limit of {limits.spell(limits.VALUE)}"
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
