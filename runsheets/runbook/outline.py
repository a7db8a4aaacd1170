"""The fences and headings of a markdown text, those that a reader cannot see included."""

import math
import re
from functools import cache
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from runsheets.runbook.markdown import Unparsable, new_parser

NEVER_CLOSED = "its fence is never closed"
CUT_SHORT = "its quote or list item ends before its fence is closed"

# The forms that mean the same whatever stands before them. Anything else is for the parser.
_PLAIN = re.compile(
    r"""(?: \n                                                       # Blank lines, prose, shallow items
          | [ ]{0,8} (?:(?:[-*+>]|[0-9]{1,9}[.)])[ ])? (?:\*\*|`)? [^\W\d_] .*\n
          | <!-- [^<\n]* -->\n )*+                                   # and one-line comments, and then
        (?: ```(?P<info>[^`\n]*)\n (?P<code>(?:(?![ \t]*```).*\n)*+) ```\n  # a closed fence at the margin,
          | (?P<hashes>\#{1,6}) [ ] (?P<title>\S(?:.*\S)?) (?<!\#)\n     # a heading
          | \Z )                                                     # or the end.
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


def outline(text: str, first_line: int = 1) -> Outline:
    """Lines are counted from `first_line`, and by LF alone. Raises Unparsable."""
    if not text.endswith("\n"):
        text += "\n"
    return plain_outline(text, first_line) or parsed_outline(text, first_line)


def plain_outline(text: str, first_line: int) -> Outline | None:
    """A shortcut that halves the time to load a library. It declines a text unless the parser must agree."""
    found, offset, end = Outline([], []), 0, first_line
    while part := _PLAIN.match(text, offset):
        end += text.count("\n", offset, part.end())
        offset = part.end()
        info, code, hashes, title = part.groups()
        if hashes:
            found.headings.append(Heading(end - 1, len(hashes), title))
        elif code is not None:
            found.fences.append(Fence(end - 2 - code.count("\n"), end, info.strip(), code))
        else:
            return found
    return None


def parsed_outline(text: str, first_line: int, hidden_in: str | None = None) -> Outline:
    parser = _parser(html=not hidden_in)
    tokens: list[Token] = []
    parser.block.parse(text, parser, {}, tokens)  # Blocks only: what is inline cannot change them.
    found = Outline([], [])
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            disabled = f"it is inside {hidden_in}" if hidden_in else _left_open(token, end - start)
            fence = Fence(first_line + start, first_line + end, token.info.strip(), token.content, disabled)
            found.fences.append(fence)
        elif token.type == "heading_open":
            level, title = int(token.tag[1]), tokens[index + 1].content
            found.headings.append(Heading(first_line + start, level, title, hidden_in=hidden_in))
        elif token.type == "html_block" and end - start > 1:
            hidden = _hidden_outline(token.content, first_line, start)
            found.fences.extend(hidden.fences)
            found.headings.extend(hidden.headings)
    lines = text.split("\n")
    return Outline(found.fences, [_placed(each, lines[each.line - first_line]) for each in found.headings])


def _placed(heading: Heading, line: str) -> Heading:
    hashes = "#" * heading.level
    return heading._replace(at_margin=line.startswith((f"{hashes} ", f"{hashes}\t")))


def _left_open(token: Token, length: int) -> str | None:
    """markdown-it does not say; but a closed fence has two lines more than its code."""
    if length == token.content.count("\n") + 2:
        return None
    return CUT_SHORT if token.level else NEVER_CLOSED


def _hidden_outline(html: str, first_line: int, start: int) -> Outline:
    try:
        return parsed_outline(html, first_line + start, "an HTML comment" if "<!--" in html else "raw HTML")
    except Unparsable as error:
        raise Unparsable(str(error), start + error.line) from None


@cache
def _parser(*, html: bool) -> MarkdownIt:
    return new_parser(html=html)
