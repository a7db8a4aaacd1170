"""Copies of files, taken before an execution, and the names that they have in `backups/`."""

import hashlib
import hmac
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from runsheets import limits
from runsheets.errors import RunError, cause
from runsheets.record import files, layout
from runsheets.record.entries import FileState
from runsheets.record.files import CHUNK
from runsheets.variable_names import REFERENCE

# Endings of the names that belong to files which no step declares.
SAVED = ".saved"
DROPPED = ".secret"  # An empty file in place of a copy that turned out to hold a secret.

_KEY = "key"


class Key(NamedTuple):
    """Gives a file's state an id. A plain hash would let a reader of the journal guess at a secret in it."""

    value: bytes

    @classmethod
    def read(cls, run_dir: Path) -> "Key":
        return cls(files.read_tail(run_dir / layout.BACKUPS / _KEY, 64).data)

    def store(self, run_dir: Path, modes: files.Modes) -> None:
        store(run_dir, _KEY, [self.value], modes)

    def of_contents(self, sha256: str) -> str:
        return self._id(sha256)

    def of_status(self, status: os.stat_result) -> str:
        """For a file that is not read."""
        return self._id(f"{status.st_ino} {status.st_size} {status.st_mtime_ns}")

    def _id(self, text: str) -> str:
        return hmac.digest(self.value, text.encode(errors="replace"), "sha256").hex()[:32]


def backup_paths(written: Sequence[str], cwd: Path, value_of: Callable[[str], str | None]) -> list[Path]:
    def expand(found: re.Match[str]) -> str:
        if not (value := value_of(found[1] or found[2])):
            raise RunError(f"cannot back up {found.string}: {found[0]} has no value")
        return value

    # Links are resolved, because the file behind one is what a block's write would change.
    paths = (os.path.realpath(cwd / REFERENCE.sub(expand, os.path.expanduser(path))) for path in written)
    try:
        return [Path(path) for path in dict.fromkeys(paths)]
    except UnicodeEncodeError:
        raise RunError(
            f"cannot back up {', '.join(map(ascii, written))}: not a file name on this system"
        ) from None


def _read(path: Path) -> Iterator[bytes]:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


def describe(path: Path) -> FileState:
    """A file as it is now. `sha256` is null when it is absent, or is not a regular file that we can read."""
    state: FileState = {"path": str(path), "exists": os.path.lexists(path), "mode": None, "sha256": None}
    try:
        if stat.S_ISREG(mode := path.lstat().st_mode):
            digest = hashlib.sha256()
            for chunk in _read(path):
                digest.update(chunk)
            state |= {"mode": stat.S_IMODE(mode), "sha256": digest.hexdigest()}
    except OSError:
        pass
    return state


def save(path: Path, run_dir: Path, modes: files.Modes) -> FileState:
    """Copy a file to `backups/SHA256`, and describe it as `describe` would."""
    try:
        try:
            status = path.stat()
        except FileNotFoundError:
            return describe(path)
        if not stat.S_ISREG(status.st_mode):
            raise RunError(f"cannot back up {path}: it is not a regular file, so the block did not run")
        _refuse_large(path, status.st_size)
        digest = hashlib.sha256()
        staged = _stage(run_dir, _limited(path, digest.update), modes)
        _put(staged, sha256 := digest.hexdigest())
    except OSError as error:
        raise RunError(f"cannot back up {path} ({cause(error)}), so the block did not run") from error
    return {"path": str(path), "exists": True, "mode": stat.S_IMODE(status.st_mode), "sha256": sha256}


def _refuse_large(path: Path, size: int) -> None:
    if size > limits.BACKUP_FILE:
        limit = limits.format_limit(limits.BACKUP_FILE)
        raise RunError(f"cannot back up {path}: it is over the limit of {limit}, so the block did not run")


def _limited(path: Path, seen: Callable[[bytes], None]) -> Iterator[bytes]:
    size = 0
    for chunk in _read(path):
        _refuse_large(path, size := size + len(chunk))  # It may be growing.
        seen(chunk)
        yield chunk


def keep(path: Path, directory: Path, modes: files.Modes) -> Path:
    """Copy a file that undo is about to replace. The copy's name is logged, so it is not a hash."""
    if path.stat().st_size > limits.BACKUP_FILE:
        limit = limits.format_limit(limits.BACKUP_FILE)
        raise RunError(f"no copy of what it replaces can be kept: that is over the limit of {limit}")
    return store(directory, os.urandom(8).hex(), _read(path), modes)


def store(directory: Path, name: str, chunks: Iterable[bytes], modes: files.Modes) -> Path:
    """Write a file to `backups/` in a run's or a session's directory."""
    return _put(_stage(directory, chunks, modes), name)


def _stage(directory: Path, chunks: Iterable[bytes], modes: files.Modes) -> Path:
    if not (directory := directory / layout.BACKUPS).is_dir():
        files.make_directory(directory, modes)
    # A copy is not redacted, so it is its owner's alone even where a team shares the records.
    return files.stage(directory / "copy", chunks, files.Modes(), sync=True)


def _put(staged: Path, name: str) -> Path:
    path = staged.replace(staged.with_name(name))
    files.sync_directory(path.parent)
    return path
