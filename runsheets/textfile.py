"""Read a text file in any usual encoding, with any line ends."""

import codecs
import os
import stat
from pathlib import Path
from typing import NamedTuple, cast

from runsheets import limits
from runsheets.errors import Error

# Windows-1252 as Windows and browsers read it. Python's cp1252 refuses the five unassigned bytes.
WINDOWS = "whatwg_1252"
_WINDOWS_TABLE = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_WINDOWS_CODEC = codecs.CodecInfo(
    lambda text, errors="strict": codecs.charmap_encode(text, errors, codecs.charmap_build(_WINDOWS_TABLE)),
    lambda data, errors="strict": codecs.charmap_decode(data, errors, _WINDOWS_TABLE),
)
codecs.register({WINDOWS: _WINDOWS_CODEC}.get)

_EMPTY_FILES = (
    b"",
    codecs.BOM_UTF8,
    codecs.BOM_UTF16_LE,
    codecs.BOM_UTF16_BE,
    codecs.BOM_UTF32_LE,
    codecs.BOM_UTF32_BE,
)


class TextError(Error):
    """A file cannot be read as text. The message follows the file's name: `is a directory`."""


class Decoded(NamedTuple):
    """A file's characters, and what is needed to encode them as the same bytes."""

    exact: str  # With its own line ends, but without a byte order mark.
    encoding: str
    mark: bytes

    @property
    def text(self) -> str:
        """With every line end as LF."""
        return self.exact.replace("\r\n", "\n").replace("\r", "\n") if "\r" in self.exact else self.exact

    def encode(self, exact: str) -> bytes:
        return self.mark + exact.encode(self.encoding)


def decode(data: bytes) -> Decoded:
    """Read UTF-16 and UTF-32 by their byte order mark, then UTF-8, and anything else as Windows-1252."""
    if data in _EMPTY_FILES:  # bs4 logs an empty text as a failure, and takes a lone UTF-16 mark for letters.
        return Decoded("", "utf-8", data)
    from bs4.dammit import UnicodeDammit  # Slow to import, and some commands read no text file.

    # WINDOWS accepts every byte, so bs4 never goes on to read a declared charset or to guess one.
    found = UnicodeDammit(data, user_encodings=["utf-8", WINDOWS])
    text, encoding = cast(str, found.unicode_markup), cast(str, found.original_encoding)
    if (marked := found.detector.sniffed_encoding) and marked not in ("utf-8", encoding):
        raise TextError(f"is not valid {marked[:6].upper()}; save it as UTF-8")
    if "\0" in text:
        raise TextError(
            "holds NUL bytes, so it is binary or UTF-16 with no byte order mark; save it as UTF-8"
        )
    return Decoded(text, encoding, data.removesuffix(found.markup))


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
