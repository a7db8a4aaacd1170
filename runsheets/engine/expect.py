"""Comparing a block's output with its expect block."""

import itertools
import os
from collections.abc import Iterator
from typing import Any

from runsheets import limits
from runsheets.ansi import strip_escapes

ANY = "{{any}}"
MOST_ROWS = 2000
_MOST_PAIRS = 100_000  # Past this, aligning lines would take too long, so they are paired in order.

Pair = tuple[str | None, str | None]
Segments = list[list[str | None]]


def _lines(text: str) -> list[str]:
    lines = [line.rstrip() for line in strip_escapes(text).replace("\r", "").split("\n")]
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _fits(pattern: str, line: str) -> bool:
    """Taking each literal part at its first place is enough, and unlike a regex it cannot backtrack."""
    if ANY not in pattern:
        return pattern == line
    first, *middle, last = pattern.split(ANY)
    position, end = len(first), len(line) - len(last)
    if position > end or not (line.startswith(first) and line.endswith(last)):
        return False
    for part in middle:
        if (found := line.find(part, position, end)) < 0:
            return False
        position = found + len(part)
    return True


def matches(expected: str, output: bytes) -> bool:
    if len(output) > limits.EXPECTED_OUTPUT:
        return False
    patterns, lines = _lines(expected), _lines(output.decode(errors="replace"))
    return len(patterns) == len(lines) and all(map(_fits, patterns, lines))


def too_large() -> dict[str, Any]:
    reason = f"the output is over {limits.format_limit(limits.EXPECTED_OUTPUT)}, too large to compare"
    return {"match": False, "rows": [], "note": reason}


def compare(expected: str, output: bytes) -> dict[str, Any]:
    """The verdict, and rows that set the two side by side."""
    if len(output) > limits.EXPECTED_OUTPUT:
        return too_large()
    pairs = list(_align(_lines(expected), _lines(output.decode(errors="replace"))))
    differing = [pair for pair in pairs if not _same(*pair)]
    if len(pairs) <= MOST_ROWS:
        return {"match": not differing, "rows": [_row(*pair) for pair in pairs]}
    rows = [_row(*pair) for pair in differing[:MOST_ROWS]]
    note = f"{len(differing)} of {len(pairs)} lines differ; {len(rows)} are shown"
    return {"match": not differing, "rows": rows, "note": note}


def _same(pattern: str | None, line: str | None) -> bool:
    return pattern is not None and line is not None and _fits(pattern, line)


def _align(patterns: list[str], lines: list[str]) -> Iterator[Pair]:
    """Pair the longest run of lines that fit; between those, pair what is left in order."""
    if len(patterns) * len(lines) > _MOST_PAIRS:
        yield from itertools.zip_longest(patterns, lines)
        return
    longest = [[0] * (len(lines) + 1) for _ in range(len(patterns) + 1)]
    for i, j in itertools.product(reversed(range(len(patterns))), reversed(range(len(lines)))):
        fits = _fits(patterns[i], lines[j])
        longest[i][j] = longest[i + 1][j + 1] + 1 if fits else max(longest[i + 1][j], longest[i][j + 1])
    i = j = gap_i = gap_j = 0
    while i < len(patterns) and j < len(lines):
        if _fits(patterns[i], lines[j]):
            yield from itertools.zip_longest(patterns[gap_i:i], lines[gap_j:j])
            yield patterns[i], lines[j]
            gap_i, gap_j = i, j = i + 1, j + 1
        elif longest[i + 1][j] >= longest[i][j + 1]:
            i += 1
        else:
            j += 1
    yield from itertools.zip_longest(patterns[gap_i:], lines[gap_j:])


def _row(pattern: str | None, line: str | None) -> dict[str, Any]:
    if pattern is None:
        return {"tag": "actual", "expected": None, "actual": _marked(line or "", "diff")}
    if line is None:
        return {"tag": "expected", "expected": _marked_pattern(pattern, "diff"), "actual": None}
    if _fits(pattern, line):
        return {"tag": "same", "expected": _marked_pattern(pattern, None), "actual": _marked(line, None)}
    if ANY in pattern:
        return {
            "tag": "changed",
            "expected": _marked_pattern(pattern, "diff"),
            "actual": _marked(line, "diff"),
        }
    head = os.path.commonprefix([pattern, line])
    tail = os.path.commonprefix([pattern[len(head) :][::-1], line[len(head) :][::-1]])[::-1]

    def around(text: str) -> Segments:
        return (
            _marked(head, None)
            + _marked(text[len(head) : len(text) - len(tail)], "diff")
            + _marked(tail, None)
        )

    return {"tag": "changed", "expected": around(pattern), "actual": around(line)}


def _marked(text: str, mark: str | None) -> Segments:
    return [[text, mark]] if text else []


def _marked_pattern(pattern: str, mark: str | None) -> Segments:
    first, *rest = pattern.split(ANY)
    segments = _marked(first, mark)
    for part in rest:
        segments += [[ANY, "any"], *_marked(part, mark)]
    return segments
