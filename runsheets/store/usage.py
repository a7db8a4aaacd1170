"""Which directories belong to which session. Paths come from the disk, never from a record."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from runsheets.errors import RecordError
from runsheets.record import layout
from runsheets.record.layout import RunLocation
from runsheets.record.run import RunRecord
from runsheets.record.session import SessionRecord, lock_is_held


@dataclass
class SessionFiles:
    """A session and its runs. A run with no stored session counts as a session of its own."""

    id: str
    dir: Path | None = None
    record: SessionRecord | None = None
    runs: list[RunLocation] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    open_runs: bool = False

    @property
    def directories(self) -> list[Path]:
        """The session's directory is last, so that a partial removal leaves no run without its session."""
        return [run.dir for run in self.runs] + ([self.dir] if self.dir else [])

    @property
    def started_at(self) -> datetime:
        return (
            self.record.started_at if self.record else min(layout.began(each)[0] for each in self.directories)
        )

    def is_live(self) -> bool:
        """A session whose lock is held is live, even if session.json is missing or says otherwise."""
        return bool(self.dir and lock_is_held(self.dir)) or bool(self.record and self.record.is_live())

    @property
    def status(self) -> str:
        if self.is_live():
            return "running"
        if self.record is None:
            return "unavailable" if self.dir else "no session"
        return "crashed" if self.record.status == "running" else self.record.status


def find_sessions(root: Path) -> list[SessionFiles]:
    # List runs first: a session is created before its runs, so every listed run's session is found.
    runs, found = layout.all_runs(root), {}
    for directory in layout.session_dirs(root):
        record = SessionRecord.find(root, directory.name)
        unreadable = [] if record else [f"{layout.SESSIONS}/{directory.name}"]
        found[directory.name] = SessionFiles(directory.name, directory, record, unreadable=unreadable)
    for location in sorted(runs):
        try:
            run = RunRecord.load(location.dir)
        except RecordError:
            run = None
        claimed = run.session if run else None
        owner = claimed if claimed and location.id.startswith(f"{claimed}-") else location.id
        session = found.setdefault(owner, SessionFiles(owner))
        session.runs.append(location)
        if run is None:
            session.unreadable.append(location.name)
        elif run.status == "running":
            session.open_runs = True
    return sorted(found.values(), key=lambda session: (session.started_at, session.id))


def files_under(directory: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Paths are text, as making a `Path` takes longer than asking a file's size."""
    folders = [str(directory)]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                    continue
                try:
                    yield entry.path, entry.stat(follow_symlinks=False)
                except OSError:  # A live session renames files during the scan.
                    continue


def size_of(directory: Path) -> int:
    return sum(status.st_size for _, status in files_under(directory))
