"""The log's copy on the terminal. A closed or stalled terminal loses lines, and never holds up a block."""

import os
import select
import threading

from runsheets import limits
from runsheets.ansi import strip_escapes, visible

BACKLOG = 4 * limits.MIB
PATIENCE = 1.0  # Seconds without progress, after which a terminal counts as stalled.

_SKIPPED = b"[lines left out here because the terminal fell behind; session.log has them]\n"


class Echo:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._changed = threading.Condition()
        self._waiting: list[bytes] = []
        self._backlog = 0
        self._written = 0
        self._open = True
        threading.Thread(target=self._copy, name="runsheets-echo", daemon=True).start()

    def write(self, prefix: bytes, body: memoryview) -> None:
        with self._changed:
            if not self._open or (self._backlog > BACKLOG and self._waiting[-1:] == [_SKIPPED]):
                return
            lines = _SKIPPED if self._backlog > BACKLOG else prefix + body
            self._waiting.append(lines)
            self._backlog += len(lines)
            self._changed.notify_all()

    def drain(self) -> None:
        with self._changed:
            written = -1
            while written != self._written:
                written = self._written
                if self._changed.wait_for(lambda: not (self._backlog and self._open), PATIENCE):
                    return

    def close(self) -> None:
        self.drain()
        with self._changed:
            self._open = False
            self._changed.notify_all()

    def _copy(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._open)
                if not self._open:
                    return
                lines, self._waiting = b"".join(self._waiting), []
            shown = self._show(visible(strip_escapes(lines.decode(errors="replace"))).encode())
            with self._changed:
                self._backlog -= len(lines)
                self._open &= shown
                self._changed.notify_all()

    def _show(self, text: bytes) -> bool:
        # Not through sys.stdout: a thread stuck holding its lock would abort the interpreter's exit.
        rest = memoryview(text)
        while rest:
            try:
                count = os.write(self._fd, rest[: 16 * limits.KIB])
            except BlockingIOError:
                select.select([], [self._fd], [])
                continue
            except OSError:
                return False
            rest = rest[count:]
            self._written += count
        return True
