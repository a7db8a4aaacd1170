"""What a `Store` would do. Nothing happens until `apply`."""

import contextlib
import errno
import fcntl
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
from runsheets.record import files, layout
from runsheets.record.files import CHUNK, COMPACTED, measure, read_chunks
from runsheets.record.layout import REMOVING
from runsheets.store.usage import SessionFiles, files_under


class Item(NamedTuple):
    path: Path
    size: int
    holding: SessionFiles | None = None


@dataclass(frozen=True)
class CleanupPlan:
    root: Path
    act: Callable[[Path, Path], int]  # Given the root and an item's path, it gives the bytes freed.
    items: list[Item] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)  # Sessions that are left alone, and why.

    def apply(self) -> int:
        """Do exactly what `items` says, and give the bytes freed."""
        freed = 0
        with _alone_in(self.root):
            for path, _, holding in self.items:
                so_far = f"{humanize.size(freed)} had been freed by then"
                if holding and holding.is_live():
                    raise RecordError(f"session {holding.id} is live; {so_far}")
                # The preview may have waited a long time for its answer.
                if layout.runbook_dir(self.root, str(path.relative_to(self.root))) is None:
                    raise RecordError(f"{path} is now behind a symbolic link; {so_far}")
                try:
                    freed += self.act(self.root, path) if os.path.lexists(path) else 0
                except OSError as error:
                    raise RecordError(f"stopped at {path} ({cause(error)}); {so_far}") from error
        return freed


@contextlib.contextmanager
def _alone_in(root: Path) -> Iterator[None]:
    """Two compactions of one file would share a temporary name."""
    with files.closing(os.open(root, os.O_RDONLY)) as fd:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise RecordError(f"another `runsheets store` is at work in {root}") from error
        except OSError:
            pass  # This file system cannot lock a directory.
        yield


LARGE = 64 * limits.KIB

_GZIP = 16 + zlib.MAX_WBITS


def large_files(holding: SessionFiles) -> Iterator[Item]:
    """Not a file with another name too: its bytes would stay, and the .gz would be on top of them."""
    for directory in holding.directories:
        for path, status in sorted(files_under(directory)):
            is_output = path.parent == directory / layout.BLOCKS and path.suffix == ".out"
            is_log = directory == holding.dir and path == directory / layout.SESSION_LOG
            is_sole = stat.S_ISREG(status.st_mode) and status.st_nlink == 1
            if (is_output or is_log) and is_sole and status.st_size >= LARGE:
                yield Item(path, status.st_size, holding)


def compact(root: Path, path: Path) -> int:
    before, target = path.lstat(), Path(f"{path}{COMPACTED}")
    left_by_a_kill = target.lstat().st_size if os.path.lexists(target) else 0
    staged = files.stage(target, _packed(path), files.Modes.under(root), sync=True)
    with files.removed_on_failure(staged):
        if (size := staged.stat().st_size) >= before.st_size:
            staged.unlink()
            return 0
        if _unpacked_hash(staged) != measure(path)["sha256"]:
            raise OSError(errno.EIO, "It changed while it was being compacted")
        with contextlib.suppress(PermissionError):
            os.chown(staged, before.st_uid, before.st_gid)  # Or root's cron job would lock its owner out.
        staged.chmod(before.st_mode & 0o666)
        os.utime(staged, ns=(before.st_atime_ns, before.st_mtime_ns))
        staged.replace(target)
    files.sync_directory(path.parent)
    path.unlink()
    return before.st_size + left_by_a_kill - size


def _packed(path: Path) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=_GZIP)
    yield from map(packer.compress, read_chunks(path))
    yield packer.flush()


def _unpacked_hash(path: Path) -> str:
    digest = hashlib.sha256()
    with gzip.open(path) as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def leftovers(root: Path) -> list[Path]:
    """What an earlier removal had taken out of sight when it was killed."""
    return layout.subdirectories(layout.runbook_dir(root, REMOVING))


def remove(root: Path, directory: Path) -> int:
    freed = sum(status.st_size for _, status in files_under(directory) if status.st_nlink == 1)
    if (aside := layout.runbook_dir(root, REMOVING)) is None:
        raise OSError(errno.ELOOP, "A symbolic link is not followed", str(root / REMOVING))
    try:
        files.make_directories(aside, files.Modes.under(root))
        directory = directory.rename(aside / secrets.token_hex(8))
    except OSError as error:
        # A full disk is when this is needed most, so it must work with no room for that directory.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EXDEV):
            raise
    shutil.rmtree(directory)
    with contextlib.suppress(OSError):
        aside.rmdir()
    return freed
