"""Reading, writing and locking the files of a record.

Reading follows no link, opens no device, and unpacks a compacted file. Writing sets the right permissions,
and never leaves a half-written file under its real name.
"""

import contextlib
import errno
import fcntl
import gzip
import hashlib
import io
import itertools
import json
import os
import shlex
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from runsheets import limits
from runsheets.errors import RecordError, RunError, cause
from runsheets.record.entries import Measure

COMPACTED = ".gz"
CHUNK = limits.MIB


class Tail(NamedTuple):
    data: bytes
    size: int  # Of the whole file.


def _open_regular(path: str | Path) -> tuple[int, int]:
    # O_NONBLOCK, or a FIFO in a file's place would hang the open.
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode):
        os.close(fd)
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    return fd, status.st_size


@contextlib.contextmanager
def open_stored(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open `path`, or `path.gz` if it was compacted. Any failure is an OSError."""
    if path.parent.is_symlink():
        raise OSError(errno.ELOOP, "A symbolic link is not followed", str(path.parent))
    try:
        fd, compacted = _open_regular(path)[0], False
    except FileNotFoundError:
        if not os.path.lexists(f"{path}{COMPACTED}"):
            raise
        fd, compacted = _open_regular(f"{path}{COMPACTED}")[0], True
    with open(fd, "rb") as file:
        if not compacted:
            yield file
            return
        try:
            with gzip.GzipFile(fileobj=file) as unpacked:
                yield unpacked
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise OSError(errno.EIO, "Damaged gzip data", f"{path}{COMPACTED}") from error


def read_chunks(path: Path) -> Iterator[bytes]:
    with open_stored(path) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def read_tail(path: Path, count: int | None = None) -> Tail:
    """The last `count` bytes, or all of them."""
    with open_stored(path) as file:
        size = file.seek(0, os.SEEK_END)
        start = file.seek(0 if count is None else max(size - count, 0))
        return Tail(file.read(size - start), size)


def measure(path: Path) -> Measure:
    """A file's size and hash, as the journal holds them."""
    size, digest = 0, hashlib.sha256()
    for chunk in read_chunks(path):
        size += len(chunk)
        digest.update(chunk)
    return {"size": size, "sha256": digest.hexdigest()}


def read_json(path: str | Path) -> dict[str, Any]:
    try:
        fd, size = _open_regular(path)
        try:
            if size > limits.RECORD_FILE:
                raise RecordError(f"{path} is over the limit of {limits.format_limit(limits.RECORD_FILE)}")
            value = json.loads(os.read(fd, size).decode())
        finally:
            os.close(fd)
    except OSError as error:
        raise RecordError(f"cannot read the record: {cause(error)}") from error
    except (ValueError, RecursionError) as error:
        raise RecordError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(value, dict):
        raise RecordError(f"{path} is not a JSON object")
    return value


def fits_in_record(size: int) -> bool:
    """Whether a JSON file or a journal line of this size can still be finished, and then read."""
    return size <= limits.RECORD_FILE - limits.RECORD_RESERVE


def too_large(name: str, owner: str) -> RunError:
    limit = limits.format_limit(limits.RECORD_FILE)
    return RunError(
        f"that would take {name} over its limit of {limit}, so nothing was done; "
        f"use less text, or go on in a new {owner}"
    )


@dataclass(frozen=True)
class Modes:
    file: int = 0o600
    directory: int = 0o700

    @classmethod
    def under(cls, root: Path) -> "Modes":
        """Private, unless the runs directory was set up for a team: group-writable and setgid."""
        shared = stat.S_IWGRP | stat.S_ISGID
        with contextlib.suppress(OSError):
            if root.stat().st_mode & shared == shared:
                return cls(0o660, 0o2770)
        return cls()


def umask_advice(root: Path, error: OSError) -> str | None:
    """What to do, if the error came of a directory in a team's `root` that the group cannot write to."""
    if isinstance(error, PermissionError) and error.filename and Modes.under(root) != Modes():
        for directory in reversed(Path(error.filename).parents):
            with contextlib.suppress(OSError):
                if root in directory.parents and not directory.stat().st_mode & stat.S_IWGRP:
                    return (
                        f"{directory} is not group-writable, as when the Ruby gem runs with umask 022: "
                        f"have its owner run `chmod -R g+w {shlex.quote(str(directory))}` "
                        "and start the gem with umask 002"
                    )
    return None


def to_json(value: object) -> bytes:
    # A byte that was not UTF-8 arrives as a lone surrogate, which this turns into a JSON escape.
    return json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace")


def make_directory(path: Path, modes: Modes) -> None:
    path.mkdir(modes.directory)
    path.chmod(modes.directory)  # The umask may have taken the group's bits.


def make_directories(path: Path, modes: Modes) -> None:
    if not path.is_dir():
        make_directories(path.parent, modes)
        with contextlib.suppress(FileExistsError):  # Another session may be making it too.
            make_directory(path, modes)


def claim_directory(parent: Path, wanted: str, modes: Modes) -> Path:
    """A new directory named `wanted`, or `wanted-2` and so on. Only one process can win a mkdir."""
    make_directories(parent, modes)
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    while True:
        with contextlib.suppress(FileExistsError):
            make_directory(path := parent / next(names), modes)
            return path


def create(path: Path, modes: Modes) -> int:
    """A descriptor for a file that did not exist."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, modes.file)
    if modes.file & stat.S_IWGRP:
        os.fchmod(fd, modes.file)
    return fd


def write_all(fd: int, data: bytes | bytearray | memoryview) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


class closing(contextlib.AbstractContextManager[int]):
    """Not a generator: one that `ExitStack.pop_all` let go would close the descriptor when collected."""

    def __init__(self, fd: int) -> None:
        self._fd = fd

    def __enter__(self) -> int:
        return self._fd

    def __exit__(self, *error: object) -> None:
        os.close(self._fd)


@contextlib.contextmanager
def removed_on_failure(*paths: Path) -> Iterator[None]:
    """Take away these files and empty directories, in order, if the body fails. Never recursive."""
    try:
        yield
    except BaseException:
        for path in paths:
            with contextlib.suppress(OSError):
                path.rmdir() if path.is_dir() else path.unlink()
        raise


def write_new(path: Path, chunks: Iterable[bytes], modes: Modes, *, sync: bool = False) -> None:
    with closing(create(path, modes)) as fd, removed_on_failure(path):
        size = 0
        for piece in _gathered(chunks):
            _allocate(fd, size, len(piece))
            write_all(fd, piece)
            size += len(piece)
        if sync:
            sync_file(fd)


def _gathered(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in fewer writes."""
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        if (size := size + len(chunk)) >= limits.MIB:
            yield b"".join(pieces)
            pieces, size = [], 0
    yield b"".join(pieces)


def _allocate(fd: int, offset: int, size: int) -> None:
    """ext4 flushes a file that is renamed over another, unless its room is allocated."""
    if size and hasattr(os, "posix_fallocate"):
        with contextlib.suppress(OSError):
            os.posix_fallocate(fd, offset, size)


def stage(path: Path, chunks: Iterable[bytes], modes: Modes, *, sync: bool = False) -> Path:
    """Write the next content of `path` beside it, for the caller to rename."""
    staged = path.with_name(f".{path.name}.tmp")
    try:
        write_new(staged, chunks, modes, sync=sync)
    except FileExistsError:  # Left by a process that was killed here.
        staged.unlink()
        write_new(staged, chunks, modes, sync=sync)
    return staged


def replace(path: Path, chunks: Iterable[bytes], modes: Modes, *, sync: bool = False) -> None:
    stage(path, chunks, modes, sync=sync).replace(path)


def sync_file(fd: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache, where a power cut loses it."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        with contextlib.suppress(OSError):  # SMB and FUSE refuse it, each with an error of its own.
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def free_space(fd: int) -> int:
    """The bytes left on a file's disk. Some file systems do not say, and those count as endless."""
    with contextlib.suppress(OSError):
        if (disk := os.fstatvfs(fd)).f_blocks:
            return disk.f_bavail * disk.f_frsize
    return sys.maxsize


def sync_directory(path: Path) -> None:
    # Some network file systems cannot sync a directory, and that is no reason to refuse a run.
    with contextlib.suppress(OSError), closing(os.open(path, os.O_RDONLY)) as fd:
        sync_file(fd)


@contextlib.contextmanager
def locked(directory: Path, *, wait: bool = False) -> Iterator[None]:
    """Without `wait`, raise BlockingIOError if another process has the directory locked."""
    with closing(os.open(directory, os.O_RDONLY)) as fd:
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise
        except OSError:
            pass  # This file system cannot lock a directory.
        yield
