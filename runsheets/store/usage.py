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
    """A session and its runs. A run whose session is gone, or that never had one, is a holding too."""

    id: str
    dir: Path | None = None
    session: SessionRecord | None = None
    runs: list[RunLocation] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    open_runs: bool = False

    @property
    def directories(self) -> list[Path]:
        """The session's own comes last: while any run is left, so is what says who made it and why."""
        return [run.dir for run in self.runs] + ([self.dir] if self.dir else [])

    @property
    def started_at(self) -> datetime:
        return (
            self.session.started_at
            if self.session
            else min(layout.began(each)[0] for each in self.directories)
        )

    def is_live(self) -> bool:
        """A held lock counts whatever session.json says, or if it says nothing."""
        return bool(self.dir and lock_is_held(self.dir)) or bool(self.session and self.session.is_live())

    @property
    def status(self) -> str:
        if self.is_live():
            return "running"
        if self.session is None:
            return "unavailable" if self.dir else "no session"
        return "crashed" if self.session.status == "running" else self.session.status


def holdings(root: Path) -> list[SessionFiles]:
    # Runs first: a session is made before its runs, so one that starts meanwhile is never missed.
    runs, found = layout.all_runs(root), {}
    for directory in layout.session_dirs(root):
        session = SessionRecord.find(root, directory.name)
        unreadable = [] if session else [f"{layout.SESSIONS}/{directory.name}"]
        found[directory.name] = SessionFiles(directory.name, directory, session, unreadable=unreadable)
    for place in sorted(runs):
        record = _load(place)
        claimed = record.session if record else None
        owner = claimed if claimed and place.id.startswith(f"{claimed}-") else place.id
        holding = found.setdefault(owner, SessionFiles(owner))
        holding.runs.append(place)
        if record is None:
            holding.unreadable.append(place.name)
        elif record.status == "running":
            holding.open_runs = True
    return sorted(found.values(), key=lambda holding: (holding.started_at, holding.id))


def _load(place: RunLocation) -> RunRecord | None:
    with contextlib.suppress(RecordError):
        return RunRecord.load(place.dir)
    return None


def files_under(directory: Path) -> Iterator[tuple[Path, os.stat_result]]:
    folders = [directory]
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry.path))
                    continue
                with contextlib.suppress(OSError):  # A live session renames files as we look.
                    yield Path(entry.path), entry.stat(follow_symlinks=False)


def size_of(directory: Path) -> int:
    return sum(status.st_size for _, status in files_under(directory))
