"""The one way to open a stored file: no links, no devices, and compacted files as if they were not."""

import contextlib
import errno
import gzip
import hashlib
import io
import json
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from runsheets import limits
from runsheets.errors import RecordError, cause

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


def measure(path: Path) -> dict[str, Any]:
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
                raise RecordError(f"{path} is over the limit of {limits.spell(limits.RECORD_FILE)}")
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
