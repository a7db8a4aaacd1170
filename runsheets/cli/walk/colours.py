"""A block's output as a terminal may have it: with its colours, and with no other power over the screen."""

import codecs
import re

from runsheets.escapes import strip_escapes, visible

RESET = "\x1b[0m"

_LONGEST_ESCAPE = 4096
# Colours, and the moves of a progress bar, none of which can leave the line.
_HARMLESS = re.compile(r"(\x1b\[[0-9;:]{0,128}m|\x1b\[[012]?K|[\r\x08]+)")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_PLAIN = bytes([*b"\t\n\r", *range(0x20, 0x7F)])


class Tamer:
    """Where the output is split makes no difference to the result."""

    def __init__(self, *, colour: bool) -> None:
        self._colour = colour
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._coloured = False

    def feed(self, data: bytes) -> str:
        text = self._held + self._decoder.decode(data)
        if len(text) == len(data) and text.isascii() and not self._held and not data.translate(None, _PLAIN):
            return text
        unfinished = _UNFINISHED.search(text, max(len(text) - _LONGEST_ESCAPE, 0))
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return self._tame(text[:end])

    def finish(self) -> str:
        rest = self._tame(self._held + self._decoder.decode(b"", final=True))
        return rest + RESET if self._coloured else rest

    def _tame(self, text: str) -> str:
        parts = _HARMLESS.split(text)
        parts[::2] = (visible(strip_escapes(part).replace("\a", "")) for part in parts[::2])
        if self._colour:
            self._coloured |= any(part.endswith("m") for part in parts[1::2])
        else:
            parts[1::2] = map(strip_escapes, parts[1::2])
        return "".join(parts)
