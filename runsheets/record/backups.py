"""Copies of the files that a step says it changes, taken before each of its executions."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from runsheets import limits
from runsheets.errors import RunError, cause
from runsheets.record import files, layout
from runsheets.record.entries import FileState
from runsheets.record.files import CHUNK

_VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)


def backup_paths(written: Sequence[str], cwd: Path, value_of: Callable[[str], str | None]) -> list[Path]:
    def expand(found: re.Match[str]) -> str:
        if not (value := value_of(found[1] or found[2])):
            raise RunError(f"cannot back up {found.string}: {found[0]} has no value")
        return value

    # Links are resolved, because the file behind one is what a block's write would change.
    paths = (os.path.realpath(cwd / _VARIABLE.sub(expand, os.path.expanduser(path))) for path in written)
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
        sha256 = _copy(path, run_dir / layout.BACKUPS, modes)
    except OSError as error:
        raise RunError(f"cannot back up {path} ({cause(error)}), so the block did not run") from error
    return {"path": str(path), "exists": True, "mode": stat.S_IMODE(status.st_mode), "sha256": sha256}


def _refuse_large(path: Path, size: int) -> None:
    if size > limits.BACKUP_FILE:
        limit = limits.format_limit(limits.BACKUP_FILE)
        raise RunError(f"cannot back up {path}: it is over the limit of {limit}, so the block did not run")


def _copy(path: Path, directory: Path, modes: files.Modes) -> str:
    digest = hashlib.sha256()

    def chunks() -> Iterator[bytes]:
        size = 0
        for chunk in _read(path):
            _refuse_large(path, size := size + len(chunk))  # It may be growing.
            digest.update(chunk)
            yield chunk

    if not directory.is_dir():
        files.make_directory(directory, modes)
    # A copy is not redacted, so it is its owner's alone even where a team shares the records.
    staged = files.stage(directory / "copy", chunks(), files.Modes(), sync=True)
    staged.replace(directory / digest.hexdigest())
    files.sync_directory(directory)
    return digest.hexdigest()
