"""Read files, and remember enough to tell cheaply whether any has changed since."""

import os
import time

from runsheets.textfile import TextError, read_file

# File times are coarse (2 s on FAT), so an edit this soon after another may leave them as they were.
_TICK_NS = 2_000_000_000

_Signature = tuple[int, int, int, int] | None


class Stamps:
    """The state of every file, missing file and directory listing that one load looked at."""

    def __init__(self) -> None:
        self._signatures: dict[str, _Signature] = {}
        self._fresh: dict[str, int] = {}  # A hash of each file whose times cannot be trusted yet.
        self._listings: dict[str, list[str] | None] = {}

    def renewed(self) -> "Stamps":
        """For reading the same files again, without hiding from these stamps that they have changed."""
        return Stamps()

    def may_read(self, path: str) -> bool:
        return True

    def read(self, path: str) -> bytes:
        now = time.time_ns()
        try:
            data, status = read_file(path)
        except TextError:
            self._signatures[path] = _stat_signature(path)
            raise
        self._signatures[path] = _signature(status)
        if now - status.st_ctime_ns < _TICK_NS:
            self._fresh[path] = hash(data)
        return data

    def exists(self, path: str) -> bool:
        """Whether there is anything by that name, even a broken link."""
        if os.path.lexists(path):
            return True
        self._signatures[path] = None
        return False

    def markdown_in(self, directory: str) -> list[str]:
        """The names of a directory's `.md` files; none if there is no such directory."""
        self._listings[directory] = None
        names = self._listings[directory] = _markdown_in(directory)
        return names

    def changed(self) -> bool:
        return any(self._file_changed(path) for path in self._signatures) or any(
            self._listing_changed(directory) for directory in self._listings
        )

    def _file_changed(self, path: str) -> bool:
        signature = _stat_signature(path)
        if signature != self._signatures[path]:
            return True
        content = self._fresh.get(path)
        if content is None or signature is None:
            return False
        settled = time.time_ns() - signature[0] >= _TICK_NS
        try:
            if hash(read_file(path)[0]) != content:
                return True
        except TextError:
            return True
        if settled:
            self._fresh.pop(path, None)
        return False

    def _listing_changed(self, directory: str) -> bool:
        try:
            return _markdown_in(directory) != self._listings[directory]
        except OSError:
            return self._listings[directory] is not None


def _markdown_in(directory: str) -> list[str]:
    try:
        names = os.listdir(directory)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name for name in names if name.endswith(".md") and not name.startswith("."))


def _stat_signature(path: str) -> _Signature:
    try:
        return _signature(os.stat(path))
    except OSError:
        return None


def _signature(status: os.stat_result) -> _Signature:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino
