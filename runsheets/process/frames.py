"""Separate the far side's messages from the bytes around them."""

from collections.abc import Iterator

_START = b"\x1e"
_LONGEST = 4096


class Frames:
    """A frame is a record separator, a random token, a space and a line. It may come anywhere in a stream."""

    def __init__(self, token: str) -> None:
        self._opening = _START + token.encode() + b" "
        self._held = b""

    def feed(self, data: bytes) -> Iterator[bytes | str]:
        """Yield plain bytes, and the text of each frame, in order."""
        data, self._held = self._held + data, b""
        while (start := data.find(self._opening)) >= 0 and (end := data.find(b"\n", start)) >= 0:
            if start:
                yield data[:start]
            yield data[start + len(self._opening) : end].decode(errors="replace")
            data = data[end + 1 :]
        if start < 0:
            start = data.rfind(_START, -len(self._opening))
        if start >= 0 and len(data) - start < _LONGEST:
            tail = data[start:]
            if self._opening.startswith(tail[: len(self._opening)]):
                data, self._held = data[:start], tail
        if data:
            yield data
