"""Writing one run: the journal first, then the views that follow from it."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path

from runsheets import clock, limits
from runsheets.record import files, layout
from runsheets.record.entries import By, Closed, Entry, Open, Opening, VersionFields
from runsheets.record.journal import Journal
from runsheets.record.outline import outline_of
from runsheets.record.run import RunRecord
from runsheets.record.state import RunState
from runsheets.record.tracker import Tracker
from runsheets.record.views import JsonSize, Views
from runsheets.runbook import Runbook

LAG_AFTER_EXECUTIONS = 100
LAG_AFTER_BYTES = limits.MIB  # Of both views together.
LAG_WITH_TARGETS = 10  # Many start and end at once.
LAG_SECONDS = 0.5


def seal(state: RunState, journal: Journal, views: Views, closing: Closed) -> None:
    """Write the closing entry, with the hashes of the final views."""
    state.apply(closing)
    with views.final() as hashes:
        journal.append(closing | {"views": hashes})


def opening_paths(directory: Path, runbook: Runbook) -> list[Path]:
    """All that opening a run makes, each before the directory that holds it."""
    copies = [Path(layout.VERSIONS, runbook.version, name) for name in runbook.sources]
    made = {
        Path(layout.JOURNAL),
        Path(layout.BLOCKS),
        *copies,
        *(up for copy in copies for up in copy.parents),
    }
    return [directory / path for path in sorted(made, reverse=True)]


class RunWriter:
    """Every call is made with `lock` held. `on_write_error` hears of a failed write that refuses nothing."""

    def __init__(
        self,
        directory: Path,
        runbook: Runbook,
        opening: Opening,
        modes: files.Modes,
        lock: threading.RLock,
        on_write_error: Callable[[OSError], None],
        earlier: Tracker,
        *,
        by: By,
        takes_commands: bool,
    ) -> None:
        self.dir, self._modes, self._lock, self._on_write_error = directory, modes, lock, on_write_error
        has_targets = runbook.has_targets or bool(earlier.lists)
        self._lag_after = LAG_WITH_TARGETS if has_targets else LAG_AFTER_EXECUTIONS
        # A reader of format 1 would resume a test, or across environments, or past a clean-up.
        is_new = "environment" in opening or "test" in opening or any(step.always for step in runbook.steps)
        # Nor would it know an override, or an unplanned command, which can come long after this line.
        has_people = takes_commands or any(step.approval for step in runbook.documents.values())
        has_people |= runbook.adopted  # Or a target that is chosen at review.
        self.format = 2 if has_targets or is_new or has_people or earlier.unplanned.blocks else 1
        files.make_directory(directory / layout.BLOCKS, modes)
        os.close(files.create(directory / layout.JOURNAL, modes))
        entry: Open = {
            "at": clock.stamp(),
            "type": "open",
            "by": by,
            "format": self.format,
            "runbook": runbook.slug,
            "title": runbook.title,
            "id": directory.name,
            **opening,
            **self._copy(runbook),
        }
        self._journal = Journal(directory)
        self._journal.append(entry)
        files.sync_directory(directory)
        files.sync_directory(directory.parent)
        self.state = RunState.opened(directory, entry, earlier)
        self.state.run.live = True
        self.record = RunRecord.of(self.state)
        self._version = runbook.version
        self._views, self._size = Views(self.state, modes), JsonSize(self.state)
        self._late_save: threading.Timer | None = None

    def write(self, entry: Entry) -> None:
        """Record an action before it happens. On an OSError it must not happen."""
        self._size.require_room(entry)
        self._journal.append(entry)
        self.state.apply(entry)

    def write_fact(self, entry: Entry, *, sync: bool = True) -> None:
        """Record what has happened, now or as soon as the disk allows."""
        if not self._size.takes_fact(entry):
            return
        try:
            self._journal.append_fact(entry, sync=sync)
        except OSError as error:
            self._on_write_error(error)
        self.state.apply(entry)

    def keep(self, runbook: Runbook) -> None:
        """Record this version of the runbook, unless it is the last one recorded."""
        if runbook.version != self._version:
            self.write({"at": clock.stamp(), "type": "version", **self._copy(runbook)})
            self._version = runbook.version

    def _copy(self, runbook: Runbook) -> VersionFields:
        for name, text in runbook.sources.items():
            path = self.dir / layout.VERSIONS / runbook.version / name
            files.make_directories(path.parent, self._modes)
            files.replace(path, [text], self._modes)
        hashes = {name: hashlib.sha256(text).hexdigest() for name, text in runbook.sources.items()}
        return {"version": runbook.version, "files": hashes, "outline": outline_of(runbook)}

    def save_views(self) -> None:
        if len(self.record.executions) <= self._lag_after and self._views.size <= LAG_AFTER_BYTES:
            self._save()
        elif self._late_save is None:
            self._late_save = threading.Timer(LAG_SECONDS, self._save)
            self._late_save.daemon = True
            self._late_save.start()

    def _save(self) -> None:
        with self._lock:
            self._late_save = None
            try:
                if self.record.status == "running":
                    self._views.save()
            except OSError as error:
                self._views.close()  # A spool that failed halfway cannot be trusted.
                self._views = Views(self.state, self._modes)
                self._on_write_error(error)

    def close(self, runbook: Runbook, status: str, duration: float, by: By) -> str | None:
        """The run's final digest; None if it could not be sealed, and is left for the next start."""
        if self._late_save:
            self._late_save.cancel()
        try:
            self.keep(runbook)  # The status was worked out from this version.
        except OSError as error:
            self._on_write_error(error)
        closing: Closed = {
            "at": clock.stamp(),
            "type": "closed",
            "by": by,
            "status": status,
            "duration": round(duration, 3),
            "views": {},
        }
        try:
            seal(self.state, self._journal, self._views, closing)
        except OSError as error:
            self._on_write_error(error)
            return None
        finally:
            self._views.close()
        return self._journal.digest
