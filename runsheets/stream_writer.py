"""Output written by a thread of its own, so that a closed or stalled reader holds nothing up."""

import os
import select
import threading
import time
from collections.abc import Callable

from runsheets import limits

_PIECE = 16 * limits.KIB


class StreamWriter:
    def __init__(
        self,
        fd: int,
        *,
        prepare: Callable[[bytes], bytes] = bytes,
        on_progress: Callable[[], None] | None = None,
    ) -> None:
        """`prepare` and `on_progress` are called on the writing thread."""
        self._fd, self._prepare, self._on_progress = fd, prepare, on_progress
        self.closed = False
        self.backlog = 0  # Bytes that are queued, and not yet written.
        self._changed = threading.Condition()
        self._waiting: list[bytes] = []
        self._moved = time.monotonic()
        threading.Thread(target=self._copy, name="runsheets-writer", daemon=True).start()

    def write(self, data: bytes) -> None:
        with self._changed:
            if not self.backlog:
                self._moved = time.monotonic()
            if not self.closed:
                self._waiting.append(data)
                self.backlog += len(data)
                self._changed.notify_all()

    def stalled(self, patience: float) -> bool:
        """Whether the reader has gone, or has taken nothing for `patience` seconds."""
        return self.closed or (self.backlog > 0 and time.monotonic() - self._moved > patience)

    def wait(self, timeout: float) -> None:
        """Wait until all has been written, or for `timeout` seconds at most."""
        with self._changed:
            self._changed.wait_for(lambda: self.closed or not self.backlog, timeout)

    def drain(self, patience: float) -> None:
        while self.backlog and not self.stalled(patience):
            self.wait(patience / 4)

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _copy(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self.closed)
                if self.closed:
                    return
                data, self._waiting = b"".join(self._waiting), []
            written = self._write(memoryview(self._prepare(data)))
            with self._changed:
                self.backlog -= len(data)
                self.closed |= not written
                self._changed.notify_all()
            if self._on_progress:
                self._on_progress()

    def _write(self, rest: memoryview) -> bool:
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


def fill_closed_streams() -> None:
    """If a standard stream were closed, the next file opened, perhaps the journal, would take its place."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
