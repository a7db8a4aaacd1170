"""A session's directory: reading and writing `session.json`, and the lock that shows it to be live."""

from __future__ import annotations

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from types import NoneType
from typing import Any

from runsheets import clock, limits
from runsheets.errors import RecordError
from runsheets.record import files, layout
from runsheets.record.files import read_json
from runsheets.record.run import RunRecord
from runsheets.version import VERSION

RESERVE = 256 * limits.KIB

_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# As we and the gem both write it. Only the session's own status has this indent, and no string a line break.
_ENDED = b'\n  "status": "ended",'

_Shape = dict[str, tuple[type, ...]]
_TEXT, _MAYBE_TEXT = (str,), (str, NoneType)
_SESSION: _Shape = {
    **dict.fromkeys(("id", "engineer", "status", "started_at"), _TEXT),
    **dict.fromkeys(("host", "ended_at"), _MAYBE_TEXT),
    "pid": (int, NoneType),
    "notes": (list,),
    "runs": (list,),
}


def _check(value: Any, shape: _Shape) -> None:
    if type(value) is not dict:
        raise ValueError("something that should be an object is not")
    for key, types in shape.items():
        if type(value.get(key)) not in types:
            raise ValueError(f"{key} is missing or of the wrong type")
        if key in ("at", "started_at", "ended_at") and value.get(key) is not None:
            clock.parse(value[key])


def _check_session(session: dict[str, Any]) -> None:
    """By hand, because every start reads the sessions, and msgspec is slow to import."""
    _check(session, _SESSION)
    for note in session["notes"]:
        _check(note, {"at": _TEXT, "text": _TEXT})
    for run in session["runs"]:
        _check(run, {"runbook": _TEXT, "title": _MAYBE_TEXT, "status": _TEXT})


def host_name() -> str:
    return os.uname().nodename


def lock_is_held(session_dir: Path) -> bool:
    try:
        with files.closing(os.open(session_dir / layout.SESSION_LOCK, _READING)) as fd:
            # Shared, so that two who ask do not see each other.
            fcntl.flock(fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class OpenSessions:
    """Finds the sessions that have not ended. One that has never opens again, so it is read only once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._ended: set[str] = set()

    def __iter__(self) -> Iterator[SessionRecord]:
        return _readable(layout.session_dirs(self.root, self._may_be_open))

    def _may_be_open(self, name: str, sessions_fd: int) -> bool:
        """By the start of `session.json`, which is far quicker than to parse it."""
        if name in self._ended:
            return False
        try:
            fd = os.open(f"{name}/{layout.SESSION_JSON}", _READING, dir_fd=sessions_fd)
            try:
                if _ENDED in os.read(fd, 1024):
                    self._ended.add(name)
            finally:
                os.close(fd)
        except OSError:
            return True
        return name not in self._ended


def _readable(directories: Iterable[Path]) -> Iterator[SessionRecord]:
    for directory in directories:
        try:
            session = SessionRecord.load(directory)
        except RecordError:
            continue
        yield session


class SessionRecord:
    def __init__(self, directory: Path, data: dict[str, Any]) -> None:
        self.dir = directory
        self.data = data
        self.id = directory.name
        self.root = directory.parent.parent
        self.engineer: str = data["engineer"]
        self.host: str | None = data.get("host")
        self.started_at = clock.parse(data["started_at"])

    @classmethod
    def load(cls, directory: Path) -> SessionRecord:
        data = read_json(path := directory / layout.SESSION_JSON)
        try:
            _check_session(data)
        except ValueError as error:
            raise RecordError(f"{path} is not a session record: {error}") from error
        return cls(directory, data)

    @classmethod
    def find(cls, root: Path, session_id: str | None) -> SessionRecord | None:
        directory = layout.runbook_dir(root, f"{layout.SESSIONS}/{session_id}")
        with contextlib.suppress(RecordError):
            if directory and layout.is_plain_name(session_id):
                return cls.load(directory)
        return None

    @classmethod
    def each(cls, root: Path) -> Iterator[SessionRecord]:
        """Every session that can be read, the highest id first."""
        return _readable(reversed(layout.session_dirs(root)))

    @property
    def status(self) -> str:
        return str(self.data["status"])

    @property
    def ended_at(self) -> datetime | None:
        return clock.parse_optional(self.data.get("ended_at"))

    @property
    def notes(self) -> list[dict[str, str]]:
        return list(self.data["notes"])

    @property
    def why(self) -> str:
        return self.notes[0]["text"] if self.notes else ""

    @property
    def log_path(self) -> Path:
        return self.dir / layout.SESSION_LOG

    def runs(self, slug: str) -> list[RunRecord]:
        """This session's runs of a runbook, under the present root, whatever path the record gives."""
        found = []
        for directory in layout.subdirectories(layout.runbook_dir(self.root, slug)):
            with contextlib.suppress(RecordError):
                if (
                    directory.name.startswith(self.id)
                    and (run := RunRecord.load(directory)).session == self.id
                ):
                    found.append(run)
        return found

    def all_runs(self) -> list[RunRecord]:
        slugs = dict.fromkeys(run["runbook"] for run in self.data["runs"])
        return [run for slug in slugs for run in self.runs(slug)]

    def save(self, modes: files.Modes) -> None:
        files.replace(self.dir / layout.SESSION_JSON, [files.to_json(self.data)], modes, sync=True)

    def is_live(self) -> bool:
        """The gem, on another host, takes a live session for dead and marks it interrupted."""
        if self.status != "ended" and lock_is_held(self.dir):
            return True
        return self.status == "running" and self._process_lives()

    def _process_lives(self) -> bool:
        import psutil  # Slow to load, and needed only when a session was left running.

        if self.host != host_name() or (self.data.get("pid") or 0) <= 0:
            return False
        try:
            process = psutil.Process(self.data["pid"])
            # One that began after the session did has only inherited the number.
            began_in_time = process.create_time() <= self.started_at.timestamp()
            return began_in_time and process.status() != psutil.STATUS_ZOMBIE
        except psutil.AccessDenied:
            return True
        except (psutil.NoSuchProcess, OverflowError):
            return False


def run_is_live(root: Path, run: RunRecord) -> bool:
    """The gem may have closed its `run.json`, but only the run itself closes its journal."""
    still_open = not run.journal.closing if run.journal else run.status == "running"
    session = SessionRecord.find(root, run.session) if still_open else None
    return bool(session and session.is_live())


class SessionWriter:
    def __init__(self, root: Path, modes: files.Modes, engineer: str, why: str, library: Path | None) -> None:
        self._modes = modes
        started = clock.now()
        directory = files.claim_directory(root / layout.SESSIONS, started.strftime("%Y%m%dT%H%M%S"), modes)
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
            files.removed_on_failure(lock, self.record.log_path, directory),
            contextlib.ExitStack() as held,
        ):
            # The lock comes before session.json, so that nobody sees the session without it.
            lock_fd = held.enter_context(files.closing(files.create(lock, modes)))
            with contextlib.suppress(OSError):  # Where the file system has no locks, the pid has to do.
                fcntl.flock(lock_fd, fcntl.LOCK_EX)
            self.log_fd = held.enter_context(files.closing(files.create(self.record.log_path, modes)))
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
        grows = any(len(changed.data[key]) > len(self.record.data[key]) for key in ("notes", "runs"))
        if grows and not files.fits_in_record(len(files.to_json(changed.data))):
            raise files.too_large(layout.SESSION_JSON, "session")
        changed.save(self._modes)
        self.record = changed

    def release_reserve(self) -> None:
        self._reserve.close()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            (self.record.dir / layout.SESSION_LOCK).unlink()
        self._held.close()
