"""Keys and flags that are ignored as written, and are close to one that is not."""

import difflib
from collections.abc import Iterator, Sequence

from runsheets.runbook import flags, steps
from runsheets.runbook.lint.finding import Finding
from runsheets.runbook.lint.written import Written
from runsheets.runbook.model import Runbook

_KEYS = {
    "runbook": (
        *("title", "when_to_use", "blast_radius", "escalation", "prerequisites", "tags"),
        *("inputs", "interpreters", "carry", "gem"),
    ),
    "input": ("name", "prompt", "default", "secret", "choices", "pattern"),
    "step": steps.ATTRIBUTES,
}
_FLAGS = (*flags.KINDS, *flags.OPTIONS, "interactive")


def _meant(word: str, known: Sequence[str]) -> str | None:
    if word in known:
        return None
    # Two swapped letters are too much of a short word for difflib.
    swapped = [other for other in known if sorted(other) == sorted(word.lower())]
    return next(iter(swapped + difflib.get_close_matches(word.lower(), known, 1, 0.75)), None)


def misspelt_keys(written: Written) -> Iterator[Finding]:
    for key in written.fields:
        if meant := _meant(key, _KEYS[written.of]):
            yield written.finding(key, f"unknown key '{key}' is ignored; did you mean '{meant}'?")


def misspelt_flags(runbook: Runbook) -> Iterator[Finding]:
    for block in runbook.blocks.values():
        for flag in block.flags:
            if meant := _meant(word := flag.partition("=")[0], _FLAGS):
                text = f"unknown flag '{word}' is ignored; did you mean '{meant}'?"
                yield Finding(runbook.documents[block.step].path, block.line, text)
