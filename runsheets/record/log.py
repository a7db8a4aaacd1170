"""`session.log`: one line for everything, written as it happens."""

import contextlib
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from runsheets import limits
from runsheets.ansi import strip_escapes, visible
from runsheets.config import LEVELS
from runsheets.record.files import write_all
from runsheets.stream_writer import StreamWriter

LONGEST_LINE = 64 * limits.KIB

_ECHO_BACKLOG = 4 * limits.MIB
_ECHO_PATIENCE = 1.0  # Seconds without progress, after which the terminal counts as stalled.
_SKIPPED = b"[lines left out here because the terminal fell behind; session.log has them]\n"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_LINE_END = re.compile(r"\r\n|[\r\n]")


def quoted(text: str) -> str:
    """In double quotes, as Ruby would write it."""
    return re.sub(r"#(?=[{$@])", r"\\#", json.dumps(text, ensure_ascii=False))


def _for_terminal(lines: bytes) -> bytes:
    return visible(strip_escapes(lines.decode(errors="replace"))).encode()


class SessionLog:
    def __init__(
        self, fd: int, level: str, echo: int | None, on_write_error: Callable[[OSError], None]
    ) -> None:
        self._fd: int | None = fd
        self._stored = LEVELS[LEVELS.index(level) :]
        self._echo = None if echo is None else StreamWriter(echo, prepare=_for_terminal)
        self._on_write_error = on_write_error
        self._echoing, self._skipping = True, False
        self._lock = threading.Lock()
        self._torn = False

    def takes(self, level: str) -> bool:
        return level in self._stored or bool(self._echo and level != "debug")

    def write(self, level: str, tags: Sequence[str], text: str) -> None:
        lines = _LINE_END.sub("\n", text).removesuffix("\n") + "\n"
        self.write_lines(level, tags, lines.encode(errors="replace"))

    def write_lines(self, level: str, tags: Sequence[str], lines: bytes, marker: str = "") -> None:
        """Whole lines of UTF-8, all given their prefix in one pass, since there may be millions."""
        if not lines or not self.takes(level):
            return
        time = datetime.now().isoformat(" ", "milliseconds")
        prefix = f"{time} {level.upper():5} [{_CONTROL.sub('?', ' '.join(tags))}] {marker}".encode(
            errors="replace"
        )
        body = memoryview(lines.replace(b"\n", b"\n" + prefix))[: -len(prefix)]
        if self._echo and self._echoing and level != "debug":
            behind = self._echo.backlog > _ECHO_BACKLOG  # A slow terminal loses lines, and holds up no block.
            if not (behind and self._skipping):
                self._echo.write(_SKIPPED if behind else prefix + body)
            self._skipping = behind
        if level in self._stored and (error := self._store(prefix, body)):
            self._on_write_error(error)

    def _store(self, prefix: bytes, body: memoryview) -> OSError | None:
        with self._lock:
            if self._fd is None:
                return None
            try:
                start = b"\n" + prefix if self._torn else prefix
                for part in (start + body,) if len(body) < LONGEST_LINE else (start, body):
                    write_all(self._fd, part)
            except OSError as error:
                self._torn = True
                return error
            self._torn = False
            return None

    def drain(self) -> None:
        """Wait, but not for long, until the terminal has shown every line so far."""
        if self._echo:
            self._echo.drain(_ECHO_PATIENCE)

    @contextlib.contextmanager
    def unechoed(self) -> Iterator[None]:
        """Keep the log off the terminal while an interactive block has it."""
        self.drain()
        self._echoing = False
        try:
            yield
        finally:
            self._echoing = True

    def close(self) -> None:
        with self._lock:
            self._fd = None  # A daemon's notice may still come, when the number belongs to another file.
        self.drain()
        if self._echo:
            self._echo.close()


class OutputLog:
    """Turns a block's output, in whatever pieces it comes, into `> ` lines of the log."""

    def __init__(self, log: SessionLog, tag: str) -> None:
        self._log, self._tags = log, (tag,)
        self._partial = b""

    def write(self, data: bytes) -> None:
        if self._log.takes("info"):
            data = _split_long_lines(self._partial + data)
            end = data.rfind(b"\n") + 1
            self._partial = data[end:]
            self._emit(data[:end])

    def close(self) -> None:
        if self._partial:
            self._emit(self._partial + b"\n")
            self._partial = b""

    def _emit(self, lines: bytes) -> None:
        if b"\r" in lines:
            lines = lines.replace(b"\r\n", b"\n")
        if not lines.isascii():
            lines = lines.decode(errors="replace").encode()
        self._log.write_lines("info", self._tags, lines, "> ")


def _split_long_lines(data: bytes) -> bytes:
    pieces, start, position = [], 0, 0
    while len(data) - position > LONGEST_LINE:
        limit = position + LONGEST_LINE
        position = data.rfind(b"\n", position, limit + 1) + 1
        if not position:
            # Step back over continuation bytes, so that no character is cut in two.
            position = next((cut for cut in range(limit, limit - 4, -1) if data[cut] & 0xC0 != 0x80), limit)
            pieces.append(memoryview(data)[start:position])
            start = position
    return b"\n".join([*pieces, memoryview(data)[start:]]) if pieces else data
