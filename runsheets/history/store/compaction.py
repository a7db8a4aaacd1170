"""Gzipping a stored file, which goes only once its replacement has been read back."""

import contextlib
import errno
import gzip
import hashlib
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from runsheets import limits
from runsheets.history.store.holdings import Holding, files_under
from runsheets.history.store.plan import Item
from runsheets.record import layout, writing
from runsheets.record.reading import CHUNK, COMPACTED, measure, read_chunks

LARGE = 64 * limits.KIB

_GZIP = 16 + zlib.MAX_WBITS


def large_files(holding: Holding) -> Iterator[Item]:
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
    staged = writing.stage(target, _packed(path), writing.Modes.under(root), sync=True)
    with writing.removed_on_failure(staged):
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
    writing.sync_directory(path.parent)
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
