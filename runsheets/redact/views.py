"""Output with whatever can break up a secret taken out, and the way back to the output itself."""

import re
from bisect import bisect_right
from itertools import accumulate

ESC = b"\x1b"
LONGEST_COLOUR = 67
WRAP_CONTEXT = 80  # How far back WRAP can depend on what came before.

# A code that the end of the data cuts short counts too: its rest is in the next read.
COLOUR = re.compile(rb"(\x1b(?:\[[0-?]{0,64}(?:[@-~]|\Z)|\((?:B|\Z)|\Z))")

# Only the end of a full line of base64 or hex is a wrap. Were every newline one, the last letter of
# any line could start a secret, and would be held back.
WRAP = re.compile(
    rb"""([\r\n](?: (?<=[\w+/-]{40}.)[\r\n]{0,2}[ ]{0,16}
                  | (?<=(?:[ ][0-9a-f]{2}){16}.)[\r\n]{0,2} ))""",
    re.VERBOSE | re.DOTALL,
)


class View:
    """`text` is the data less the noise."""

    def __init__(self, data: bytes, noise: re.Pattern[bytes]) -> None:
        self._pieces = noise.split(data)
        self.text = b"".join(self._pieces[::2])
        self._text_ends: list[int] = []
        self._data_ends: list[int] = []

    def origin(self, index: int) -> int:
        """Where the byte at `index` of the text is in the data."""
        if not self._text_ends:
            self._text_ends = list(accumulate(map(len, self._pieces[::2])))
            self._data_ends = list(accumulate(map(len, self._pieces)))[::2]
        piece = bisect_right(self._text_ends, index)
        return self._data_ends[piece] - (self._text_ends[piece] - index)

    def span(self, start: int, end: int) -> tuple[int, int]:
        return self.origin(start), self.origin(end - 1) + 1


def colour_start(data: bytes, index: int) -> int:
    """The start of the colour code that a cut at `index` could split; `index` if there is none."""
    start = data.rfind(ESC, max(0, index - LONGEST_COLOUR), index)
    code = COLOUR.match(data, start) if start >= 0 else None
    if not code:
        return index
    unfinished = code.end() == len(data) and COLOUR.match(code[0] + b"\0") is None
    return start if code.end() > index or unfinished else index
