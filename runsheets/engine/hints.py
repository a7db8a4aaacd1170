"""What to tell the operator about a block whose output shows a common mistake."""

import os
import re

from runsheets import humanize
from runsheets.record.execution import ExecutionRecord

_WANTED_A_TERMINAL = (
    b"/dev/tty",
    b"a terminal is required",
    b"no tty present",
    b"not a tty",
    b"not a terminal",
    b"inappropriate ioctl",
)
_SHELLS = ("bash", "sh", "zsh", "dash", "ksh")
_NOT_FOUND_STATUS = 127
_MOST_NAMES = 5
_LONGEST_MESSAGE = 512
# A shell starts its own message with the name of the script, or of what defined a carried function. So a log
# that the block merely prints does not match.
_NOT_FOUND = rb"""(?:%b|(?m:^)environment|(?m:^)/dev/fd/[0-9]+):(?:
    \ (?:line\ )?[0-9]+:\ ([^\n:]{1,200}):\ (?:command\ )?not\ found                 # bash and dash
  | \ line\ [0-9]+:\ ([^\n:/]{0,100}/[^\n:]{1,200}):\ No\ such\ file\ or\ directory   # bash, for a path
  | [0-9]+:\ (?:command\ not\ found|no\ such\ file\ or\ directory):\ ([^\r\n]{1,200})\r?\n  # zsh
)"""


def wanted_a_terminal(execution: ExecutionRecord) -> str | None:
    output = execution.tail(2048).data.lower() if execution.failure else b""
    if any(sign in output for sign in _WANTED_A_TERMINAL):
        if execution.unplanned:
            return "the command seems to have wanted a terminal, and was run without one"
        return "the block seems to have wanted a terminal; flag it `interactive` or `terminal`"
    return None


class MissingCommands:
    """Watches a block's output for the commands that its shell could not find."""

    def __init__(self, execution: ExecutionRecord) -> None:
        self._execution = execution
        self._names: dict[str, None] = {}
        self._script, self._recent = os.fsencode(execution.cmd), b""

    def feed(self, data: bytes) -> None:
        self._search(self._recent + data[:_LONGEST_MESSAGE])  # To join all of it would be slow.
        if len(data) > _LONGEST_MESSAGE:
            self._search(data)
        self._recent = (self._recent + data[-_LONGEST_MESSAGE:])[-_LONGEST_MESSAGE:]

    def _search(self, data: bytes) -> None:
        # The longer a text is, the quicker it is to look for.
        if len(self._names) < _MOST_NAMES and (self._script + b":" in data or b": command not found" in data):
            for found in re.finditer(_NOT_FOUND % re.escape(self._script), data, re.VERBOSE):
                self._names[b"".join(found.groups(b"")).decode(errors="replace")] = None

    def notice(self) -> str | None:
        """Once the block has ended."""
        execution, names = self._execution, list(self._names)
        shell = next(
            (name for word in execution.command if (name := os.path.basename(word)) in _SHELLS), None
        )
        stopped_there = execution.exit_status == _NOT_FOUND_STATUS
        if not (names or (shell and stopped_there)):
            return None
        if names and all("/" in name for name in names):
            parts = [f"not found: {humanize.some(names, _MOST_NAMES)}"]
        else:
            parts = [
                f"command not found: {humanize.some(names, _MOST_NAMES) or 'the exit status is 127'}",
                "A block has the programs on PATH, but not the aliases and functions of your own shell",
            ]
        if not stopped_there:
            parts[0] += ", and the block went on"
            parts.append(
                "To make a block stop at its first error, start it with `set -e`, "
                f"or add `interpreters: {{{shell or 'bash'}: {shell or 'bash'} -e}}` to the front matter"
            )
        return ". ".join(parts)
