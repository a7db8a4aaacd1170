"""What runsheets and the shell on a target say to each other about one block. It does no I/O of its own."""

import math
import os
import time
from collections.abc import Callable
from typing import Literal

from runsheets import humanize
from runsheets.process import far_side
from runsheets.process.frames import Frames
from runsheets.process.request import Listener, Outcome, Request, State

Stop = Literal["stopped", "timed_out"]

_CHATTER = 4096  # Bytes that are kept of what the client prints.
_REASON_LINES = 4
_CLIENT_FAILED = 255
_LAST_WORDS = 0.25  # Seconds within which a client exits, once it has printed why.
_MODES_CHECK = 0.25
_MOST_HELD = 1 << 20


class Conversation:
    """Fed by one thread. Others only read its attributes."""

    def __init__(
        self, request: Request, sudo: str | None, listener: Listener, send: Callable[[bytes], None]
    ) -> None:
        token = os.urandom(12).hex()
        self.greeting = far_side.greeting(token, sudo)
        self.sent = False  # Whether the block may have started.
        self.listening = False  # Whether the far side reads lines. Before that, its shell would swallow them.
        self.has_terminal = False
        self.cancelled = False  # Set by any thread, so that a block that was stopped is not sent.
        self.echo = self.canonical = True
        self._script = far_side.script(token, request)
        self._request, self._listener, self._send = request, listener, send
        self._out, self._err = Frames(token), Frames(token)
        self._out_open = self._err_open = self._reached = False
        self._awaited = {"ready", "stderr"} if request.split_stdout else {"ready"}
        self._ending: list[str] | None = None
        self._err_ended = not request.split_stdout
        self._chatter = {"out": b"", "err": b""}
        self._error = ""
        self._processes: dict[str, dict[str, str]] = {"leftover": {}, "survivor": {}}
        self._held: list[tuple[float, bytes]] = []
        self._asked = -math.inf  # When the terminal's modes were last asked for.
        self._asking = False

    @property
    def is_over(self) -> bool:
        return self._ending is not None and (self._err_ended or not self.listening)

    def stdout(self, data: bytes) -> None:
        for piece in self._out.feed(data):
            if isinstance(piece, str):
                self._frame(*piece.split())
            elif not self._out_open:
                self._other("out", piece)
            elif self._request.split_stdout:
                self._listener.stdout(piece)
            else:
                self._output(piece)

    def stderr(self, data: bytes) -> None:
        for piece in self._err.feed(data):
            if isinstance(piece, bytes):
                self._output(piece) if self._err_open else self._other("err", piece)
            elif piece in ("reached", "stderr"):
                self._chatter["err"] = b""  # A banner is no reason for what goes wrong later.
                self._answered(piece)
            elif piece in ("begin", "end"):
                self._err_open, self._err_ended = piece == "begin", piece == "end"
            else:
                self._frame(*piece.split())

    def attend(self) -> float:
        """Do what is due. Returns the seconds until the next call."""
        now = time.monotonic()
        if not self._request.window:
            self._release(now - _LAST_WORDS)
            return _LAST_WORDS if self._held else math.inf
        if self.has_terminal and not self._asking and (self._held or now - self._asked >= _MODES_CHECK):
            self._asking, self._asked = True, now
            self._send(b"modes\n")
        return _MODES_CHECK

    def outcome(self, stop: Stop | None, duration: float, problem: str, code: int | None) -> Outcome:
        """`problem` says why we gave up or the client ended, in case the client does not."""
        if self._request.split_stdout and not self._request.window and code and not self.is_over:
            self._chatter["err"] += b"".join(data for _, data in self._held)
            self._held.clear()
        self._release(math.inf)
        self.echo = self.canonical = True
        self._report_processes()
        state, status, error = self._told(stop) if self._ending else self._untold(stop, problem, code)
        return Outcome(state, status, None, duration, error=error)

    def _told(self, stop: Stop | None) -> tuple[State, int | None, str | None]:
        why, *rest = self._ending or [""]
        status = int(rest[0]) if rest and rest[0].isdecimal() else None
        failures = {
            "missing": f"No such program on the target: {self._request.command[0]}",
            "directory": f"Cannot enter the directory on the target: {self._request.cwd}",
            "terminal": "An interactive block needs the program `script` on the target",
            "merged": "The command mixes stderr into stdout, so stdout cannot be captured",
            "failed": self._error or "The target's shell could not start the block",
        }
        if why in failures:
            return "failed", None, failures[why]
        if why == "finished" and status is not None:
            return "finished", status, None
        if why == "stopped" and stop:
            return stop, status, None
        if why == "cut":
            return "lost", None, "The target stopped hearing from runsheets, and ended the block"
        return "lost", None, "The shell that watched the block on the target was killed"

    def _untold(self, stop: Stop | None, problem: str, code: int | None) -> tuple[State, None, str | None]:
        said = self._chatter["err"].strip() or (b"" if self.sent else self._chatter["out"])
        lines = [line.strip() for line in said.decode(errors="replace").splitlines() if line.strip(" @\r")]
        lines = [*lines[-_REASON_LINES:], *([problem] if code is None or not lines else [])]
        reason = "; ".join(humanize.clip(line, 300) for line in lines)
        if self.sent and stop:
            self._listener.notice(
                f"could not confirm that the block has ended on the target, so it may still run ({reason})"
            )
            return stop, None, None
        if self.sent:
            return "lost", None, reason
        if stop == "stopped":
            return stop, None, None
        refused = self._reached and code not in (None, _CLIENT_FAILED)
        return "failed" if refused else "unreachable", None, reason

    def _frame(self, word: str = "", *rest: str) -> None:
        if word == "reached":
            self._reached, self._chatter["out"] = True, b""
        elif word == "stderr" and self._request.split_stdout:
            self._ending = ["merged"]
        elif word == "ready":
            self._answered(word)
        elif word == "begin":
            self._out_open = self.listening = True
            self._send(b"")
        elif word == "terminal":
            self.has_terminal = True
            self._send(b"")
        elif word == "modes":
            self._set_modes(echo="noecho" not in rest, canonical="raw" not in rest)
        elif word in self._processes and rest:
            name = " ".join(rest[1:])
            self._processes[word][rest[0]] = f"{name} (pid {rest[0]})" if name else f"pid {rest[0]}"
        elif word == "error":
            self._error = " ".join(rest)
        elif word == "end":
            self._out_open, self._ending = False, list(rest)

    def _answered(self, word: str) -> None:
        self._awaited.discard(word)
        if not (self._awaited or self.sent or self.cancelled):
            self.sent = True
            self._send(self._script)
            self._script = b""

    def _set_modes(self, *, echo: bool, canonical: bool) -> None:
        changed = echo != self.echo
        self.echo, self.canonical, self._asking = echo, canonical, False
        if changed:
            self._listener.echo_changed()
        self._release(self._asked)

    def _output(self, data: bytes) -> None:
        """Held on a terminal until its modes are known, so that input is masked when a prompt shows.

        Held briefly on the client's stderr, where the client's own last words could be mistaken for it.
        """
        if not (self._request.window or self._request.split_stdout):
            self._listener.output(data)
            return
        self._held.append((time.monotonic(), data))
        if len(self._held) > 1000 or sum(len(each) for _, each in self._held) > _MOST_HELD:
            self._release(math.inf)

    def _release(self, until: float) -> None:
        while self._held and self._held[0][0] <= until:
            self._listener.output(self._held.pop(0)[1])

    def _other(self, stream: str, data: bytes) -> None:
        self._chatter[stream] = (self._chatter[stream] + data)[-_CHATTER:]

    def _report_processes(self) -> None:
        survivors = self._processes["survivor"]
        if ended := [name for pid, name in self._processes["leftover"].items() if pid not in survivors]:
            what = "a leftover process" if len(ended) == 1 else f"{len(ended)} leftover processes"
            self._listener.notice(f"ended {what} on the target: {', '.join(ended)}")
        for name in survivors.values():
            self._listener.notice(f"could not end {name} on the target: it is still running")
