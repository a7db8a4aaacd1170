"""Terminal output as it would have looked: colours kept, progress lines drawn over, other escapes dropped."""

import html
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from runsheets.escapes import strip_escapes, visible

_ACTION = re.compile(r"(\x1b\[[0-9;:]{0,64}[mKG]|[\r\b])")
_SILENT = str.maketrans("", "", "\0\a\x0e\x0f")
_SET = {1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "strike"}
_UNSET = {22: {"bold", "dim"}, 23: {"italic"}, 24: {"underline"}, 27: {"inverse"}, 29: {"strike"}}


class _Pen(NamedTuple):
    marks: frozenset[str] = frozenset()
    fg: int | None = None
    bg: int | None = None

    def classes(self) -> str:
        colours = [f"{name}-{n}" for name, n in (("fg", self.fg), ("bg", self.bg)) if n is not None]
        return " ".join(f"t-{name}" for name in [*sorted(self.marks), *colours])


def to_html(text: str) -> str:
    """Escaped HTML for a `<pre>`, with spans whose classes are:

    `t-bold`, `t-dim`, `t-italic`, `t-underline`, `t-inverse`, `t-strike`, and `t-fg-N` and `t-bg-N` for
    the 16 terminal colours (0 black, 1 red, 2 green, 3 yellow, 4 blue, 5 magenta, 6 cyan, 7 white, 8 to 15
    their bright forms). Any other colour becomes the nearest of those. No span crosses a line's end.
    """
    return "\n".join("".join(_span(*run) for run in line) for line in _draw(text))


def to_text(text: str) -> str:
    return "\n".join("".join(visible(piece) for piece, _ in line) for line in _draw(text))


def _span(text: str, pen: _Pen) -> str:
    escaped, classes = html.escape(visible(text)), pen.classes()
    return f'<span class="{classes}">{escaped}</span>' if classes else escaped


def _draw(text: str) -> Iterator[list[tuple[str, _Pen]]]:
    pen = _Pen()
    for line in text.split("\n"):
        if line.isprintable():
            yield [(line, pen)] if line else []
            continue
        cells: list[tuple[str, _Pen]] = []
        column = 0
        for index, piece in enumerate(_ACTION.split(line)):
            if index % 2 == 0:
                if written := [(each, pen) for each in strip_escapes(piece).translate(_SILENT)]:
                    cells += [(" ", _Pen())] * (column - len(cells))
                    cells[column : column + len(written)] = written
                    column += len(written)
            elif piece.endswith("m"):
                pen = _restyled(pen, piece[2:-1])
            elif piece.endswith("K"):
                _erase(cells, column, piece[2:-1])
            else:
                column = _moved(column, piece)
        runs = itertools.groupby(cells, key=lambda cell: cell[1])
        yield [("".join(character for character, _ in run), style) for style, run in runs]


def _moved(column: int, action: str) -> int:
    if action == "\b":
        return max(column - 1, 0)
    wanted = action[2:-1]
    return min(max(int(wanted) - 1, 0), 200) if wanted.isdigit() else 0


def _erase(cells: list[tuple[str, _Pen]], column: int, how: str) -> None:
    if how == "1":
        cells[: column + 1] = [(" ", _Pen())] * min(column + 1, len(cells))
    else:
        del cells[0 if how == "2" else column :]


def _restyled(pen: _Pen, parameters: str) -> _Pen:
    groups = iter(parameters.split(";"))
    for group in groups:
        code, *own = (int(part or 0) for part in group.split(":"))
        if code in (38, 48, 58):
            # `38:2::R:G:B` holds its own arguments; `38;2;R;G;B` takes those that follow.
            colour = _extended(iter(own[:1] + own[1:][-3:]) if own else _numbers(groups))
            pen = pen._replace(fg=colour) if code == 38 else pen._replace(bg=colour) if code == 48 else pen
        elif code == 0:
            pen = _Pen()
        elif code in _SET:
            pen = pen._replace(marks=pen.marks | {_SET[code]})
        elif code in _UNSET:
            pen = pen._replace(marks=pen.marks - _UNSET[code])
        elif code // 10 in (3, 4, 9, 10):
            colour = code % 10 + (8 if code >= 90 else 0) if code % 10 < 8 else None
            pen = pen._replace(fg=colour) if code // 10 in (3, 9) else pen._replace(bg=colour)
    return pen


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
    return _nearest(*(51 * ((index - 16) // place % 6) for place in (36, 6, 1)))


def _nearest(*rgb: int) -> int:
    top, bottom = max(rgb), min(rgb)
    if top - bottom < 32:
        return 0 if top < 48 else 8 if top < 160 else 7 if top < 232 else 15
    hue = sum(bit for bit, part in zip((1, 2, 4), rgb, strict=True) if 2 * part > top + bottom)
    return hue + 8 if top > 215 else hue
