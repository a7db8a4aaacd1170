"""Text files as people save them: any usual encoding, any line end."""

import codecs
import os
import stat
from pathlib import Path
from typing import NamedTuple

from runsheets import limits
from runsheets.errors import Error

WINDOWS = "Windows-1252"

# UTF-32 comes first, as its little-endian mark begins like that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Python's codec refuses the five bytes that Windows leaves unassigned; with this table all 256 round-trip.
_WINDOWS_TABLE = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


class TextError(Error):
    """A file cannot be read as text. The message follows the file's name: `is a directory`."""


class Decoded(NamedTuple):
    """A file's characters, with all that is needed to give its bytes back."""

    exact: str  # With its own line ends, but without a byte order mark.
    encoding: str
    mark: bytes

    @property
    def text(self) -> str:
        """With every line end as LF."""
        return self.exact.replace("\r\n", "\n").replace("\r", "\n") if "\r" in self.exact else self.exact

    def encode(self, exact: str) -> bytes:
        if self.encoding == WINDOWS:
            return self.mark + bytes(map(_WINDOWS_TABLE.index, exact))
        return self.mark + exact.encode(self.encoding)


def decode(data: bytes) -> Decoded:
    """Read UTF-16 and UTF-32 by their mark, then UTF-8, and anything else as Windows-1252."""
    decoded = _decode_wide(data) or _decode_narrow(data)
    if "\0" in decoded.exact:
        raise TextError(
            "holds NUL bytes, so it is binary or UTF-16 with no byte order mark; save it as UTF-8"
        )
    return decoded


def _decode_wide(data: bytes) -> Decoded | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            try:
                return Decoded(data[len(mark) :].decode(encoding), encoding, mark)
            except UnicodeDecodeError:
                raise TextError(f"is not valid {encoding[:6].upper()}; save it as UTF-8") from None
    return None


def _decode_narrow(data: bytes) -> Decoded:
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    data = data[len(mark) :]
    try:
        return Decoded(data.decode(), "utf-8", mark)
    except UnicodeDecodeError:
        return Decoded(data.decode("latin-1").translate(_WINDOWS_TABLE), WINDOWS, mark)


def read_file(path: str | Path, limit: int = limits.MARKDOWN_FILE) -> tuple[bytes, os.stat_result]:
    """A regular file's bytes, and its status from just before they were read."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # A FIFO would wait for a writer.
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise TextError("is a directory" if stat.S_ISDIR(status.st_mode) else "is not a regular file")
            data = b""
            while (size := max(status.st_size, len(data))) <= limit:
                if not (more := os.read(descriptor, size + 1)):
                    return data, status
                data += more
            raise TextError(f"is over the limit of {limits.format_limit(limit)}")
        finally:
            os.close(descriptor)
    except OSError as error:
        raise TextError(f"cannot be read: {error.strerror}") from None


def read_text(path: str | Path, limit: int = limits.MARKDOWN_FILE) -> str:
    """A file's text with LF line ends, or a TextError."""
    return decode(read_file(path, limit)[0]).text
