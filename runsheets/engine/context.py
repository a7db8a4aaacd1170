"""What a session shares with its runs and their executions."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from runsheets import clock, limits
from runsheets.engine.identity import Operator, Via
from runsheets.errors import RunError, cause
from runsheets.process import Supervisor
from runsheets.record.files import Modes, umask_advice
from runsheets.record.log import SessionLog
from runsheets.record.people import Approval
from runsheets.record.session import SessionWriter
from runsheets.redact import Secrets
from runsheets.signals import signals_postponed


@dataclass(frozen=True)
class Change:
    """Says only that there is something new to read on the Session, Run, Walk or Execution."""

    kind: Literal["session", "run", "walk", "execution", "output"]
    runbook: str | None = None
    execution: str | None = None


class Given(NamedTuple):
    value: str
    runbook: str  # The slug of the one that it was given to.


@contextlib.contextmanager
def recording(what: str, root: Path) -> Iterator[None]:
    """Turn a failed write into a refusal: what cannot be recorded does not happen."""
    try:
        yield
    except OSError as error:
        advice = umask_advice(root, error) or "make room or mend that directory"
        raise RunError(
            f"cannot record {what} in {root} ({cause(error)}), so nothing was done; "
            f"{advice}, or start again with another --runs-dir"
        ) from error


def clean_text(text: str | None, what: str, secrets: Secrets) -> str:
    """Something that an operator wrote, as it may be stored."""
    text = (text or "").replace("\0", "").replace("\r\n", "\n").strip()
    if len(text.encode(errors="replace")) > limits.NOTE:
        raise RunError(f"{what} is over the limit of {limits.format_limit(limits.NOTE)}")
    return secrets.redact(text)


class Options(NamedTuple):
    max_output: int
    fanout: int
    commands: bool  # Whether unplanned ones can be run.
    notify: str | None
    key: str | os.PathLike[str] | None  # For signing requests. None means the agent.


class Context:
    def __init__(
        self,
        files: SessionWriter,
        modes: Modes,
        secrets: Secrets,
        log_level: str,
        echo: int | None,
        via: Via,
        options: Options,
    ) -> None:
        self.files, self.modes, self.secrets = files, modes, secrets
        self.root = files.record.root
        self.max_output, self.fanout, self.commands, self.notify, self.key = options
        self.waiting: dict[Approval, str] = {}  # Requests that have no answer, each with its runbook's slug.
        self.operator = Operator(files.record.engineer, via)  # Whoever opened the session.
        self.log = SessionLog(files.log_fd, log_level, echo, self.on_write_error)
        self.supervisor = Supervisor()
        self.lock = threading.RLock()  # Held for every change of state, and never while waiting for a block.
        self.ending = False
        # Plain inputs, offered again to later runs in the same environment.
        self.given: defaultdict[str | None, dict[str, Given]] = defaultdict(dict)
        self.storage_warning: str | None = None
        self.seal_error: str | None = None
        self._listeners: tuple[Callable[[Change], None], ...] = ()
        self._write_failed = threading.Lock()
        self._write_failed_at = self._write_problem = ""

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Ctrl-C waits: between an action's journal entry and its effect, it would make the record untrue."""
        with signals_postponed(), self.lock:
            yield

    @contextlib.contextmanager
    def acting(self, too_late: str) -> Iterator[None]:
        with self.changing():
            if self.ending:
                raise RunError(too_late)
            yield

    def credit(self, by: Operator | None) -> str:
        """For a line of the log, which otherwise tells of whoever started the session."""
        name = (by or self.operator).label
        return "" if name == self.files.record.engineer else f" [by {name}]"

    def note(self, text: str, at: str | None = None, by: Operator | None = None) -> None:
        with self.acting("this session is ending"):
            if not (text := clean_text(text, "the note", self.secrets)):
                raise RunError("a note needs some text")
            with recording("the note", self.root):
                self.files.update(notes=[*self.files.record.notes, {"at": at or clock.stamp(), "text": text}])
            self.log.write("info", ["session"], f"note: {text}{self.credit(by) if by else ''}")
            self.announce(Change("session"))

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        def unsubscribe() -> None:
            with self.lock:
                self._listeners = tuple(other for other in self._listeners if other is not listener)

        with self.lock:
            self._listeners += (listener,)
        return unsubscribe

    def announce(self, change: Change) -> None:
        for listener in self._listeners:
            with contextlib.suppress(Exception):  # A front end's fault must not cost the record anything.
                listener(change)

    def on_write_error(self, error: OSError) -> None:
        """Say that the record is missing something: once, until there has been room again."""
        self._write_problem = f"cannot write under {self.root} ({cause(error)})"
        if self._write_failed.acquire(blocking=False):
            self._write_failed_at = clock.stamp()
            self.storage_warning = (
                f"the record is incomplete: {self._write_problem}; "
                "what is running carries on, and runsheets will try again to record how it ends"
            )
            self.log.write("warn", ["session"], self.storage_warning)
            self.announce(Change("session"))

    def report_sealing(self) -> None:
        """Once the session has tried to close its records, nothing more will be written to them."""
        if self.files.record.status != "ended":
            self.seal_error = f"the record could not be sealed: {self._write_problem}"
            self.storage_warning = (
                f"{self.seal_error}; it may lack the latest results, "
                "and the next start of runsheets that has room will close it as interrupted"
            )
            self.log.write("error", ["session"], self.storage_warning)
        elif self._write_problem:
            self.storage_warning = f"the record is incomplete, though sealed: {self._write_problem}"

    def note_any_gap(self) -> None:
        """The warning itself may not have reached the log."""
        if self._write_failed.locked():
            gap = f"lines of this log since {self._write_failed_at} may be missing: they could not be written"
            self.log.write("info", ["session"], gap)

    def clear_write_error(self) -> None:
        if self._write_failed.locked():
            self.note_any_gap()
            self._write_failed.release()
