"""`session.log`: one line for everything, written as it happens."""

import contextlib
import io
import itertools
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from runsheets import limits
from runsheets.ansi import last_frames, strip_escapes, visible
from runsheets.config import LEVELS
from runsheets.record.files import free_space, write_all
from runsheets.stream_writer import StreamWriter

LONGEST_LINE = 64 * limits.KIB
REST_IS_IN = "the rest of the output is not in this log"
# Only runsheets can write such a line: a block's own lines have `> ` or `$ ` after the tag.
REST_LINE = re.compile(
    rf"\S+ \S+ INFO  \[#\w+\] {REST_IS_IN}; see line ([0-9]{{1,18}}) of RUNS_DIR/(.+\.out)"
)

_ECHO_BACKLOG = 4 * limits.MIB
_LATE_MESSAGES = 1 * limits.MIB
_ECHO_PATIENCE = 1.0  # Seconds without progress, after which the terminal counts as stalled.
_SKIPPED = b"[lines left out here because the terminal fell behind; see the record]\n"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Up to the last carriage return that is followed by any colours and erasures, and then by text.
_EARLIER_FRAMES = re.compile(rb"^.*\r(?=(?:\x1b\[[0-?]*[@-~])*[^\r\n\x1b])", re.MULTILINE)
_LINE_END = re.compile(r"\r\n|[\r\n]")


def quoted(text: str) -> str:
    """In double quotes, as Ruby would write it."""
    return re.sub(r"#(?=[{$@])", r"\\#", json.dumps(text, ensure_ascii=False))


def _for_terminal(lines: bytes) -> bytes:
    return visible(strip_escapes(lines.decode(errors="replace"))).encode()


def _prefix(level: str, tags: Sequence[str]) -> bytes:
    time = datetime.now().isoformat(" ", "milliseconds")
    return f"{time} {level.upper():5} [{_CONTROL.sub('?', ' '.join(tags))}] ".encode(errors="replace")


def _prefixed(prefix: bytes, lines: bytes) -> bytes:
    """Whole lines, all given their prefix in one pass, since there may be millions."""
    return prefix + lines[:-1].replace(b"\n", b"\n" + prefix) + b"\n"


class SessionLog:
    def __init__(
        self, fd: int, level: str, echo: int | None, on_write_error: Callable[[OSError], None]
    ) -> None:
        self._fd: int | None = fd
        self._stored = LEVELS[LEVELS.index(level) :]
        self._echo = None if echo is None else StreamWriter(echo, prepare=_for_terminal)
        self._on_write_error = on_write_error
        self._echoing, self._skipping = True, False
        self._late_messages = 0  # Their bytes, since the terminal fell behind.
        self._lock = threading.Lock()
        self._torn = False

    def takes(self, level: str) -> bool:
        return self.stores(level) or (self.echoes and level != "debug")

    def stores(self, level: str) -> bool:
        return level in self._stored

    @property
    def echoes(self) -> bool:
        return bool(self._echo and self._echoing)

    def room_for_output(self) -> int:
        """How many bytes of the log one execution's output may take."""
        low = self._fd is not None and free_space(self._fd) < limits.FREE_SPACE
        return limits.OUTPUT_ON_LOW_DISK if low else limits.LOGGED_OUTPUT

    def write(self, level: str, tags: Sequence[str], text: str, *, echo: bool = True) -> None:
        lines = (_LINE_END.sub("\n", text).removesuffix("\n") + "\n").encode(errors="replace")
        prefix = _prefix(level, tags)
        if echo and level != "debug":
            self.echo(prefix, lines, message=True)
        if self.stores(level):
            self.store(prefix, lines)

    def echo(self, prefix: bytes, lines: bytes, *, message: bool = False) -> None:
        """A slow terminal loses output, so that it holds up no block, and in the end loses messages too."""
        if not (self._echo and self._echoing):
            return
        behind = self._echo.backlog > _ECHO_BACKLOG
        self._late_messages = self._late_messages + (len(prefix) + len(lines)) * message if behind else 0
        skip = behind and not (message and self._late_messages <= _LATE_MESSAGES)
        if not (skip and self._skipping):
            self._echo.write(_SKIPPED if skip else _prefixed(prefix, lines))
        self._skipping = skip

    def store(self, prefix: bytes, lines: bytes) -> None:
        try:
            with self._lock:
                if self._fd is not None:
                    start, self._torn = b"\n" if self._torn else b"", True
                    write_all(self._fd, start + _prefixed(prefix, lines))
                    self._torn = False
        except OSError as error:
            self._on_write_error(error)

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
    """Turns a block's output, in whatever pieces it comes, into `> ` lines of the log.

    The file gets lines up to its limit, and then one that says where the rest is. The terminal gets them all.
    """

    def __init__(self, log: SessionLog, tag: str, out_name: str, redact: Callable[[str], str]) -> None:
        """`out_name` is the path of the `.out` file within the runs directory."""
        self._log, self._tags, self._out_name, self._redact = log, (tag,), out_name, redact
        self._partial = b""
        self._storing, self._room = log.stores("info"), log.room_for_output()
        self._lines_stored = 0  # As the `.out` file counts them. It errs low, so that a search misses none.

    def write(self, data: bytes) -> None:
        if not (self._storing or self._log.echoes):
            return
        whole = _without_earlier_frames(self._partial + data)
        data = _split_long_lines(whole)
        self._lines_stored -= len(data) - len(whole)
        end = data.rfind(b"\n") + 1
        self._partial = data[end:]
        if end:
            self._emit(data[:end])

    def close(self) -> None:
        if self._partial:
            self._emit(self._partial + b"\n")
            self._partial = b""

    def stop_storing(self) -> None:
        if self._storing:
            self._storing = False
            place = f"line {max(self._lines_stored, 0) + 1} of RUNS_DIR/{_CONTROL.sub('?', self._out_name)}"
            self._log.write("info", self._tags, f"{REST_IS_IN}; see {place}", echo=False)

    def _emit(self, lines: bytes) -> None:
        lines, prefix = self._plain(lines), _prefix("info", self._tags) + b"> "
        self._log.echo(prefix, lines)
        if not self._storing:
            return
        if (size := len(lines) + lines.count(b"\n") * len(prefix)) <= self._room:
            self._store(prefix, lines)
            self._room -= size
            return
        sizes = itertools.accumulate(len(prefix) + len(line) for line in io.BytesIO(lines))
        fitting = sum(1 for _ in itertools.takewhile(lambda size: size <= self._room, sizes))
        if fitting:
            self._store(prefix, b"".join(itertools.islice(io.BytesIO(lines), fitting)))
        self.stop_storing()

    def _store(self, prefix: bytes, lines: bytes) -> None:
        self._log.store(prefix, lines)
        self._lines_stored += lines.count(b"\n")

    def _plain(self, lines: bytes) -> bytes:
        if b"\r" in lines:
            lines = lines.replace(b"\r\n", b"\n")
        if any(control in lines for control in b"\r\x1b\b"):
            # Taking out what lay between them may have joined the parts of a secret.
            return self._redact(last_frames(lines.decode(errors="replace"))).encode(errors="replace")
        return lines if lines.isascii() else lines.decode(errors="replace").encode()


def _without_earlier_frames(data: bytes) -> bytes:
    """Shorten a progress bar's line, or it would be split for its length before its last frame came."""
    if len(data) <= LONGEST_LINE or b"\r" not in data:
        return data
    return _EARLIER_FRAMES.sub(b"", data)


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
