"""The operator's own terminal, lent to an interactive block."""

import contextlib
import re
import signal
import termios
from collections.abc import Iterator
from typing import Any

from runsheets.ansi import RESET
from runsheets.cli.terminal.console import STDIN, Console, read_keys
from runsheets.engine import Execution, WindowSize
from runsheets.errors import RunError

_CTRL_C, _CTRL_BRACKET = b"\x03", b"\x1d"
_MODE = re.compile(rb"\x1b\[\?([0-9;]{1,40})([hl])")
# Cursor keys, wrapping, the cursor, the other screen, the mouse, focus and pasting, as shells want them.
_USUAL = {b"7": b"h", b"25": b"h"} | dict.fromkeys(
    b"1 47 1047 1049 1000 1002 1003 1004 1006 2004".split(), b"l"
)


class Passthrough:
    def __init__(self, console: Console, execution: Execution) -> None:
        self._console, self._execution = console, execution
        self._window: WindowSize | None = None
        self._modes: dict[bytes, bytes] = {}
        self._recent = b""
        self._escaped = False
        self._keyboard: int | None = STDIN
        self._interrupted = False

    def feed(self, data: bytes) -> bytes:
        """The output untouched, with a note taken of what it switches."""
        seen, self._recent = self._recent + data, (self._recent + data)[-64:]
        self._escaped |= b"\x1b" in data
        for numbers, state in _MODE.findall(seen):
            self._modes |= dict.fromkeys(numbers.split(b";"), state)
        return data

    def finish(self) -> bytes:
        """What undoes the modes of a full-screen program that was ended before it could."""
        left = (mode for mode, usual in _USUAL.items() if self._modes.get(mode, usual) != usual)
        undo = b"".join(b"\x1b[?" + mode + _USUAL[mode] for mode in left)
        return undo + RESET.encode() if self._escaped else b""

    def wait(self, timeout: float) -> None:
        """Wait for a change, and pass on the keys and the window's size."""
        signals, execution = self._console.signals, self._execution
        keys = read_keys(4096) if (ready := signals.wait(timeout, reading=self._keyboard)) else b""
        if (window := self._console.screen.window) != self._window:
            execution.resize(window)
            self._window = window
        if _CTRL_BRACKET in keys:
            signals.note(signal.SIGINT)
        elif keys:
            self._interrupted = keys.endswith(_CTRL_C)
            with contextlib.suppress(RunError):  # It ended as they typed.
                execution.send(keys)
        elif ready:  # The terminal has gone, and nobody can answer the block.
            self._keyboard = None
            execution.stop()

    @property
    def ended_by_ctrl_c(self) -> bool:
        return self._interrupted and self._execution.exit_status == 128 + signal.SIGINT


@contextlib.contextmanager
def passed_through(console: Console, execution: Execution) -> Iterator[Passthrough]:
    through = Passthrough(console, execution)
    console.say("The block has your terminal. Ctrl-] stops it and quits.", dim=True)
    console.screen.flush()  # Our own lines still need the terminal to turn LF into CR LF.
    with console.terminal_modes(_make_raw):
        try:
            yield through
        finally:
            console.screen.flush()
    if through.ended_by_ctrl_c:
        console.signals.note(signal.SIGINT)


def _make_raw(modes: list[Any]) -> None:
    modes[0] &= ~(
        termios.BRKINT | termios.ICRNL | termios.INLCR | termios.IGNCR | termios.ISTRIP | termios.IXON
    )
    modes[1] &= ~termios.OPOST
    modes[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
    modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
