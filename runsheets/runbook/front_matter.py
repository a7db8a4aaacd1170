"""Where a file's front matter is, and what it says."""

import re
from typing import NamedTuple

from runsheets import limits
from runsheets.runbook.yaml_text import Fields, YamlError, read_mapping

# These also work on text whose line ends are still CRLF or CR.
_OPENING = re.compile(r"(?P<blank>[ \t\r\n]*[\r\n])?---[ \t]*(?:\r\n?|\n)")
_CLOSING = re.compile(r"(?<=[\r\n])---[ \t]*(?:\r\n?|\n|\Z)")
_KEY = re.compile(r"""(?:[ \t\r\n]|#[^\r\n]*)*+["']?[\w-]+["']?[ \t]*:\s""")


class Span(NamedTuple):
    """Offsets in a text: its YAML lies from `start` to `end`, and its body begins at `body`."""

    start: int
    end: int
    body: int


def opening(text: str) -> int | None:
    """The offset after the first `---`. Below blank lines that is a rule, unless a key follows it."""
    found = _OPENING.match(text)
    if not found or (found["blank"] and not _KEY.match(text, found.end())):
        return None
    return found.end()


def find(text: str) -> Span | None:
    start = opening(text)
    if start is None or not (closing := _CLOSING.search(text, start)):
        return None
    return Span(start, *closing.span())


def parse(yaml: str) -> Fields:
    if len(yaml.encode()) > limits.FRONT_MATTER:
        raise YamlError(f"is over the limit of {limits.spell(limits.FRONT_MATTER)}")
    return read_mapping(yaml)
