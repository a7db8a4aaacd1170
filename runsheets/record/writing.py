"""Making record files: with the right permissions, and never half-written under their real name."""

import contextlib
import json
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runsheets import limits
from runsheets.record import layout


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
    names = layout.numbered(wanted)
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
            os.fsync(fd)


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


def sync_directory(path: Path) -> None:
    # Some network file systems cannot sync a directory, and that is no reason to refuse a run.
    with contextlib.suppress(OSError), closing(os.open(path, os.O_RDONLY)) as fd:
        os.fsync(fd)
