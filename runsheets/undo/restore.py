"""Deciding what undo does with one file, and restoring or removing that file."""

import contextlib
import errno
import hashlib
import os
import stat
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from runsheets import humanize, limits
from runsheets.errors import RecordError
from runsheets.history.diff import line_changes
from runsheets.record import files, layout
from runsheets.record.backups import DROPPED, SAVED, Key, describe
from runsheets.undo.file_history import FileHistory, FileState
from runsheets.undo.run_files import RunFiles

Action = Literal["restored", "removed", "unchanged", "left alone"]

_MAX_DIFF_SIZE = 256 * limits.KIB


class Copy(NamedTuple):
    path: Path
    sha256: str


@dataclass(frozen=True)
class FileUndo:
    path: Path
    action: Action
    reason: str
    incomplete: bool = False  # The file may need restoring, but is not restored.
    forceable: bool = False  # The file has a conflict, which `force` overrides.
    keeps_replaced: bool = False  # What is there now is copied first.
    now: FileState | None = None
    history: FileHistory | None = field(default=None, repr=False)
    copy: Copy | None = None

    @property
    def acts(self) -> bool:
        return self.action in ("restored", "removed")

    @property
    def answer(self) -> str:
        """What became of the file, once the undo is over."""
        if self.action == "restored":
            return f"it came back ({self.reason})"
        if self.action == "left alone":
            return self.reason
        return f"{'it was removed' if self.acts else 'nothing changed'}, because {self.reason}"

    def unless_forced(self, conflict: str, force: bool) -> "FileUndo":
        forced = replace(self, reason=f"{self.reason}; forced, though {conflict}", keeps_replaced=True)
        return replace(forced if force else self.refused(conflict), forceable=True)

    def refused(self, reason: str) -> "FileUndo":
        return replace(self, action="left alone", reason=reason, incomplete=True, forceable=False)

    def changes(self) -> list[str]:
        """Return the lines that undo would remove and add. They are not redacted."""
        if not (self.acts and self.now):
            return []
        sides = [self.path if self.now.id else None, self.copy and self.copy.path]
        try:
            tails = [files.read_tail(path, _MAX_DIFF_SIZE) if path else (b"", 0) for path in sides]
        except OSError as error:
            return [f"… cannot be compared: {error.strerror}"]
        if any(size > _MAX_DIFF_SIZE or b"\0" in data for data, size in tails):
            return ["… too large to compare, or not text"]
        return line_changes(*(data.decode(errors="replace").splitlines() for data, _ in tails))


def state_now(path: str | Path, history: FileHistory, key: Key | str) -> FileState:
    """In a form that can be compared with those of its history."""
    if not (history.keyed and isinstance(key, Key)):
        return FileState.of(describe(Path(path)))
    with contextlib.suppress(OSError):
        status = os.lstat(path)
        is_regular = stat.S_ISREG(status.st_mode)
        unread = FileState(True, stat.S_IMODE(status.st_mode) if is_regular else None, key.of_status(status))
        known = [history.original, history.final, *(state for state, _ in history.later)]
        if unread in known or (is_regular and status.st_size > limits.BACKUP_FILE):
            return unread
    return FileState.of(describe(Path(path)), key)


def not_kept(path: Path, why: str) -> FileUndo:
    return FileUndo(path, "unchanged", f"its contents were not kept ({why})", incomplete=True)


def not_written(path: Path) -> FileUndo:
    return FileUndo(path, "unchanged", "this run is not known to have written it", incomplete=True)


def decide(path: Path, history: FileHistory, run: RunFiles, root: Path, force: bool) -> FileUndo:
    key, run_dir = run.key, run.dir
    if not history.written:
        return FileUndo(path, "unchanged", "the run never wrote it")
    if reason := _path_problem(path, root) or _path_problem(path, run_dir):
        return FileUndo(path, "left alone", reason, incomplete=True)
    now, original = state_now(path, history, key), history.original
    block = history.keyed and run.saved_late.get(str(path))
    when = f" before block {block}, though an earlier block may have changed it" if block else ""
    if now == original:
        return FileUndo(path, "unchanged", f"it is already as it was{when}")
    if history.not_kept:
        return not_kept(path, history.not_kept)
    if history.keyed and isinstance(key, str):
        reason = f"{key}, so nobody can tell whether it has changed since"
        return (
            not_kept(path, key) if original.exists else FileUndo(path, "left alone", reason, incomplete=True)
        )
    file = FileUndo(path, "removed", "the run had made it", now=now, history=history)
    if original.exists:
        try:
            copy = _checked_copy(run_dir, history, key if history.keyed and isinstance(key, Key) else None)
        except RecordError as error:
            return not_kept(path, str(error))
        reason = _difference(path, copy.path, now, original) + (when and f"; as it was{when}")
        file = replace(file, action="restored", reason=reason, copy=copy)
    if now.exists and (now.id is None or now.mode is None) and not path.is_symlink():
        return file.refused("it is not a regular file that can be read")
    conflict = history.conflict(now)
    return file.unless_forced(conflict, force) if conflict else file


def keeping_contents(file: FileUndo, run_dir: Path, force: bool) -> FileUndo:
    """Any undeclared file may be the only copy of something: nobody knows all that a block's programs did."""
    if file.forceable or not (file.acts and file.history and file.history.keyed and file.now and file.now.id):
        return file  # A change that is forced has its copy already.
    is_secret = os.path.lexists(run_dir / layout.BACKUPS / f"{file.now.id}{DROPPED}")
    if not (why := "it holds a secret" if is_secret else file.history.last.get("not_kept")):
        return replace(file, keeps_replaced=True)
    if force and not file.keeps_replaced:
        return replace(file, reason=f"{file.reason}; forced, and no copy is kept, as {why}", forceable=True)
    return file.unless_forced(f"it may be the only copy of what it holds, and {why}", force)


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


def _checked_copy(run_dir: Path, history: FileHistory, key: Key | None) -> Copy:
    if not layout.is_plain_name(history.copy_name) or history.original.mode not in range(0o10000):
        raise RecordError("the record names no copy")
    path = run_dir / layout.BACKUPS / str(history.copy_name)
    try:
        sha256 = files.measure(path)["sha256"]
    except (OSError, ValueError) as error:
        if os.path.lexists(str(path).removesuffix(SAVED) + DROPPED):
            raise RecordError("it holds a secret, which became known after it was saved") from None
        raise RecordError(
            f"the copy in the run cannot be read: {getattr(error, 'strerror', error)}"
        ) from None
    if (key.of_contents(sha256) if key else sha256) != history.original.id:
        raise RecordError("the copy in the run is damaged")
    return Copy(path, sha256)


def _difference(path: Path, copy: Path, now: FileState, original: FileState) -> str:
    size = humanize.size(files.read_tail(copy, 0).size)
    if now.id is None or now.mode is None:
        return f"{'a link' if now.exists else 'absent'} -> {size}"
    content = [f"content {humanize.size(path.lstat().st_size)} -> {size}"] if now.id != original.id else []
    mode = [f"mode {now.mode:04o} -> {original.mode:04o}"] if now.mode != original.mode else []
    return ", ".join(content + mode)


def changed_since_preview(file: FileUndo, key: Key | str) -> bool:
    return (
        _is_behind_symlink(file.path)
        or not file.history
        or state_now(file.path, file.history, key) != file.now
    )


def apply(file: FileUndo) -> None:
    if file.copy and file.history:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        fd, staged = tempfile.mkstemp(prefix=".runsheets-undo-", dir=file.path.parent)
        with files.removed_on_failure(Path(staged)):
            with files.closing(fd):
                _write_copy(fd, file.copy)
                _set_owner_and_mode(fd, file.path, file.history)
                files.sync_file(fd)
            os.replace(staged, file.path)
    else:
        file.path.unlink()
    files.sync_directory(file.path.parent)


def _write_copy(fd: int, copy: Copy) -> None:
    digest = hashlib.sha256()
    for chunk in files.read_chunks(copy.path):
        digest.update(chunk)
        files.write_all(fd, chunk)
    if digest.hexdigest() != copy.sha256:
        raise OSError(errno.EIO, "The copy is damaged", str(copy.path))


def _set_owner_and_mode(fd: int, path: Path, history: FileHistory) -> None:
    """The recorded owner, or else the present one, so that an undo by root locks no service out."""
    special = stat.S_ISUID | stat.S_ISGID
    allowed, present = 0, None
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISREG((status := path.lstat()).st_mode):
            present = [status.st_uid, status.st_gid]
    if owner := history.first.get("owner") or present:
        with contextlib.suppress(PermissionError, OverflowError):
            os.fchown(fd, -1, owner[-1])
            os.fchown(fd, owner[0], -1)
            allowed = special if owner == present else 0
    # Drop setuid and setgid unless the owner was kept.
    os.fchmod(fd, (history.original.mode or 0) & (~special | allowed))
