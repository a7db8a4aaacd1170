"""The fences and headings of a markdown text, those that a reader cannot see included."""

import math
import re
from typing import NamedTuple

NEVER_CLOSED = "its fence is never closed"
CUT_SHORT = "its quote or list item ends before its fence is closed"
HIDDEN_IN = "it is inside"

# The forms that mean the same whatever stands before them. Anything else is for the parser.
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
# A list item at the margin that holds one paragraph so far. A fence as far in as its text belongs to it.
_OPEN_ITEM = re.compile(
    r"""(?:\A\n?|\n\n) (?P<marker>(?:[-*+]|[0-9]{1,2}[.)])[ ]) (?:\*\*|`)? [^\W\d_] .*\n
        (?>(?: [ ]{0,4} [^\W\d_] .*\n )*) \n*+ \Z
    """,
    re.VERBOSE,
)


class Fence(NamedTuple):
    line: int
    end: int  # The line after its last.
    info: str
    code: str
    disabled: str | None = None


class Heading(NamedTuple):
    line: int
    level: int
    text: str
    at_margin: bool = True  # Written as hashes in column 0 and a blank.
    hidden_in: str | None = None


class Outline(NamedTuple):
    fences: list[Fence]
    headings: list[Heading]

    def title(self, before: float = math.inf) -> str:
        """The first `# ` heading above a line that a reader can see; empty if there is none."""
        titles = (each for each in self.headings if each.level == 1 and each.at_margin and not each.hidden_in)
        return next((each.text for each in titles if each.line < before), "")


def is_hidden(disabled: str | None) -> bool:
    """Whether a fence is disabled for being commented out, and so is no part of its step."""
    return bool(disabled and disabled.startswith(HIDDEN_IN))


def plain_outline(text: str, first_line: int) -> Outline | None:
    """A shortcut that halves the time to load a library. It declines a text unless the parser must agree."""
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
