"""`runbook/DIGEST/`: a copy of each version of the markdown that a run used."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from runsheets import clock
from runsheets.record import files, layout
from runsheets.record.journal import FORMAT, Entry, Journal
from runsheets.record.run import RunRecord
from runsheets.record.views import Views
from runsheets.runbook import Runbook, Step


def outline(step: Step) -> dict[str, Any]:
    """What a later reader needs to recognise a step, wherever it has moved."""
    return {
        "slug": step.slug,
        "title": step.title,
        "position": step.position,
        "blocks": {block.id: block.digest for block in step.blocks},
    }


def keep_version(run_dir: Path, runbook: Runbook, modes: files.Modes) -> dict[str, Any]:
    """Copy the markdown, and give the fields that describe it in the journal."""
    for name, text in runbook.sources.items():
        path = run_dir / layout.VERSIONS / runbook.version / name
        files.make_directories(path.parent, modes)
        files.replace(path, [text], modes)
    return {
        "version": runbook.version,
        "files": {name: hashlib.sha256(text).hexdigest() for name, text in runbook.sources.items()},
        "outline": [outline(step) for step in runbook.documents.values()],
    }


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
    """Every call is made with `lock` held. `on_write_error` hears of a failed write that refuses nothing."""

    def __init__(
        self,
        directory: Path,
        runbook: Runbook,
        opening: dict[str, Any],
        modes: files.Modes,
        lock: threading.RLock,
        on_write_error: Callable[[OSError], None],
    ) -> None:
        self._modes, self._lock, self._on_write_error = modes, lock, on_write_error
        files.make_directory(directory / layout.BLOCKS, modes)
        os.close(files.create(directory / layout.JOURNAL, modes))
        identity = {"format": FORMAT, "runbook": runbook.slug, "title": runbook.title, "id": directory.name}
        entry = _entry("open", identity | opening | keep_version(directory, runbook, modes))
        self._journal = Journal(directory)
        self._journal.append(entry)
        files.sync_directory(directory)
        files.sync_directory(directory.parent)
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
            self._on_write_error(error)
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
                self._on_write_error(error)

    def close(self, status: str, duration: float) -> str | None:
        """The run's final digest; None if it could not be sealed, and is left for the next start."""
        if self._late_save:
            self._late_save.cancel()
        try:
            closing = _entry("closed", {"status": status, "duration": round(duration, 3)})
            seal(self.record, self._journal, self._views, closing)
        except OSError as error:
            self._on_write_error(error)
            return None
        finally:
            self._views.close()
        return self._journal.digest


def _entry(kind: str, fields: dict[str, Any]) -> Entry:
    return {"at": clock.stamp(), "type": kind, **fields}
