"""Stripping, filtering and rendering the terminal escape codes in untrusted text."""

import codecs
import html
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

RESET = "\x1b[0m"

_ESCAPE = re.compile(
    r"""\x1b(?:
        \[[0-?]*[ -/]*[@-~]                                # colours and cursor moves
      | [\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)              # titles, links and other strings
      | [ -/]*[0-~]
    )""",
    re.VERBOSE,
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_EARLIER_FRAMES = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)
_ACTION = re.compile(r"(\x1b\[[0-9;:]{0,64}[mKG]|[\r\b])")
_SILENT = str.maketrans("", "", "\0\a\x0e\x0f")
_SET = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "strike"}
_UNSET = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underline"}, 27: {"inverse"}, 29: {"strike"}}

_LONGEST_ESCAPE = 4096
# Colours, and the cursor moves that progress bars use. None of them leaves the current line.
_HARMLESS = re.compile(r"(\x1b\[[0-9;:]{0,128}m|\x1b\[[012]?K|[\r\x08]+)")
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
_PLAIN = bytes([*b"\t\n\r", *range(0x20, 0x7F)])


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def last_frames(text: str) -> str:
    """Plain text in which a line that was redrawn, as a progress bar is, has only its last form."""
    text = strip_escapes(text)
    if "\r" in text:
        text = _EARLIER_FRAMES.sub("", text).replace("\r", "")
    return to_text(text) if "\b" in text else text


def visible(text: str) -> str:
    """Backslash-escape the characters that could move the cursor or reorder a line."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


class _Style(NamedTuple):
    attributes: frozenset[str] = frozenset()
    fg: int | None = None
    bg: int | None = None

    def classes(self) -> str:
        colours = [f"{name}-{n}" for name, n in (("fg", self.fg), ("bg", self.bg)) if n is not None]
        return " ".join(f"t-{name}" for name in [*sorted(self.attributes), *colours])


def to_html(text: str) -> str:
    """Return escaped HTML for a `<pre>`, with spans whose classes are:

    `t-bold`, `t-dim`, `t-italic`, `t-underline`, `t-inverse`, `t-strike`, and `t-fg-N` and `t-bg-N` for
    the 16 terminal colours (0 black, 1 red, 2 green, 3 yellow, 4 blue, 5 magenta, 6 cyan, 7 white, 8 to 15
    their bright forms). Any other colour becomes the nearest of those. No span crosses a line's end.
    """
    return "\n".join("".join(_span(*run) for run in line) for line in _render(text))


def to_text(text: str) -> str:
    return "\n".join("".join(visible(piece) for piece, _ in line) for line in _render(text))


def _span(text: str, style: _Style) -> str:
    escaped, classes = html.escape(visible(text)), style.classes()
    return f'<span class="{classes}">{escaped}</span>' if classes else escaped


def _render(text: str) -> Iterator[list[tuple[str, _Style]]]:
    style = _Style()
    for line in text.split("\n"):
        if line.isprintable():
            yield [(line, style)] if line else []
            continue
        cells: list[tuple[str, _Style]] = []
        column = 0
        for index, piece in enumerate(_ACTION.split(line)):
            if index % 2 == 0:
                if written := [(each, style) for each in strip_escapes(piece).translate(_SILENT)]:
                    cells += [(" ", _Style())] * (column - len(cells))
                    cells[column : column + len(written)] = written
                    column += len(written)
            elif piece.endswith("m"):
                style = _restyled(style, piece[2:-1])
            elif piece.endswith("K"):
                _erase(cells, column, piece[2:-1])
            else:
                column = _moved(column, piece)
        runs = itertools.groupby(cells, key=lambda cell: cell[1])
        yield [("".join(character for character, _ in run), run_style) for run_style, run in runs]


def _moved(column: int, action: str) -> int:
    if action == "\b":
        return max(column - 1, 0)
    argument = action[2:-1]
    return min(max(int(argument) - 1, 0), 200) if argument.isdigit() else 0


def _erase(cells: list[tuple[str, _Style]], column: int, mode: str) -> None:
    if mode == "1":
        cells[: column + 1] = [(" ", _Style())] * min(column + 1, len(cells))
    else:
        del cells[0 if mode == "2" else column :]


def _restyled(style: _Style, parameters: str) -> _Style:
    groups = iter(parameters.split(";"))
    for group in groups:
        code, *own = (int(part or 0) for part in group.split(":"))
        if code in (38, 48, 58):
            # `38:2::R:G:B` holds its own arguments; `38;2;R;G;B` takes those that follow.
            colour = _extended(iter(own[:1] + own[1:][-3:]) if own else _numbers(groups))
            if code != 58:  # The colour of an underline is not drawn.
                style = style._replace(fg=colour) if code == 38 else style._replace(bg=colour)
        elif code == 0:
            style = _Style()
        elif code in _SET:
            style = style._replace(attributes=style.attributes | {_SET[code]})
        elif code in _UNSET:
            style = style._replace(attributes=style.attributes - _UNSET[code])
        elif code // 10 in (3, 4, 9, 10):
            colour = code % 10 + (8 if code >= 90 else 0) if code % 10 < 8 else None
            style = style._replace(fg=colour) if code // 10 in (3, 9) else style._replace(bg=colour)
    return style


def _numbers(groups: Iterator[str]) -> Iterator[int]:
    return (int(group.partition(":")[0] or 0) for group in groups)


def _extended(arguments: Iterator[int]) -> int | None:
    kind = next(arguments, None)
    if kind == 2:
        return _nearest(next(arguments, 0), next(arguments, 0), next(arguments, 0))
    if kind != 5 or (index := next(arguments, 256)) > 255:
        return None
    if index < 16:
        return index
    if index >= 232:
        return _nearest(*[8 + 10 * (index - 232)] * 3)
    return _nearest(*(51 * ((index - 16) // weight % 6) for weight in (36, 6, 1)))


def _nearest(*rgb: int) -> int:
    top, bottom = max(rgb), min(rgb)
    if top - bottom < 32:
        return 0 if top < 48 else 8 if top < 160 else 7 if top < 232 else 15
    hue = sum(bit for bit, part in zip((1, 2, 4), rgb, strict=True) if 2 * part > top + bottom)
    return hue + 8 if top > 215 else hue


class EscapeFilter:
    """Removes unsafe escapes from a stream. The result does not depend on how the stream is chunked."""

    def __init__(self, *, colour: bool) -> None:
        self._colour = colour
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pending = ""
        self._coloured = False

    def feed(self, data: bytes) -> str:
        text = self._pending + self._decoder.decode(data)
        if (
            len(text) == len(data)
            and text.isascii()
            and not self._pending
            and not data.translate(None, _PLAIN)
        ):
            return text
        unfinished = _UNFINISHED.search(text, max(len(text) - _LONGEST_ESCAPE, 0))
        end = unfinished.start() if unfinished else len(text)
        self._pending = text[end:]
        return self._filter(text[:end])

    def finish(self) -> str:
        rest = self._filter(self._pending + self._decoder.decode(b"", final=True))
        return rest + RESET if self._coloured else rest

    def _filter(self, text: str) -> str:
        parts = _HARMLESS.split(text)
        parts[::2] = (visible(strip_escapes(part).replace("\a", "")) for part in parts[::2])
        if self._colour:
            self._coloured |= any(part.endswith("m") for part in parts[1::2])
        else:
            parts[1::2] = map(strip_escapes, parts[1::2])
        return "".join(parts)
