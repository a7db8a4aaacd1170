"""A session apart from how its runs open: who is working and why, its log, and an orderly end."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self

from runsheets import clock, config
from runsheets.engine import inputs as input_rules
from runsheets.engine.context import Change, Context, Options, clean_text, recording
from runsheets.engine.execution import Execution
from runsheets.engine.identity import Operator, Via
from runsheets.engine.run import Run
from runsheets.errors import ConfigError, RunError
from runsheets.record import layout, recovery
from runsheets.record.files import Modes
from runsheets.record.log import SessionLog, quoted
from runsheets.record.session import OpenSessions, SessionRecord, SessionWriter
from runsheets.redact import Secrets
from runsheets.runbook import Runbook
from runsheets.signals import signals_postponed
from runsheets.version import VERSION

if TYPE_CHECKING:
    from runsheets.runbook import Library

STOPPED = "runsheets stopped"


class SessionBase:
    def __init__(
        self,
        *,
        engineer: str,
        why: str,
        runs_root: str | os.PathLike[str] | None = None,
        runbook: Runbook | None = None,
        library: Library | None = None,
        log_level: str = "info",
        max_output: int | str | None = None,
        fanout: int | None = None,
        echo: int | None = None,
        via: Via = "api",
        commands: bool = True,
        key: str | os.PathLike[str] | None = None,
        open_sessions: OpenSessions | None = None,
    ) -> None:
        """`echo` is a file descriptor that is shown the log as it is written.

        `open_sessions` is of the same runs directory, if the caller has looked there already.
        """
        secrets = Secrets()
        secrets.add_environment(os.environ)
        if runbook:
            input_rules.guard(runbook, input_rules.resolve_inputs(runbook), secrets)
        if not (engineer := " ".join(clean_text(engineer, "the name", secrets).split())):
            raise RunError("who is starting the session? An engineer name is needed")
        if not (why := clean_text(why, "the reason", secrets)):
            raise RunError("why is the session being started? A note is needed")
        if log_level.lower() not in config.LEVELS:
            raise ConfigError(f"log_level must be one of {', '.join(config.LEVELS)}")
        numbers = config.number("max_output", max_output), config.number("fanout", fanout)
        options = Options(*numbers, commands, config.notify_command(), key)
        self.root = config.absolute(runs_root or config.runs_dir())
        self._place_for(layout.SESSIONS)
        self.open_sessions = open_sessions or OpenSessions(self.root)
        interrupted = recovery.close_interrupted(self.open_sessions)
        modes = Modes.under(self.root)
        with recording("the session", self.root):
            files = SessionWriter(self.root, modes, engineer, why, library.dir if library else None)
        self.id, self.dir = files.record.id, files.record.dir
        self._context = Context(files, modes, secrets, log_level.lower(), echo, via, options)
        self._runs: dict[str, Run] = {}  # Those that are open, by slug.
        self._all_runs: list[Run] = []
        self._began = time.monotonic()
        self._ending = threading.RLock()
        self._ended = False
        self._log_start(interrupted)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.end(STOPPED if isinstance(error, KeyboardInterrupt) else "error" if error else "finished")

    @staticmethod
    def close_interrupted(root: str | os.PathLike[str]) -> list[str]:
        """Close every session whose process is gone, and return their ids."""
        return recovery.close_interrupted(OpenSessions(config.absolute(root)))

    @property
    def record(self) -> SessionRecord:
        return self._context.files.record

    @property
    def status(self) -> str:
        return "ended" if self._ended else "running"

    @property
    def runs(self) -> list[Run]:
        return list(self._all_runs)

    @property
    def log(self) -> SessionLog:
        return self._context.log

    @property
    def storage_warning(self) -> str | None:
        """Why the record is incomplete, if it is."""
        return self._context.storage_warning

    @property
    def seal_error(self) -> str | None:
        """Why the records could not be closed, if the session has ended and they could not."""
        return self._context.seal_error

    @property
    def operator(self) -> Operator:
        """Whom an action is credited to, unless it names someone."""
        return self._context.operator

    def pass_keyboard(self, name: str) -> None:
        """After a handover at a terminal, whatever is typed there is the colleague's."""
        self._context.operator = self.operator._replace(name=name)

    def conceal(self, name: str, value: str) -> None:
        """Redact this value too, from now on."""
        self._context.secrets.add(name, value)

    def announce(self) -> None:
        """Wake the listeners, for a change that only a front end knows of."""
        self._context.announce(Change("session"))

    def redact(self, text: str) -> str:
        return self._context.secrets.redact(text)

    def run_for(self, slug: str) -> Run | None:
        return self._runs.get(slug)

    def execution(self, execution_id: str) -> Execution | None:
        return next(filter(None, (run.executions.get(execution_id) for run in self.runs)), None)

    def active_executions(self) -> list[Execution]:
        return [each for run in self.runs for each in run.active_executions()]

    def note(self, text: str, *, by: Operator | None = None) -> None:
        """A note in `session.json` has no key for its author, so a colleague's name goes in its text."""
        self._context.note(text + self._context.credit(by) if text.strip() else text)

    def stop(self, execution_id: str, *, by: Operator | None = None) -> Execution:
        execution = self.execution(execution_id)
        if execution is None:
            raise RunError(f"no execution {execution_id}")
        execution.stop(by=by)
        return execution

    def end(self, how: str = "finished") -> None:
        """Stop what still runs and close the records. A second call waits for the first, and does nothing."""
        context = self._context
        with signals_postponed(), self._ending:
            if self._ended:
                return
            with context.lock:
                context.ending = True
                running = [execution for run in self._runs.values() for execution in run.halt()]
            for execution in running:
                execution.wait()
            context.supervisor.close()
            with context.lock:
                self._close_records(how)
                self._ended = True
            context.log.close()
            context.files.close()
        context.announce(Change("session"))

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        """Call `listener` after each change, on the thread that made it: it must only wake someone.

        The result is a function that ends the subscription.
        """
        return self._context.subscribe(listener)

    def _acting(self) -> contextlib.AbstractContextManager[None]:
        return self._context.acting("this session is ending")

    def _place_for(self, slug: str) -> Path:
        """Readers follow no link inside the runs directory, so nothing may be written through one."""
        if (place := layout.runbook_dir(self.root, slug)) is None:
            raise RunError(f"cannot record under {self.root / slug}: a symbolic link is not followed")
        return place

    def _listed_runs(self) -> list[dict[str, str]]:
        """One that could not be sealed is still `running` on disk."""
        return [
            {
                "runbook": run.slug,
                "title": run.record.title,
                "dir": str(run.record.dir),
                "status": run.record.status if run.digest else "running",
            }
            for run in self.runs
        ]

    def _close_records(self, how: str) -> None:
        files = self._context.files
        files.release_reserve()
        self._context.note_any_gap()
        ended_at = clock.stamp()
        for run in self._runs.values():
            run.close()
        # With a run unsealed the session stays `running` on disk, so that the next start finishes the job.
        if all(run.digest for run in self.runs):
            try:
                files.update(status="ended", ended_at=ended_at, runs=self._listed_runs())
            except OSError as error:
                self._context.on_write_error(error)
        self._context.report_sealing()
        runs = ", ".join(f"{run.slug} {run.record.status}" for run in self.runs) or "none"
        self._log(
            "info", f"ended ({self.redact(how)}) after {time.monotonic() - self._began:.0f}s; runs: {runs}"
        )

    def _log_start(self, interrupted: list[str]) -> None:
        data = self.record.data
        library = f" library={data['library']}" if data["library"] else ""
        facts = f"host={data['host']} pid={data['pid']} runsheets={VERSION}{library} log={data['log']}"
        self._log("info", f"started engineer={quoted(self.record.engineer)} {facts}")
        for earlier in interrupted:
            gone = "was left running by a process that is gone; closed it as interrupted"
            self._log("warn", f"earlier session {earlier} {gone}")
        self._log("info", f"note: {self.record.why}")

    def _log(self, level: str, text: str) -> None:
        self.log.write(level, ["session"], text)
