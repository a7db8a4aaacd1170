"""Terminal escape codes in text that came from a runbook, an operator or a block."""

import re

_ESCAPE = re.compile(
    r"""\x1b(?:
        \[[0-?]*[ -/]*[@-~]                                # colours and cursor moves
      | [\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)              # titles, links and other strings
      | [ -/]*[0-~]
    )""",
    re.VERBOSE,
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def visible(text: str) -> str:
    """Spell out whatever could move a cursor or reorder a line, so that what is read is what is there."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
