"""Writing one session's directory, and holding the lock that proves it live."""

import contextlib
import fcntl
import os
import tempfile
from pathlib import Path
from typing import Any

from runsheets import limits
from runsheets.record import clock, layout, writing
from runsheets.record.session_record import SessionRecord, host_name
from runsheets.version import VERSION

RESERVE = 256 * limits.KIB


class SessionWriter:
    def __init__(
        self, root: Path, modes: writing.Modes, engineer: str, why: str, library: Path | None
    ) -> None:
        self._modes = modes
        started = clock.now()
        directory = writing.claim_directory(root / layout.SESSIONS, started.strftime("%Y%m%dT%H%M%S"), modes)
        data = {
            "id": directory.name,
            "engineer": engineer,
            "host": host_name(),
            "pid": os.getpid(),
            "runsheets": VERSION,
            "status": "running",
            "started_at": clock.stamp(started),
            "ended_at": None,
            "library": str(library) if library else None,
            "log": str(directory / layout.SESSION_LOG),
            "notes": [{"at": clock.stamp(started), "text": why}],
            "runs": [],
        }
        self.record = SessionRecord(directory, data)
        lock = directory / layout.SESSION_LOCK
        with (
            writing.removed_on_failure(lock, self.record.log_path, directory),
            contextlib.ExitStack() as held,
        ):
            # The lock comes before session.json, so that nobody sees the session without it.
            lock_fd = held.enter_context(writing.closing(writing.create(lock, modes)))
            with contextlib.suppress(OSError):  # Where the file system has no locks, the pid has to do.
                fcntl.flock(lock_fd, fcntl.LOCK_EX)
            self.log_fd = held.enter_context(writing.closing(writing.create(self.record.log_path, modes)))
            self.record.save(modes)
            self._held = held.pop_all()
        self._reserve = contextlib.ExitStack()
        with contextlib.suppress(OSError):
            # Room set aside in a file with no name, so that the records can be closed on a full disk.
            file = self._reserve.enter_context(tempfile.TemporaryFile(buffering=0, dir=directory))  # noqa: SIM115
            file.write(bytes(RESERVE))

    def update(self, **changes: Any) -> None:
        """On an OSError nothing has changed, on disk or here."""
        changed = SessionRecord(self.record.dir, self.record.data | changes)
        changed.save(self._modes)
        self.record = changed

    def release_reserve(self) -> None:
        self._reserve.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            (self.record.dir / layout.SESSION_LOCK).unlink()
        self._held.close()
