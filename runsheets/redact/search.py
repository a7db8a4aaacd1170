"""Find every form of a set of secrets in output, even where colour codes or line wraps split one."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, MatchKind

from runsheets.redact.forms import encoded_forms, written_forms

_ESC = b"\x1b"
_LONGEST_COLOUR = 67
_WRAP_CONTEXT = 80  # How far back _WRAP can depend on what came before.

# A code that the end of the data cuts short counts too: its rest is in the next read.
_COLOUR = re.compile(rb"(\x1b(?:\[[0-?]{0,64}(?:[@-~]|\Z)|\((?:B|\Z)|\Z))")

# Only the end of a full line of base64 or hex is a wrap. If every newline counted, the last letter
# of any line could start a secret, and would be held back.
_WRAP = re.compile(
    rb"""([\r\n](?: (?<=[\w+/-]{40}.)[\r\n]{0,2}[ ]{0,16}
                  | (?<=(?:[ ][0-9a-f]{2}){16}.)[\r\n]{0,2} ))""",
    re.VERBOSE | re.DOTALL,
)

Match = tuple[int, int, str]  # Start, end and the secret's name.

_HEAD = 8  # Automata hold only this much of a form, so a huge secret costs no more than a small one.
_PREFILTER_SIZE = 48  # The library's SIMD search is ten times faster, but takes only few patterns.
_MAX_PREFILTERS = 4


class _View:
    """`text` is the data without the matches of `noise`. Its offsets can be mapped back to the data."""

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


class _Form(NamedTuple):
    text: bytes
    name: str
    wraps: bool


class Forms:
    """Every form of the secrets so far. Each is worked out once, as a run may capture hundreds of secrets."""

    def __init__(self) -> None:
        self.by_head: dict[bytes, dict[bytes, _Form]] = {}  # A group is replaced, as a Search may hold it.
        self.prefixes: set[bytes] = set()
        self.wrapped_prefixes: set[bytes] = set()
        self.anchors: set[bytes] = set()
        self.repeating: dict[bytes, str] = {}  # Names, by the few bytes that a form only repeats.
        self.longest = 0

    def add(self, value: bytes, name: str) -> None:
        """Where two secrets share a form, it takes the name of the one whose exact value it is."""
        self._put(self._known(value, name)._replace(name=name))
        for text in encoded_forms(value):
            self._put(self._known(text, name)._replace(wraps=True))
        for text in written_forms(value):
            self._put(self._known(text, name))

    def _known(self, text: bytes, name: str) -> _Form:
        return self.by_head.get(text[:_HEAD], {}).get(text) or _Form(text, name, wraps=False)

    def _put(self, form: _Form) -> None:
        head = form.text[:_HEAD]
        self.by_head[head] = self.by_head.get(head, {}) | {form.text: form}
        prefixes = {head[:size] for size in range(1, len(head))}
        self.prefixes |= prefixes
        self.wrapped_prefixes |= prefixes if form.wraps else set()
        self.anchors.update(_anchors(form))
        if unit := _unit(form.text):
            self.repeating[unit] = form.name
        self.longest = max(self.longest, len(form.text))


class Search:
    """A fast prefilter finds where a secret may be, and only those regions are searched in full."""

    def __init__(self, forms: Forms) -> None:
        self._groups = list(forms.by_head.values())
        self._heads = BytesAhoCorasick(list(forms.by_head))
        self._prefixes, self._wrapped_prefixes = forms.prefixes.copy(), forms.wrapped_prefixes.copy()
        self._prefilters = _prefilters(sorted(forms.anchors))
        self._repeating, self._longest = forms.repeating.copy(), forms.longest
        self._reach = self._longest * 3 // 2 + _WRAP_CONTEXT + 2 * _HEAD  # The span of a wrapped form.
        # Limit how far colour codes may stretch a secret, or endless codes would be held back for ever.
        self._widest = 32 * self._longest + 1024

    def scan(self, data: bytes) -> tuple[list[Match], int]:
        """All matches, overlapping ones too, and where the first unfinished one starts (else the end)."""
        matches, unfinished = self._matches_around_runs(data), self._unfinished(data)
        if _ESC in data:
            view = _View(data, _COLOUR)
            for start, end, name in self._matches(view.text):
                start, end = view.span(start, end)
                if end - start <= self._widest:
                    matches.append((start, end, name))
            if (start := self._unfinished(view.text)) < len(view.text):
                unfinished = min(unfinished, max(view.origin(start), len(data) - self._widest))
        return matches, unfinished

    @staticmethod
    def colour_start(data: bytes, index: int) -> int:
        """The start of the colour code that a cut at `index` could split; `index` if there is none."""
        start = data.rfind(_ESC, max(0, index - _LONGEST_COLOUR), index)
        code = _COLOUR.match(data, start) if start >= 0 else None
        if not code:
            return index
        unfinished = code.end() == len(data) and _COLOUR.match(code[0] + b"\0") is None
        return start if code.end() > index or unfinished else index

    def context_before(self, data: bytes, cut: int) -> bytes:
        """The end of `data[:cut]`, without colour codes, that the next scan needs to recognise a wrap."""
        context = data[max(0, cut - 2 * _WRAP_CONTEXT) : cut]
        if _ESC not in context:
            return context[-_WRAP_CONTEXT:]
        size = 8 * _WRAP_CONTEXT
        while True:
            # The NUL stops a stray escape at the cut from matching as an unfinished code.
            context = _COLOUR.sub(b"", data[self.colour_start(data, max(0, cut - size)) : cut] + b"\0")[:-1]
            if len(context) >= _WRAP_CONTEXT or size >= cut:
                return context[-_WRAP_CONTEXT:].replace(_ESC, b"\0")
            size *= 8

    def _matches_around_runs(self, text: bytes) -> list[Match]:
        """In a long run of `0`, `00000000` starts at every byte. One match stands for the run's middle."""
        matches, position, reach = [], 0, self._reach
        for start, end, name in sorted(self._runs(text)) if self._repeating else ():
            if start >= position:
                before = self._matches(text[position : start + 2 * reach])
                matches += [(position + first, position + last, each) for first, last, each in before]
                matches.append((start + reach, end - reach, name))
                position = end - 2 * reach
        if not position:
            return self._matches(text)
        rest = self._matches(text[position:])
        return matches + [(position + first, position + last, each) for first, last, each in rest]

    def _runs(self, text: bytes) -> Iterator[Match]:
        for unit, name in self._repeating.items():
            shortest, whole, end = unit * (5 * self._reach), re.compile(b"(?:%b)*+" % re.escape(unit)), 0
            while (start := text.find(shortest, end)) >= 0 and (found := whole.match(text, start)):
                yield start, (end := found.end()), name

    def _matches(self, text: bytes) -> list[Match]:
        matches = []
        for offset, stop in self._candidate_regions(text):
            region = text[offset:stop]
            matches += [
                (offset + at, offset + at + len(f.text), f.name) for at, f in self._complete_forms(region)
            ]
            if _WRAP.search(region):
                view = _View(region, _WRAP)
                for at, form in self._complete_forms(view.text):
                    if form.wraps:
                        start, end = view.span(at, at + len(form.text))
                        matches.append((offset + start, offset + end, form.name))
        return matches

    def _candidate_regions(self, text: bytes) -> Iterator[tuple[int, int]]:
        hits = sorted(
            hit[1] for prefilter in self._prefilters for hit in prefilter.find_matches_as_indexes(text)
        )
        start = stop = 0
        for hit in hits:
            if hit - self._reach > stop:
                if stop:
                    yield start, stop
                start = hit - self._reach
            stop = hit + self._reach
        if stop:
            yield start, stop

    def _complete_forms(self, text: bytes) -> list[tuple[int, _Form]]:
        return [
            (at, form)
            for group, at, _ in self._heads.find_matches_as_indexes(text, True)
            for form in self._groups[group].values()
            if text.startswith(form.text, at)
        ]

    def _unfinished(self, text: bytes) -> int:
        tail = text[-self._reach :]
        start = self._prefix_start(tail, wrapped=False)
        if _WRAP.search(tail):
            view = _View(tail, _WRAP)
            if (at := self._prefix_start(view.text, wrapped=True)) < len(view.text):
                start = min(start, view.origin(at))
        return len(text) - len(tail) + start

    def _prefix_start(self, text: bytes, *, wrapped: bool) -> int:
        """The start of the longest suffix of the text that is the prefix of a form."""
        size = len(text)
        for at, group in sorted((hit[1], hit[0]) for hit in self._heads.find_matches_as_indexes(text, True)):
            rest = memoryview(text)[at:]
            for form in self._groups[group].values():
                if (form.wraps or not wrapped) and len(form.text) > size - at and form.text.startswith(rest):
                    return at
        prefixes = self._wrapped_prefixes if wrapped else self._prefixes
        for at in range(max(0, size - _HEAD + 1), size):
            if text[at:] in prefixes:
                return at
        return size


def _unit(text: bytes) -> bytes | None:
    """The few bytes that the text only repeats."""
    sizes = range(1, min(len(text) // 2, _HEAD) + 1)
    return next((text[:size] for size in sizes if text.startswith(text[size:])), None)


def _anchors(form: _Form) -> tuple[bytes, ...]:
    """Pieces of a form. Wherever the form appears, at least one of them is not split by a wrap."""
    if not form.wraps:
        return (form.text[:_HEAD],)
    size = min(_HEAD, len(form.text) // 2)
    return form.text[:size], form.text[size : 2 * size]


def _prefilters(anchors: list[bytes]) -> list[BytesAhoCorasick]:
    count = -(-len(anchors) // _PREFILTER_SIZE)
    count = count if count <= _MAX_PREFILTERS else 1
    # Share them round-robin: given only hex patterns, the library picks a much slower strategy.
    return [BytesAhoCorasick(anchors[first::count], MatchKind.LeftmostFirst) for first in range(count)]
