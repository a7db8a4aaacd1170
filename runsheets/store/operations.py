"""Compacting and removing stored files, and the plan that previews either."""

import contextlib
import errno
import gzip
import hashlib
import os
import secrets
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runsheets import humanize, limits
from runsheets.errors import RecordError, cause
from runsheets.record import backups, files, layout
from runsheets.store.usage import SessionFiles, files_under

LARGE = 64 * limits.KIB

_GZIP = 16 + zlib.MAX_WBITS


class Item(NamedTuple):
    path: Path
    size: int
    session: SessionFiles | None = None


@dataclass(frozen=True)
class CleanupPlan:
    root: Path
    act: Callable[[Path, Path], int]  # Takes the root and an item's path; returns the bytes freed.
    items: list[Item] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # Sessions that are left alone, and why.
    warnings: list[str] = field(default_factory=list)

    def apply(self, progress: Callable[[Item], object] | None = None) -> int:
        """Act on exactly the paths in `items`, and return the bytes freed. `progress` gets each when done."""
        freed = 0
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(files.locked(self.root))  # Two compactions would share a temporary name.
            except BlockingIOError as error:
                raise RecordError(f"another `runsheets store` is at work in {self.root}") from error
            stack.callback(_remove_if_empty, self.root / layout.REMOVING)
            for item in self.items:
                path, _, session = item
                so_far = f"{humanize.size(freed)} had been freed by then"
                if session and session.is_live():
                    raise RecordError(f"session {session.id} is live; {so_far}")
                # Check the path again: it may have changed while the user read the preview.
                if layout.runbook_dir(self.root, str(path.relative_to(self.root))) is None:
                    raise RecordError(f"{path} is now behind a symbolic link; {so_far}")
                try:
                    freed += self.act(self.root, path) if os.path.lexists(path) else 0
                except OSError as error:
                    said = (
                        f"stopped at {path} ({cause(error)})",
                        so_far,
                        files.umask_advice(self.root, error),
                    )
                    raise RecordError("; ".join(filter(None, said))) from error
                if progress:
                    progress(item)
        return freed


def _remove_if_empty(directory: Path) -> None:
    with contextlib.suppress(OSError):
        directory.rmdir()


def large_files(session: SessionFiles) -> Iterator[Item]:
    """The files worth compacting. Hard-linked ones are skipped: that would free nothing."""
    for directory in session.directories:
        for path, status in sorted((Path(name), each) for name, each in files_under(directory)):
            is_output = path.parent == directory / layout.BLOCKS and path.suffix == ".out"
            is_log = directory == session.dir and path == directory / layout.SESSION_LOG
            is_copy = path.parent == directory / layout.BACKUPS and path.suffix == backups.SAVED
            is_wanted = is_output or is_log or (is_copy and os.access(path, os.R_OK))
            has_one_link = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
            if is_wanted and has_one_link and status.st_size >= LARGE:
                yield Item(path, status.st_size, session)


def compact(root: Path, path: Path) -> int:
    before, target = path.lstat(), Path(f"{path}{files.COMPACTED}")
    stale_size = target.lstat().st_size if os.path.lexists(target) else 0
    # Private until it has the file's own mode, as a saved file is never the group's to read.
    staged = files.stage(target, _gzip_chunks(path), files.Modes(), sync=True)
    with files.removed_on_failure(staged):
        if (size := staged.stat().st_size) >= before.st_size:
            staged.unlink()
            return 0
        if _gunzipped_hash(staged) != files.measure(path)["sha256"]:
            raise OSError(errno.EIO, "It changed while it was being compacted")
        with contextlib.suppress(PermissionError):
            os.chown(staged, before.st_uid, before.st_gid)  # Keep the owner's access when root compacts.
        staged.chmod(before.st_mode & 0o666)
        os.utime(staged, ns=(before.st_atime_ns, before.st_mtime_ns))
        staged.replace(target)
    files.sync_directory(path.parent)
    path.unlink()
    return before.st_size + stale_size - size


def _gzip_chunks(path: Path) -> Iterator[bytes]:
    compressor = zlib.compressobj(wbits=_GZIP)
    yield from map(compressor.compress, files.read_chunks(path))
    yield compressor.flush()


def _gunzipped_hash(path: Path) -> str:
    with gzip.open(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def leftovers(root: Path) -> list[Path]:
    """Directories that an interrupted removal had moved aside but not yet deleted."""
    return layout.subdirectories(layout.runbook_dir(root, layout.REMOVING))


def remove(root: Path, directory: Path) -> int:
    freed = sum(status.st_size for _, status in files_under(directory) if status.st_nlink == 1)
    if (aside := layout.runbook_dir(root, layout.REMOVING)) is None:
        raise OSError(errno.ELOOP, "A symbolic link is not followed", str(root / layout.REMOVING))
    try:
        if not aside.is_dir():
            files.make_directories(aside, files.Modes.under(root))
        directory = directory.rename(aside / secrets.token_hex(8))
    except OSError as error:
        # Removal must work on a full disk, so delete in place if the directory cannot be moved aside.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EXDEV):
            raise
    shutil.rmtree(directory)
    return freed
