"""Search runbooks. A result holds its text in parts, so that a front end can highlight the matches."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runsheets.runbook.model import Runbook, Step

SNIPPETS = 3  # For each runbook.
_BEFORE, _AFTER = 60, 120  # Characters of context.
_TITLE, _FRONT_MATTER, _STEP_TITLE, _TEXT = range(4)
_QUOTES = '"\u201c\u201d\u201e\u00ab\u00bb'  # Chat programs and phones turn straight quotes into curly ones.
_APOSTROPHE = re.compile("['\u2018\u2019]")
_TERM = re.compile(rf"[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|([^\s{_QUOTES}]+)")


class Part(NamedTuple):
    text: str
    highlighted: bool


@dataclass(frozen=True)
class Snippet:
    step: Step | None  # None for the front matter.
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Result:
    runbook: Runbook
    title: tuple[Part, ...]
    snippets: tuple[Snippet, ...]

    @property
    def slug(self) -> str:
        return self.runbook.slug


class _Passage(NamedTuple):
    rank: int
    step: Step | None
    text: str


def search_runbooks(runbooks: Iterable[Runbook], query: str) -> list[Result]:
    """The runbooks that hold every word and "quoted phrase", best first. Case and spacing do not count."""
    sources = _term_patterns(query)
    if not sources:
        return []
    terms = [re.compile(source, re.IGNORECASE) for source in sources]
    any_term = re.compile("|".join(sources), re.IGNORECASE)
    ranked = []
    for runbook in runbooks:
        passages = _passages(runbook)
        if (rank := _rank(passages, terms)) is not None:
            result = Result(runbook, _parts(runbook.title, any_term), _snippets(passages, terms, any_term))
            ranked.append(((rank, runbook.title.lower(), runbook.slug), result))
    return [result for _, result in sorted(ranked, key=lambda pair: pair[0])]


def _term_patterns(query: str) -> list[str]:
    """Longest first, so that a highlight covers the longest term that fits."""
    terms = {r"\s+".join(map(re.escape, (phrase or word).split())) for phrase, word in _TERM.findall(query)}
    terms = {_APOSTROPHE.sub(_APOSTROPHE.pattern, term) for term in terms}
    return sorted(terms - {""}, key=lambda term: (-len(term), term))


def _passages(runbook: Runbook) -> list[_Passage]:
    """In order of rank. No input's default is among them, as it may be a secret."""
    about = [
        runbook.when_to_use,
        runbook.blast_radius,
        runbook.escalation,
        *runbook.prerequisites,
        ", ".join(runbook.tags),
        *(
            each.name if each.prompt == each.name else f"{each.name}: {each.prompt}"
            for each in runbook.inputs
        ),
        runbook.slug,
    ]
    documents = runbook.documents.values()
    return [
        _Passage(_TITLE, None, runbook.title),
        *(_Passage(_FRONT_MATTER, None, text) for text in about if text),
        *(_Passage(_STEP_TITLE, step, step.title) for step in documents if step is not runbook.landing),
        *(_Passage(_TEXT, step, text.body) for step in documents for text in step.texts),
    ]


def _rank(passages: Sequence[_Passage], terms: Sequence[re.Pattern[str]]) -> int | None:
    """The sum of each term's best rank; None if one is missing."""
    total = 0
    for term in terms:
        best = next((passage.rank for passage in passages if term.search(passage.text)), None)
        if best is None:
            return None
        total += best
    return total


def _snippets(
    passages: Sequence[_Passage], terms: Sequence[re.Pattern[str]], any_term: re.Pattern[str]
) -> tuple[Snippet, ...]:
    """Snippets of the passages with the most terms: at most one for each document, and not the title."""
    counted = [(sum(bool(term.search(each.text)) for term in terms), each) for each in passages[1:]]
    snippets: dict[str | None, Snippet] = {}
    for _, (_, step, text) in sorted(counted, key=lambda pair: -pair[0]):
        place = step.slug if step else None
        if len(snippets) < SNIPPETS and place not in snippets and (found := any_term.search(text)):
            snippets[place] = Snippet(step, _parts(_around(text, *found.span()), any_term))
    return tuple(snippets.values())


def _around(text: str, start: int, end: int) -> str:
    start, end = max(start - _BEFORE, 0), end + _AFTER
    excerpt = " ".join(text[start:end].split())
    return f"{'…' if start else ''}{excerpt}{'…' if text[end:].strip() else ''}"


def _parts(text: str, any_term: re.Pattern[str]) -> tuple[Part, ...]:
    pieces = re.split(f"({any_term.pattern})", text, flags=re.IGNORECASE)
    return tuple(Part(piece, index % 2 == 1) for index, piece in enumerate(pieces) if piece)
