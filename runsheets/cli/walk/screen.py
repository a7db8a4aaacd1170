"""Standard output, written by a thread of its own, so that a closed or stalled one holds nothing up."""

import collections
import locale
import os
import select
import threading
import time
from typing import Any

import click

from runsheets import limits
from runsheets.cli.walk.signals import Signals
from runsheets.escapes import visible
from runsheets.process.request import WindowSize

PATIENCE = 5.0  # Seconds without progress, after which the reader counts as stalled.

_LAST_CALL = 0.5  # The most that a signal waits for the last lines, in seconds.
_ROOM = 256 * limits.KIB
_PIECE = 16 * limits.KIB


class Screen:
    def __init__(self, fd: int, signals: Signals) -> None:
        self._fd, self._signals = fd, signals
        self._live = os.isatty(fd) and os.environ.get("TERM") != "dumb"
        self.colour_allowed = not os.environ.get("NO_COLOR")
        self.closed = False
        self.at_margin = True
        self._status = ""
        self._changed = threading.Condition()
        self._waiting: collections.deque[bytes] = collections.deque()
        self._backlog = 0
        self._moved = time.monotonic()
        threading.Thread(target=self._copy, name="runsheets-screen", daemon=True).start()

    @property
    def window(self) -> WindowSize:
        for fd in (self._fd, 0):
            if os.isatty(fd) and (size := os.get_terminal_size(fd)).columns:
                return WindowSize(size.lines, size.columns)
        return WindowSize(24, 100)

    @property
    def has_room(self) -> bool:
        return not self.closed and self._backlog < _ROOM

    @property
    def stalled(self) -> bool:
        return self.closed or (self._backlog > 0 and time.monotonic() - self._moved > PATIENCE)

    def styled(self, text: str, **style: Any) -> str:
        """Anyone's text, made safe to write."""
        text = visible(text)
        return click.style(text, **style) if style and text and self._live and self.colour_allowed else text

    def say(self, text: str = "", **style: Any) -> None:
        self.line(self.styled(text, **style))

    def line(self, safe: str) -> None:
        self.fresh_line()
        self.write(f"{safe}\n")

    def fresh_line(self) -> None:
        if not self.at_margin:
            self.write("\n")

    def write(self, safe: str | bytes) -> None:
        if safe:
            self.show_status("")
            data = safe if isinstance(safe, bytes) else _encoded(safe)
            self._queue(data)
            self.at_margin = data.endswith(b"\n")

    def show_status(self, text: str) -> None:
        """Keep a line under the output, until anything else is written."""
        if text != self._status and self._live and self.at_margin:
            # Cut as ASCII, whose width is known: a line that wrapped could not be wiped.
            width = self.window.columns - 1
            wipe = f"\r{' ' * width}\r" if self._status else ""
            self._queue(
                _encoded(wipe + self.styled(text.encode("ascii", "replace")[:width].decode(), dim=True))
            )
            self._status = text

    def flush(self, *, however_long: bool = False) -> None:
        """Wait until all has been shown, or the reader has stalled, or a signal has come."""
        while self._backlog and not (self.closed if however_long else self.stalled):
            if self._signals.received:
                with self._changed:
                    self._changed.wait_for(lambda: self.closed or not self._backlog, _LAST_CALL)
                return
            self._signals.pause(1)

    def close(self) -> None:
        self.show_status("")
        self.flush()
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _queue(self, data: bytes) -> None:
        with self._changed:
            if not self._backlog:
                self._moved = time.monotonic()
            if not self.closed:
                self._waiting.append(data)
                self._backlog += len(data)
                self._changed.notify_all()

    def _copy(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self.closed)
                if self.closed:
                    return
                data = b"".join(self._waiting)
                self._waiting.clear()
            shown = self._show(memoryview(data))
            with self._changed:
                self._backlog -= len(data)
                self.closed |= not shown
                self._changed.notify_all()
            self._signals.wake()

    def _show(self, rest: memoryview) -> bool:
        # Not through sys.stdout: a thread stuck holding its lock would abort the interpreter's exit.
        while rest:
            try:
                rest = rest[os.write(self._fd, rest[:_PIECE]) :]
            except BlockingIOError:
                select.select([], [self._fd], [])
            except OSError:
                return False
            self._moved = time.monotonic()
        return True


def _encoded(text: str) -> bytes:
    return text.encode(locale.getpreferredencoding(False), "backslashreplace")
