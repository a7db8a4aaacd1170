"""The secrets of a session, and their removal from text and from streams of output."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from runsheets.redact.detect import is_guessable, is_secret
from runsheets.redact.forms import SHORTEST, to_bytes, to_text, unescaped

if TYPE_CHECKING:
    from runsheets.redact.search import Forms, Match, Search


class Secrets:
    """The secrets known so far; none is ever removed. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._names: dict[bytes, str] = {}
        self._new: dict[bytes, str] = {}  # Those that the search does not have yet.
        self._forms: Forms | None = None
        self._search: Search | None = None
        self._warnings: list[str] = []
        self._typed_words: set[str] = set()

    @property
    def count(self) -> int:
        return len(self._names)

    def add(self, name: str, value: str) -> None:
        """A declared secret, whose exact value is redacted however short it is."""
        encodings = [to_bytes(value)]
        with suppress(UnicodeEncodeError):  # A process gets it in the locale's encoding.
            encodings.append(os.fsencode(value))
        with self._lock:
            for exact in encodings:
                if exact.strip() and exact not in self._names:
                    self._names[exact] = name
                    self._new[exact] = name
                    if is_guessable(value):
                        self._warnings.append(name)

    def add_typed(self, name: str, line: str) -> None:
        """An answer to a hidden prompt. `read` trims it, drops its backslashes, and may split it in words."""
        as_read = to_text(unescaped(to_bytes(line)))
        for value in (line, line.strip(), as_read.strip()):
            self.add(name, value)
        self._typed_words |= {*line.split(), *as_read.split()}

    def is_typed_part(self, text: str) -> bool:
        """Whether a text is only words of a hidden answer. To mask such words in output would reveal them."""
        return bool(words := text.split()) and self._typed_words.issuperset(words)

    def take_warnings(self) -> list[str]:
        """What has not yet been said about the secrets that were added."""
        with self._lock:
            names, self._warnings = dict.fromkeys(self._warnings), []
        return [
            f"{name} is very short or a plain word, so masking it in other text can give it away"
            for name in names
        ]

    def add_undeclared(self, name: str, value: str) -> None:
        if len(to_bytes(value)) >= SHORTEST:
            self.add(name, value)

    def add_environment(self, env: Mapping[str, str]) -> None:
        for name, value in env.items():
            if is_secret(name, value):
                self.add_undeclared(name, value)

    def redact(self, text: str) -> str:
        stream = self.stream()
        data = to_bytes(text)
        redacted = stream.feed(data) + stream.finish()
        return text if redacted == data else to_text(redacted)

    def found_in(self, text: str) -> list[str]:
        """The names of the secrets that the text holds in any form, in order of appearance."""
        search = self._current_search() if text else None
        matches = search.scan(to_bytes(text))[0] if search else []
        return list(dict.fromkeys(name for _, _, name in sorted(matches, key=_longest_first)))

    def stream(self) -> Stream:
        return Stream(self._current_search)

    def _current_search(self) -> Search | None:
        with self._lock:
            if self._new:
                from runsheets.redact.search import Forms, Search  # A run with no secrets never loads it.

                self._forms = self._forms or Forms()
                for value, name in self._new.items():
                    self._forms.add(value, name)
                self._search, self._new = Search(self._forms), {}
            return self._search


class Stream:
    """Redacts one stream of output. Where its reads are split makes no difference to the result."""

    def __init__(self, current_search: Callable[[], Search | None]) -> None:
        self._current_search = current_search
        self._context = b""  # The end of the output already passed on, to tell a wrap from a newline.
        self._held = b""
        self._covered = 0  # How many held bytes the last `[redacted]` marker already replaces.
        self._last_name = ""

    def feed(self, data: bytes) -> bytes:
        """Return what can be shown now. A tail that could start a secret is held back."""
        return self._advance(data, final=False) if data else b""

    def finish(self) -> bytes:
        return self._advance(b"", final=True) if self._held else b""

    def _advance(self, new: bytes, *, final: bool) -> bytes:
        search = self._current_search()
        if search is None:
            return new
        begin = len(self._context)
        data = b"".join((self._context, self._held, new))
        matches, unfinished = search.scan(data)
        cut = len(data) if final else search.colour_start(data, max(begin, unfinished))

        pieces: list[bytes | memoryview] = []
        whole = memoryview(data)
        done = begin + self._covered
        for start, end, name in sorted(matches, key=_longest_first):
            if begin <= start < cut and end > done:
                if start >= done or name != self._last_name:
                    pieces += whole[done:start], to_bytes(f"[redacted {name}]")
                done, self._last_name = end, name
        pieces.append(whole[done:cut])

        is_unchanged = len(pieces) == 1 and (done, cut) == (len(data) - len(new), len(data))
        self._context = search.context_before(data, cut)
        self._held = data[cut:]
        self._covered = max(0, done - cut)
        return new if is_unchanged else b"".join(pieces)  # Most output needs no copy.


def _longest_first(match: Match) -> tuple[int, int]:
    return match[0], -match[1]
