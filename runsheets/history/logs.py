"""Paging and searching stored text, in flat memory at any size and line length."""

import codecs
import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from runsheets import limits
from runsheets.errors import RecordError, cause
from runsheets.history import words
from runsheets.history.answer import Answer, Row, require_between, tally
from runsheets.record.reading import read_chunks

MATCHES = 50

_LONGEST_SHOWN = 2000
_LONGEST_TEXT = 1000


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RecordError(f"cannot read {what}: {cause(error)}") from error


def read_page(path: Path, page: int) -> Answer:
    require_between("the page", page, 1)
    wanted = range((page - 1) * limits.ROWS, page * limits.ROWS)
    kept: dict[int, bytes] = {}
    number, unended = 0, False  # The line that the next chunk begins in, from 0.
    with reading(path.name):
        for chunk in read_chunks(path):
            ends = chunk.count(b"\n")
            if number < wanted.stop and number + ends >= wanted.start:
                for index, piece in enumerate(chunk.split(b"\n"), number):
                    if index in wanted:
                        kept[index] = (kept.get(index, b"") + piece)[: 4 * _LONGEST_SHOWN + 1]
            number, unended = number + ends, not chunk.endswith(b"\n")
    total = number + unended
    pages = max(-(-total // limits.ROWS), 1)
    require_between("the page", page, 1, pages)
    texts = {index + 1: line.decode(errors="replace") for index, line in kept.items() if index < total}
    rows = [{"line": line, "text": words.clip(text, _LONGEST_SHOWN)} for line, text in texts.items()]
    long = sum(len(text) > _LONGEST_SHOWN for text in texts.values())
    warnings = [f"{words.count(long, 'line')} cut at {_LONGEST_SHOWN:,} characters"] if long else []
    return Answer(rows, tally(total, len(rows), page=page, pages=pages), warnings)


def grep(logs: Iterable[Path], text: str) -> Answer:
    """It stops at the first match past those shown, so `more` says that some were left out, not how many."""
    if not text or "\n" in text or len(text) > _LONGEST_TEXT:
        raise RecordError(f"the text to find must be one line, of 1 to {_LONGEST_TEXT:,} characters")
    warnings: list[str] = []

    def matches() -> Iterator[Row]:
        for log in logs:
            try:
                for number, line in _search(log, text.casefold()):
                    yield {"session": log.parent.name, "line": number, "text": _excerpt(line, text)}
            except OSError as error:
                warnings.append(f"not searched to its end: {cause(error)}")

    found = list(itertools.islice(matches(), MATCHES + 1))
    return Answer(
        found[:MATCHES], tally(len(found), len(found[:MATCHES]), more=len(found) > MATCHES), warnings
    )


def _search(path: Path, folded: str) -> Iterator[tuple[int, str]]:
    number, reported, unended = 1, 0, ""
    for text in itertools.chain(codecs.iterdecode(read_chunks(path), "utf-8", "replace"), ["\n"]):
        text = unended + text
        unended = text[text.rfind("\n") + 1 :]
        if len(unended) > limits.VALUE:  # Too long to wait for: search it now, and keep enough to overlap.
            unended = unended[-len(folded) :]
        else:
            text = text[: len(text) - len(unended)]
        if folded in text.casefold():
            for index, line in enumerate(text.split("\n"), number):
                if index > reported and folded in line.casefold():
                    yield (reported := index), line
        number += text.count("\n")


def _excerpt(line: str, text: str) -> str:
    found = re.search(re.escape(text), line, re.IGNORECASE) if len(line) > words.CELL else None
    return words.clip(
        f"…{line[found.start() - 100 :]}" if found and found.start() > words.CELL // 2 else line
    )
