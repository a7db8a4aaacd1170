"""An execution's `.out` file, which keeps the start and the end of output that is too large to store."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from runsheets import humanize, limits
from runsheets.record import files
from runsheets.record.entries import Measure
from runsheets.record.files import Tail

_LONGEST_GAP_LINE = 128


class Piece(NamedTuple):
    offset: int  # In all that the block printed, which after a gap is not its place in the file.
    data: bytes


def gap_line(size: int) -> bytes:
    return f"\n[runsheets: {humanize.exact_size(size)} of output left out here]\n".encode()


class OutputFile:
    """One thread writes, and any may read.

    The file only grows. What does not fit in its start is held in memory, where readers can still follow
    it, and the end of that is appended when the block ends.
    """

    def __init__(
        self,
        path: Path,
        fd: int,
        max_size: int,
        on_gap: Callable[[str], None],
        on_write_error: Callable[[OSError], None],
    ) -> None:
        """`on_gap` is given a warning, once, when some of the output is sure to be left out."""
        self._path, self._fd, self._max_size = path, fd, max_size
        self._on_gap: Callable[[str], None] | None = on_gap
        self._on_write_error = on_write_error
        self._end_size = min(limits.OUTPUT_END, max_size // 2)
        self._longest_start = max_size - self._end_size - _LONGEST_GAP_LINE
        # Until the next look at the disk.
        self._allowed = min(limits.OUTPUT_ON_LOW_DISK, self._longest_start)
        self._digest, self._file_size = hashlib.sha256(), 0
        self._lock = threading.Lock()
        self._start = 0  # How many bytes of the output the file begins with.
        self._held = bytearray()
        self._low_disk = self._closed = False
        self.printed = 0
        self.omitted = 0  # Known once closed.
        self.failed = False  # After a failed write the file ends there, since a silent gap would mislead.

    @property
    def at_limit(self) -> bool:
        return self.printed > self._start and not self.failed

    def write(self, data: bytes) -> None:
        stored = self._append(data[: self._room_for(len(data))]) if self.printed == self._start else 0
        with self._lock:
            self._start += stored
            self._held += memoryview(data)[stored:]
            del self._held[: -(limits.OUTPUT_END + _LONGEST_GAP_LINE)]
            self.printed += len(data)
        if self._gap() and not self.failed and (warn := self._on_gap):
            self._on_gap = None
            warn(self._warning())

    def _room_for(self, size: int) -> int:
        if self._start + size > self._allowed:
            spare = max(files.free_space(self._fd) - limits.FREE_SPACE, 0)
            # A little at a time, because other blocks and programs write to this disk too.
            self._allowed = min(self._allowed + min(spare, size + limits.MIB), self._longest_start)
            if self._allowed < min(self._start + size, self._longest_start):
                self._low_disk, self._end_size = True, min(self._end_size, limits.OUTPUT_ON_LOW_DISK)
        return self._allowed - self._start

    def _append(self, data: bytes) -> int:
        try:
            files.write_all(self._fd, data)
        except OSError as error:
            self.failed = True
            data = data[: max(os.fstat(self._fd).st_size - self._file_size, 0)]
            self._on_write_error(error)
        self._digest.update(data)
        self._file_size += len(data)
        return len(data)

    def _gap(self) -> int:
        rest = self.printed - self._start
        return rest - self._end_size if rest > self._end_size + _LONGEST_GAP_LINE else 0

    def _warning(self) -> str:
        if self._low_disk:
            why = f"the disk of the records has under {limits.format_limit(limits.FREE_SPACE)} free"
        else:
            why = f"the output is over max_output ({limits.format_limit(self._max_size)})"
        end = limits.format_limit(self._end_size)
        return f"{why}; the block runs on, but the record keeps only the output's start and its last {end}"

    def _ending(self) -> bytes:
        """What would complete the file if the block ended now."""
        gap = self._gap()
        return gap_line(gap) + self._held[-self._end_size :] if gap else bytes(self._held)

    def close(self) -> Measure:
        with self._lock:
            if not self.failed:
                self._append(self._ending())
            self.omitted = self._gap()
            if self.failed:
                line = len(gap_line(self.omitted)) if self.omitted else 0
                self.omitted = self.printed - max(self._file_size - line, self._start)
            else:
                self._held = bytearray()
            self._closed = True
            self._on_gap = None  # It would keep its owner, with the block's environment, for the whole run.
        try:
            os.close(self._fd)
        except OSError as error:  # A network file system may report a failed write only now.
            self.failed = True
            self._on_write_error(error)
        return {"size": self._file_size, "sha256": self._digest.hexdigest()}

    def read(self, offset: int, count: int) -> Piece:
        """From `offset`, or from the end of the gap that it falls in."""
        with self._lock:
            if offset < self._start:
                position, count = offset, min(count, self._start - offset)
            elif self._held:
                first = self.printed - len(self._held)
                offset = max(offset, first)
                return Piece(offset, bytes(self._held[offset - first : offset - first + count]))
            elif offset >= self.printed:
                return Piece(offset, b"")
            else:
                offset = max(offset, self._start + self.omitted)
                position = self._file_size - (self.printed - offset)
        try:
            with files.open_stored(self._path) as file:
                file.seek(position)
                return Piece(offset, file.read(count))
        except OSError:
            return Piece(offset, b"")

    def unfinished_tail(self, count: int | None) -> Tail | None:
        """The end of the file as it would be if the block ended now. None if the file itself has that."""
        with self._lock:
            if self._closed or not self._held:
                return None
            start, ending = self._start, self._ending()
        size = start + len(ending)
        first = 0 if count is None else max(size - count, 0)
        before = self.read(first, start - first).data if first < start else b""
        return Tail(before + ending[max(first - start, 0) :], size)
