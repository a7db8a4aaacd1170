"""The outline of any markdown text, as the parser finds it."""

from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from runsheets.errors import Unparsable
from runsheets.runbook.markdown import new_parser
from runsheets.runbook.outline import CUT_SHORT, HIDDEN_IN, NEVER_CLOSED, Fence, Heading, Outline


def parsed_outline(text: str, first_line: int, hidden_in: str | None = None) -> Outline:
    parser = _parser(html=not hidden_in)
    tokens: list[Token] = []
    parser.block.parse(text, parser, {}, tokens)  # Blocks only: what is inline cannot change them.
    found = Outline([], [])
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            disabled = f"{HIDDEN_IN} {hidden_in}" if hidden_in else _left_open(token, end - start)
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
