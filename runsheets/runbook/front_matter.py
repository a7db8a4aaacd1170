"""Find a file's front matter, and parse it."""

import re
from typing import NamedTuple

from runsheets import limits
from runsheets.yaml_text import Fields, YamlError, read_mapping

# These also work on text whose line ends are still CRLF or CR.
_OPENING = re.compile(r"(?P<blank>[ \t\r\n]*[\r\n])?---[ \t]*(?:\r\n?|\n)")
_CLOSING = re.compile(r"---(?<=[\r\n]---)[ \t]*(?:\r\n?|\n|\Z)")
_KEY = re.compile(r"""(?>(?:[ \t\r\n]|#[^\r\n]*)*)["']?[\w-]+["']?[ \t]*:\s""")


class Span(NamedTuple):
    """Offsets in a text: its YAML lies from `start` to `end`, and its body begins at `body`."""

    start: int
    end: int
    body: int

    @property
    def closed(self) -> bool:
        return self.body > 0


def find_front_matter(text: str) -> Span | None:
    """A `---` that follows blank lines or is never closed is a horizontal rule, unless a key follows it."""
    if not (opening := _OPENING.match(text)):
        return None
    start = opening.end()
    closing = _CLOSING.search(text, start)
    if (opening["blank"] or not closing) and not _KEY.match(text, start):
        return None
    return Span(start, *closing.span()) if closing else Span(start, len(text), 0)


def parse(yaml: str) -> Fields:
    if len(yaml.encode()) > limits.FRONT_MATTER:
        raise YamlError(f"is over the limit of {limits.format_limit(limits.FRONT_MATTER)}")
    return read_mapping(yaml)
