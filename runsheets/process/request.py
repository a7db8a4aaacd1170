"""The request to start a process, the listener for its output, and its outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from runsheets.process.shell_state import ShellChange, ShellState

# The last three are for targets: it could not start there, it never got there, and its outcome is unknown.
State = Literal["finished", "timed_out", "stopped", "failed", "unreachable", "lost"]


class WindowSize(NamedTuple):
    rows: int
    columns: int


@dataclass(frozen=True)
class Request:
    command: Sequence[str]
    script: Path
    cwd: Path | str | None  # On a target it is as written, and None is the login directory.
    env: Mapping[str, str] = field(repr=False)  # On a target, these are added to what a login gives.
    timeout: float | None = None
    window: WindowSize | None = None  # Run on a PTY of this size.
    split_stdout: bool = False  # Give stdout a pipe of its own.
    restore: ShellState | None = field(default=None, repr=False)  # bash only. `cwd` beats its own.
    report_state: bool = False  # With `restore`: say what the script changed.
    file_limit: int | None = None  # A soft limit on open files, in place of our own.


@dataclass(frozen=True)
class Outcome:
    state: State
    exit_status: int | None  # None when the process did not start, or was not seen to end.
    signal: int | None
    duration: float  # By the monotonic clock.
    change: ShellChange | None = field(default=None, repr=False)  # None when no state came back.
    error: str | None = None  # Why it is failed, unreachable or lost. It has not been redacted.


class Running(Protocol):
    """A block that has been started, here or on a target."""

    pid: int  # For a target, the client's.

    def stop(self) -> None: ...

    def send(self, data: bytes) -> None: ...

    def resize(self, window: WindowSize) -> None: ...

    @property
    def echo(self) -> bool: ...

    @property
    def canonical(self) -> bool: ...


class Listener(Protocol):
    """Called on the watching thread, in order. `ended` comes once, after all the output."""

    def output(self, data: bytes) -> None:
        """Raw bytes from stdout and stderr, or from stderr alone with `split_stdout`."""

    def stdout(self, data: bytes) -> None:
        """Raw bytes from stdout, with `split_stdout`."""

    def echo_changed(self) -> None:
        """The program on the PTY turned echo on or off."""

    def notice(self, text: str) -> None:
        """Something for the log, such as a leftover process. It may come after `ended`."""

    def ended(self, outcome: Outcome) -> None: ...
