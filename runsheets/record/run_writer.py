"""Writing one run: the journal first, then the views that follow from it."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from runsheets.record import clock, layout, writing
from runsheets.record.journal import FORMAT, Entry, Journal
from runsheets.record.run_record import RunRecord
from runsheets.record.versions import keep_version
from runsheets.record.views import Views
from runsheets.runbook.model import Runbook

LAG_AFTER_EXECUTIONS = 1000
LAG_SECONDS = 0.5


def seal(record: RunRecord, journal: Journal, views: Views, closing: Entry) -> None:
    """Write the closing entry, which holds the hashes of the views as they will be for good."""
    record.apply(closing)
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
    """Every call is made with `lock` held. `trouble` hears of a failed write that refuses nothing."""

    def __init__(
        self,
        directory: Path,
        runbook: Runbook,
        opening: dict[str, Any],
        modes: writing.Modes,
        lock: threading.RLock,
        trouble: Callable[[OSError], None],
    ) -> None:
        self._modes, self._lock, self._trouble = modes, lock, trouble
        writing.make_directory(directory / layout.BLOCKS, modes)
        os.close(writing.create(directory / layout.JOURNAL, modes))
        identity = {"format": FORMAT, "runbook": runbook.slug, "title": runbook.title, "id": directory.name}
        entry = _entry("open", identity | opening | keep_version(directory, runbook, modes))
        self._journal = Journal(directory)
        self._journal.append(entry)
        writing.sync_directory(directory)
        writing.sync_directory(directory.parent)
        self.record = RunRecord.begin(directory, entry)
        self._versions = {runbook.version}
        self._views = Views(self.record, modes)
        self._late_save: threading.Timer | None = None

    def write(self, kind: str, /, **fields: Any) -> Entry:
        """Record an action before it happens. On an OSError it must not happen."""
        entry = _entry(kind, fields)
        self._journal.append(entry)
        self.record.apply(entry)
        return entry

    def write_fact(self, kind: str, /, *, sync: bool = True, **fields: Any) -> None:
        """Record what has happened, now or as soon as the disk allows."""
        entry = _entry(kind, fields)
        try:
            self._journal.append_fact(entry, sync=sync)
        except OSError as error:
            self._trouble(error)
        self.record.apply(entry)

    def keep(self, runbook: Runbook) -> None:
        if runbook.version not in self._versions:
            self.write("version", **keep_version(self.record.dir, runbook, self._modes))
            self._versions.add(runbook.version)

    def save_views(self) -> None:
        if len(self.record.executions) <= LAG_AFTER_EXECUTIONS:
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
                self._views = Views(self.record, self._modes)
                self._trouble(error)

    def close(self, status: str, duration: float) -> str | None:
        """The run's final digest; None if it could not be sealed, and is left for the next start."""
        if self._late_save:
            self._late_save.cancel()
        try:
            closing = _entry("closed", {"status": status, "duration": round(duration, 3)})
            seal(self.record, self._journal, self._views, closing)
        except OSError as error:
            self._trouble(error)
            return None
        finally:
            self._views.close()
        return self._journal.digest


def _entry(kind: str, fields: dict[str, Any]) -> Entry:
    return {"at": clock.stamp(), "type": kind, **fields}
