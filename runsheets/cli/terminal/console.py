"""The operator's terminal: the screen, and answers read from standard input."""

import contextlib
import locale
import os
import stat
import termios
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click

from runsheets import limits
from runsheets.ansi import visible
from runsheets.engine import WindowSize
from runsheets.errors import RunError
from runsheets.signals import Signals, own_signals
from runsheets.stream_writer import StreamWriter, fill_closed_streams

STDIN, STDOUT, STDERR = 0, 1, 2

NOTE = "# "  # With the blank, as a value may well start with `#`.
NOTE_HINT = "To add a note to the record, answer any question with `# ` and the note."

_KEYS = {"rollback": "b"}  # Any other word's key is its first letter.
_LOCAL_FLAGS = 3
_FULL_LINE = 4095  # Linux drops what is typed on one line past this many bytes, and says nothing.
_PASTE = 0.02  # Seconds in which the rest of a paste arrives.
_LONGEST_ANSWER = limits.VALUE + 1  # Enough for whoever takes it to see that it is too long.
PATIENCE = 5.0  # Seconds without progress, after which the reader counts as stalled.

_LAST_CALL = 0.5  # The most that a signal waits for the last lines, in seconds.
_ROOM = 256 * limits.KIB


class Screen:
    """A closed or stalled screen holds nothing up."""

    def __init__(self, fd: int, signals: Signals) -> None:
        self._fd, self._signals = fd, signals
        self._live = os.isatty(fd) and os.environ.get("TERM") != "dumb"
        self.colour_allowed = not os.environ.get("NO_COLOR")
        self.at_margin = True
        self.tag: Callable[[], str] = lambda: ""  # Styled text that starts each heading and question.
        self._status = ""
        self._writer = StreamWriter(fd, on_progress=signals.wake)

    @property
    def closed(self) -> bool:
        return self._writer.closed

    @property
    def window(self) -> WindowSize:
        for fd in (self._fd, 0):
            if os.isatty(fd) and (size := os.get_terminal_size(fd)).columns:
                return WindowSize(size.lines, size.columns)
        return WindowSize(24, 100)

    @property
    def has_room(self) -> bool:
        return not self.closed and self._writer.backlog < _ROOM

    @property
    def stalled(self) -> bool:
        return self._writer.stalled(PATIENCE)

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
            self._writer.write(data)
            self.at_margin = data.endswith(b"\n")

    def show_status(self, text: str) -> None:
        """Keep a line under the output, until anything else is written."""
        if text != self._status and self._live and self.at_margin:
            # Cut as ASCII, whose width is known: a line that wrapped could not be wiped.
            width = self.window.columns - 1
            wipe = f"\r{' ' * width}\r" if self._status else ""
            self._writer.write(
                _encoded(wipe + self.styled(text.encode("ascii", "replace")[:width].decode(), dim=True))
            )
            self._status = text

    def flush(self, *, however_long: bool = False) -> None:
        """Wait until all has been shown, or the reader has stalled, or a signal has come."""
        while self._writer.backlog and not (self.closed if however_long else self.stalled):
            if self._signals.received:
                self._writer.wait(_LAST_CALL)
                return
            self._signals.pause(1)

    def close(self) -> None:
        self.show_status("")
        self.flush()
        self._writer.close()


def _encoded(text: str) -> bytes:
    return text.encode(locale.getpreferredencoding(False), "backslashreplace")


class Quit(Exception):
    """The operator chose to go no further, or there are no more answers."""


class Overtaken(Exception):
    """What was being asked has been settled in another way."""


class Console:
    def __init__(self, signals: Signals, screen: Screen) -> None:
        self.signals, self.screen, self.say = signals, screen, screen.say
        self.at_terminal = os.isatty(STDIN)
        self.exhausted = False
        self.show_notices: Callable[[], bool] = lambda: False  # Returns whether there were any.
        self.take_note: Callable[[str], None] | None = None
        self.take_command: Callable[[str], bool] | None = None  # Returns whether the line was a command.

    @property
    def attended(self) -> bool:
        """Whether someone can both see a question and answer it. A pipe counts, for the sake of `tee`."""
        return self.at_terminal and (os.isatty(STDOUT) or stat.S_ISFIFO(os.fstat(STDOUT).st_mode))

    def ask(
        self, prompt: str, *, secret: bool = False, menu: bool = False, until: Callable[[], bool] = bool
    ) -> str | None:
        """One line, as typed; None once the answers have run out. Raise Overtaken once `until` holds.

        A note may come before it. So may a command, but only at a `menu`: a value can well start with `!`.
        """
        while True:
            answer = self._ask(prompt, secret, until)
            if self.at_terminal and len(os.fsencode(answer or "")) >= _FULL_LINE:
                self.say("  That is too long for one line of a terminal, so it was not taken.", fg="red")
                continue
            if menu and answer and self.take_command and self.take_command(answer):
                continue
            if secret or not (self.take_note and self.at_terminal and answer and answer.startswith(NOTE)):
                return answer
            try:
                self.take_note(answer.removeprefix(NOTE))
                self.say("  Noted.", dim=True)
            except RunError as error:
                self.say(f"  Not noted: {error}", fg="red")

    def _ask(self, prompt: str, secret: bool, until: Callable[[], bool]) -> str | None:
        self.show_notices()
        self.screen.fresh_line()
        prompt = self.screen.tag() + self.screen.styled(prompt, bold=True)
        answer = self._read_unseen(prompt) if secret and self.at_terminal else self._read_line(prompt, until)
        self.exhausted = answer is None
        if answer is None or (secret and self.at_terminal):
            self.screen.write("\n")
        self.screen.at_margin = True  # The operator's Enter did that.
        return answer

    def insist(self, prompt: str, *, secret: bool = False, menu: bool = False) -> str:
        answer = self.ask(prompt, secret=secret, menu=menu)
        if answer is None:
            raise Quit
        return answer

    def require(self, prompt: str) -> str:
        """Ask until the answer is not blank."""
        while not (answer := self.insist(prompt).strip()):
            pass
        return answer

    def rest_of_paste(self) -> str | None:
        """The next line, with no prompt."""
        return self._read_line("")

    def agrees(self, question: str) -> bool:
        return (self.ask(f"{question} [y/N]: ") or "").strip().lower() in ("y", "yes")

    def choose(self, question: str, choices: Mapping[str, str]) -> str:
        """One of the words in `choices`, typed whole or by its key. `quit` is always on offer."""
        words = {**choices, "quit": choices.get("quit", "")}
        keys = {word: _KEYS.get(word, word[:1]) for word in words}
        menu = ", ".join(
            f"{word.replace(key, f'[{key}]', 1) if word else '[Enter]'} {words[word]}".strip()
            for word, key in keys.items()
        )
        while True:
            typed = self.insist(f"{question} {menu}: ".lstrip(), menu=True).strip().lower()
            chosen = next((word for word, key in keys.items() if typed in (word, key)), None)
            if chosen == "quit":
                raise Quit
            if chosen is not None:
                return chosen
            self.say("  Type one of the letters in brackets, then Enter.", dim=True)
            if self.take_note and self.at_terminal:
                self.say(f"  {NOTE_HINT}", dim=True)

    def discard_typing(self) -> None:
        """An impatient Enter, pressed while a block ran, must not answer a question not yet asked."""
        if self.attended:
            with contextlib.suppress(termios.error):
                termios.tcflush(STDIN, termios.TCIFLUSH)

    def discard_paste(self) -> None:
        """The lines that came with a pasted one must not answer the next question."""
        while self.attended and self.signals.wait(_PASTE, reading=STDIN) and read_keys(_FULL_LINE):
            pass

    @contextlib.contextmanager
    def terminal_modes(self, change: Callable[[list[Any]], None]) -> Iterator[None]:
        with self.signals.unsuspended(), contextlib.ExitStack() as stack:
            with contextlib.suppress(termios.error):  # The terminal has gone, and reading will say so.
                before, modes = termios.tcgetattr(STDIN), termios.tcgetattr(STDIN)
                change(modes)
                stack.enter_context(contextlib.suppress(termios.error))
                # At once: to wait for the output to drain would be to hang on a stalled terminal.
                stack.callback(termios.tcsetattr, STDIN, termios.TCSANOW, before)
                termios.tcsetattr(STDIN, termios.TCSANOW, modes)
            yield

    def _read_unseen(self, prompt: str) -> str | None:
        def without_echo(modes: list[Any]) -> None:
            modes[_LOCAL_FLAGS] &= ~termios.ECHO

        with self.terminal_modes(without_echo):
            while True:
                answer = self._read_line(prompt)
                # The rest of a pasted key must not become the answer to the next question.
                more = answer is not None and self.signals.wait(_PASTE, reading=STDIN)
                self.discard_typing()
                if not more and len(os.fsencode(answer or "")) < _FULL_LINE:
                    return answer
                self.say("  That is too long, or has several lines. Give it in the environment.", fg="red")

    def _read_line(self, prompt: str, until: Callable[[], bool] = bool) -> str | None:
        self.screen.write(prompt)
        self.screen.flush(however_long=self.at_terminal)
        if self.at_terminal and self.screen.closed:
            return None  # Nobody can agree to what they cannot see.
        line = bytearray()
        while True:
            if until():
                self.discard_typing()  # Half of an answer to this question must not go to the next.
                raise Overtaken
            if not self.signals.wait(reading=STDIN):
                if self.show_notices():
                    self.screen.write(prompt)
            elif (key := read_keys(1)) not in (b"", b"\n"):  # One at a time: the rest may be a block's.
                line += key[: _LONGEST_ANSWER - len(line)]
            else:
                self.signals.check()
                return os.fsdecode(bytes(line)).removesuffix("\r") if key or line else None


def read_keys(count: int) -> bytes:
    try:
        return os.read(STDIN, count)
    except OSError:  # EIO is how a terminal that has hung up says end of file.
        return b""


@contextlib.contextmanager
def open_console() -> Iterator[Console]:
    fill_closed_streams()
    with own_signals() as signals, contextlib.closing(Screen(STDOUT, signals)) as screen:
        yield Console(signals, screen)
