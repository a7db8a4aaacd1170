"""The fences and headings of a markdown text, including those hidden in HTML."""

import math
import re
from typing import NamedTuple

NEVER_CLOSED = "its fence is never closed"
CUT_SHORT = "its quote or list item ends before its fence is closed"
HIDDEN_IN = "it is inside"

# The markdown that means the same whatever comes before it. Anything else needs the parser.
_PLAIN = re.compile(
    r"""(?>(?: \n                                                    # Blank lines, prose, shallow items,
          | [ ]{0,8} (?:(?:[-*+>]|[0-9]{1,9}[.)])[ ])? (?:\*\*|`)? [^\W\d_] .*\n
          | \| .*\n                                                  # rows of tables
          | <!-- [^<\n]* -->\n )*)                                   # and one-line comments, and then
        (?: (?P<indent>[ ]{0,4}) ```(?P<info>[^`\n]*)\n              # a closed fence, evenly indented,
            (?P<code>(?>(?:\n|(?P=indent)(?![ \t]*```).*\n)*)) (?P=indent)```\n
          | (?P<hashes>\#{1,6}) [ ] (?P<title>\S(?:.*\S)?) (?<!\#)\n     # a heading
          | \Z )                                                     # or the end.
    """,
    re.VERBOSE,
)
# A top-level list item with one paragraph so far. A fence indented as far as its text belongs to it.
_OPEN_ITEM = re.compile(
    r"""(?:\A\n?|\n\n) (?P<marker>(?:[-*+]|[0-9]{1,2}[.)])[ ]) (?:\*\*|`)? [^\W\d_] .*\n
        (?>(?: [ ]{0,4} [^\W\d_] .*\n )*) \n*+ \Z
    """,
    re.VERBOSE,
)


class Fence(NamedTuple):
    line: int
    end: int  # The line after the closing fence.
    info: str
    code: str
    disabled: str | None = None


class Heading(NamedTuple):
    line: int
    level: int
    text: str
    at_margin: bool = True  # Written as `#`s in column 0 and then a space or tab.
    hidden_in: str | None = None


class Outline(NamedTuple):
    fences: list[Fence]
    headings: list[Heading]

    def title(self, before: float = math.inf) -> str:
        """The first visible `# ` heading above the line `before`; empty if there is none."""
        titles = (each for each in self.headings if each.level == 1 and each.at_margin and not each.hidden_in)
        return next((each.text for each in titles if each.line < before), "")


def is_hidden(disabled: str | None) -> bool:
    """Whether a fence is disabled because HTML hides it. Such a fence is not part of its step."""
    return bool(disabled and disabled.startswith(HIDDEN_IN))


def plain_outline(text: str, first_line: int) -> Outline | None:
    """A shortcut that halves a library's loading time. Returns None if the parser might disagree."""
    found, offset, end = Outline([], []), 0, first_line
    while part := _PLAIN.match(text, offset):
        end += text.count("\n", offset, part.end())
        offset = part.end()
        indent, info, code, hashes, title = part.groups()
        if hashes:
            found.headings.append(Heading(end - 1, len(hashes), title))
        elif code is None:
            return found
        elif indent and not _ends_in_item(text[part.start() : part.start("indent")], indent):
            return None
        else:
            code = f"\n{code}".replace(f"\n{indent}", "\n")[1:]
            found.fences.append(Fence(end - 2 - code.count("\n"), end, info.strip(), code))
    return None


def _ends_in_item(prose: str, indent: str) -> bool:
    item = _OPEN_ITEM.search(prose)
    return bool(item and len(item["marker"]) == len(indent))
