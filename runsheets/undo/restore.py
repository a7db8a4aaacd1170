"""Deciding what undo does with one file, and restoring or removing that file."""

import contextlib
import errno
import hashlib
import os
import stat
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from runsheets import humanize, limits
from runsheets.history.diff import line_changes
from runsheets.record import files, layout
from runsheets.record.backups import describe
from runsheets.undo.file_history import FileHistory, FileState

Action = Literal["restored", "removed", "unchanged", "left alone"]

NO_COPY = "no copy was kept"

_MAX_DIFF_SIZE = 256 * limits.KIB


@dataclass(frozen=True)
class FileUndo:
    path: Path
    action: Action
    reason: str
    incomplete: bool = False  # The file may need restoring, but is not restored.
    forceable: bool = False  # The file has a conflict, which `force` overrides.
    now: FileState | None = None
    original: FileState | None = None
    copy: Path | None = None

    @property
    def acts(self) -> bool:
        return self.action in ("restored", "removed")

    def refused(self, reason: str) -> "FileUndo":
        return replace(self, action="left alone", reason=reason, incomplete=True, forceable=False)

    def changes(self) -> list[str]:
        """Return the lines that undo would remove and add. They are not redacted."""
        if not (self.acts and self.now):
            return []
        sides = [self.path if self.now.sha256 else None, self.copy]
        tails = [files.read_tail(path, _MAX_DIFF_SIZE) if path else (b"", 0) for path in sides]
        if any(size > _MAX_DIFF_SIZE or b"\0" in data for data, size in tails):
            return ["… too large to compare, or not text"]
        return line_changes(*(data.decode(errors="replace").splitlines() for data, _ in tails))


def decide(path: Path, history: FileHistory, run_dir: Path, root: Path, force: bool) -> FileUndo:
    if not history.written:
        return FileUndo(path, "unchanged", "the run never wrote it")
    if reason := _path_problem(path, root) or _path_problem(path, run_dir):
        return FileUndo(path, "left alone", reason, incomplete=True)
    now, original = FileState.of(describe(path)), history.original
    if now == original:
        return FileUndo(path, "unchanged", "it is already as it was")
    file = FileUndo(path, "removed", "the run had made it", now=now, original=original)
    if original.exists:
        copy = run_dir / layout.BACKUPS / str(original.sha256)
        if problem := _copy_problem(copy, original):
            return FileUndo(path, "unchanged", f"{NO_COPY} ({problem})", incomplete=True)
        file = replace(file, action="restored", reason=_difference(path, copy, now, original), copy=copy)
    if now.exists and now.sha256 is None and not path.is_symlink():
        return file.refused("it is not a regular file that can be read")
    if conflict := history.conflict(now):
        file = (
            replace(file, reason=f"{file.reason}; forced, though {conflict}")
            if force
            else file.refused(conflict)
        )
        return replace(file, forceable=True)
    return file


def _path_problem(path: Path, records: Path) -> str | None:
    """The journal holds resolved paths, so a path that now resolves elsewhere names a different file."""
    try:
        os.path.realpath(path)
    except ValueError:
        return "the record gives a path that no file can have"
    if not path.is_absolute() or path.name in ("", "..") or _is_behind_symlink(path):
        return "its path no longer leads where it did"
    return "it is among the records" if path.is_relative_to(os.path.realpath(records)) else None


def _is_behind_symlink(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)


def _copy_problem(copy: Path, original: FileState) -> str | None:
    if not layout.is_plain_name(original.sha256) or original.mode not in range(0o10000):
        return "the record names none"
    try:
        return None if files.measure(copy)["sha256"] == original.sha256 else "the one in the run is damaged"
    except (OSError, ValueError) as error:
        return f"the one in the run cannot be read: {getattr(error, 'strerror', error)}"


def _difference(path: Path, copy: Path, now: FileState, original: FileState) -> str:
    size = humanize.size(files.read_tail(copy, 0).size)
    if now.sha256 is None:
        return f"{'a link' if now.exists else 'absent'} -> {size}"
    content = (
        [f"content {humanize.size(path.lstat().st_size)} -> {size}"] if now.sha256 != original.sha256 else []
    )
    mode = [f"mode {now.mode:04o} -> {original.mode:04o}"] if now.mode != original.mode else []
    return ", ".join(content + mode)


def changed_since_preview(file: FileUndo) -> bool:
    return _is_behind_symlink(file.path) or FileState.of(describe(file.path)) != file.now


def apply(file: FileUndo) -> None:
    if file.copy and file.original:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        fd, staged = tempfile.mkstemp(prefix=".runsheets-undo-", dir=file.path.parent)
        with files.removed_on_failure(Path(staged)):
            with files.closing(fd):
                _write_copy(fd, file.copy, file.original)
                _set_owner_and_mode(fd, file.path, file.original.mode or 0)
                files.sync_file(fd)
            os.replace(staged, file.path)
    else:
        file.path.unlink()
    files.sync_directory(file.path.parent)


def _write_copy(fd: int, copy: Path, original: FileState) -> None:
    digest = hashlib.sha256()
    for chunk in files.read_chunks(copy):
        digest.update(chunk)
        files.write_all(fd, chunk)
    if digest.hexdigest() != original.sha256:
        raise OSError(errno.EIO, "The copy is damaged", str(copy))


def _set_owner_and_mode(fd: int, path: Path, mode: int) -> None:
    """Keep the current owner, so that an undo by root does not lock a service out of its files."""
    special = stat.S_ISUID | stat.S_ISGID
    allowed = 0
    with contextlib.suppress(FileNotFoundError, PermissionError):
        if stat.S_ISREG((present := path.lstat()).st_mode):
            os.fchown(fd, -1, present.st_gid)
            os.fchown(fd, present.st_uid, -1)
            allowed = special
    os.fchmod(fd, mode & (~special | allowed))  # Drop setuid and setgid unless the owner was kept.
