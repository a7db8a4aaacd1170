"""Running the command that fetches an input. Its output is kept in memory, and goes to no file."""

import os
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from runsheets import humanize, limits
from runsheets.ansi import strip_escapes
from runsheets.errors import FetchError
from runsheets.process import Outcome, Request
from runsheets.redact import Secrets
from runsheets.runbook import Input


def fetch_request(declared: Input, directory: Path, env: Mapping[str, str]) -> Request:
    # With pipefail, `vault read x | jq .y` fails when vault does. The script's name is only bash's $0.
    command = ("bash", "-o", "pipefail", "-c", declared.fetch or "")
    cwd = declared.fetch_in or directory
    return Request(command, Path("fetch"), cwd, env, limits.FETCH_SECONDS, split_stdout=True)


class FetchListener:
    def __init__(self, on_end: Callable[[], None]) -> None:
        self.done = threading.Event()
        self._on_end = on_end
        self._outcome: Outcome | None = None
        self._stdout, self._stderr = bytearray(), bytearray()

    def output(self, data: bytes) -> None:
        self._stderr += data[: limits.MIB - len(self._stderr)]

    def stdout(self, data: bytes) -> None:
        self._stdout += data[: limits.VALUE + 2 - len(self._stdout)]

    def echo_changed(self) -> None:
        """It has no terminal."""

    def notice(self, text: str) -> None:
        """The notice could quote the arguments of a process that had the secret."""

    def ended(self, outcome: Outcome) -> None:
        self._outcome = outcome
        self.done.set()
        self._on_end()

    def value(self, declared: Input, secrets: Secrets) -> str:
        """Raise FetchError, with the reason alone, if it gave no value that the input accepts."""
        outcome = self._outcome
        assert outcome
        raw = bytes(self._stdout).removesuffix(b"\n")
        value = os.fsdecode(raw)
        if outcome.state == "timed_out":
            problem = f"it gave no answer in {limits.FETCH_SECONDS}s"
        elif outcome.state != "finished":
            problem = outcome.error or "it was stopped"
        elif outcome.exit_status:
            problem = f"exit {outcome.exit_status}"
        elif len(raw) > limits.VALUE:
            problem = f"the value is over the limit of {limits.format_limit(limits.VALUE)}"
        elif "\0" in value:
            problem = "the value holds a NUL byte"
        elif not (value or declared.optional):
            problem = "it printed nothing"
        elif not (problem := declared.problem(value) or ""):
            return value
        raise FetchError(": ".join(filter(None, (problem, self._last_error(declared, value, secrets)))))

    def _last_error(self, declared: Input, printed: str, secrets: Secrets) -> str:
        """What a failed command printed may still be the secret, so it is masked here too."""
        also = Secrets()
        also.add(declared.name, printed.strip() if declared.secret else "")
        text = also.redact(secrets.redact(strip_escapes(self._stderr.decode(errors="replace"))))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        return humanize.clip(" ".join(lines[-3:]), 400)
