"""The one markdown parser: it finds the blocks and renders the page, so the two cannot disagree.

To render a step, take `new_parser()`, add inline plugins and render rules (a block rule could move a fence),
and parse `step.body`. `block_of(step, token)` returns the Block of each `fence` token, matched by line.
Indented code is a `fence` token too, with no markup, since an adopted file may offer it as a block.
A Block that no token matches is hidden in raw HTML, and is disabled.

Raw HTML comes through as `html_block` and `html_inline` tokens. It is untrusted: the renderer must
sanitise it, in such a way that an unclosed tag cannot hide a fence that follows.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, fence, html_block, table
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from runsheets import limits
from runsheets.errors import Unparsable
from runsheets.runbook.model import Block, Step
from runsheets.runbook.outline import CUT_SHORT, HIDDEN_IN, NEVER_CLOSED, Fence, Heading, Outline

STEP_HEADING = re.compile(r"##[ \t]")

# HTML blocks that end at their own closing mark, even past blank lines. All others end at a blank line.
_VERBATIM_HTML = re.compile(r"<(?:[!?]|(?:script|pre|style|textarea)(?![^\s>]))", re.IGNORECASE)
_RUN_ON_QUOTES = 100
_MKDOCS_CONTAINER = re.compile(r'(?:===[!+]? "|(?:!!!|\?\?\?\+?) \w)')  # A tab or an admonition.
_MKDOCS_LEVELS = 3
# Too many bullets on one line, followed by text, without which it would be a horizontal rule.
_TOO_MANY_MARKERS = re.compile(rf"(?:[-*] ){{{limits.NESTING_LEVELS + 1}}}[-* ]*+[^\t\n]")


def new_parser(*, html: bool = True) -> MarkdownIt:
    """CommonMark with tables and strikethrough. Parsing can raise Unparsable, but not for a loaded step."""
    # markdown-it counts a list as two levels. Set its limit so that ours is reached first.
    parser = MarkdownIt("commonmark", {"html": html, "maxNesting": 2 * limits.NESTING_LEVELS + 4})
    parser.enable("strikethrough")
    rules = parser.block.ruler
    rules.before("code", "nesting", _refuse_deep_nesting)
    rules.before("paragraph", "run_on_quotes", _refuse_run_on_quotes, {"alt": ["blockquote"]})
    rules.at("html_block", _html_block, {"alt": ["paragraph", "reference", "blockquote"]})
    # In its usual place, first, the table rule would take a fence or heading that holds a `|`.
    rules.before("lheading", "late_table", table, {"alt": ["paragraph", "reference"]})
    parser.core.ruler.after("block", "indented", _indented_as_fences)
    rules.getRules("")  # Compile the rules now: threads that race to do it can see half a list.
    return parser


_shared_parser = cache(new_parser)


def block_of(step: Step, token: Token) -> Block | None:
    """The Block of a `fence` token of `step.body`; None for a fence that is only text."""
    return step.blocks_by_line.get(step.body_line + token.map[0]) if token.map else None


def _indented_as_fences(state: StateCore) -> None:
    state.tokens[:] = _open_indented(state.tokens, state.md, _MKDOCS_LEVELS)


def _open_indented(tokens: list[Token], parser: MarkdownIt, levels: int) -> Iterator[Token]:
    """What is indented under an MkDocs tab is markdown, though CommonMark reads it as code."""
    for index, token in enumerate(tokens):
        if token.type != "code_block":
            yield token
            continue
        above = tokens[index - 2] if index > 1 and tokens[index - 1].type == "paragraph_close" else None
        if levels and above and _MKDOCS_CONTAINER.match(above.content):
            with contextlib.suppress(Unparsable):
                yield from _open_indented(_contents(token, parser), parser, levels - 1)
                continue
        yield token.copy(type="fence")


def _contents(code: Token, parser: MarkdownIt) -> list[Token]:
    tokens: list[Token] = []
    parser.block.parse(code.content, parser, {}, tokens)
    for token in tokens:
        token.level += code.level
        if token.map and code.map:
            token.map = [line + code.map[0] for line in token.map]
    return tokens


def _refuse_deep_nesting(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    # Looking ahead spares markdown-it from scanning one long line of markers again at each level.
    at = state.bMarks[start] + state.tShift[start]
    if _TOO_MANY_MARKERS.match(state.src, at) or _depth(state) > limits.NESTING_LEVELS:
        raise Unparsable(
            f"lists and quotes are nested over the limit of {limits.NESTING_LEVELS} levels", start
        )
    return False


def _depth(state: StateBlock) -> int:
    if state.level <= limits.NESTING_LEVELS:
        return state.level
    # A list and its item are two levels to markdown-it and one to us, so count the open tokens.
    counted, depth = state.env.get("nesting", (0, 0))
    depth += sum(token.nesting for token in state.tokens[counted:] if token.tag in ("blockquote", "li"))
    state.env["nesting"] = len(state.tokens), depth
    return int(depth)


def _refuse_run_on_quotes(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Each quote looks ahead to the next blank line, so the time for a long run of them is quadratic."""
    if silent:
        looks = state.env.setdefault("looks_ahead", {})
        looks[start] = looks.get(start, 0) + 1
        if looks[start] > _RUN_ON_QUOTES:
            raise Unparsable(f"over {_RUN_ON_QUOTES} quotes have no blank line between them; add some", start)
    return False


def _html_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """CommonMark's rule, except that a fence or step heading ends an HTML block, unless in a comment."""
    if silent or state.src[state.bMarks[start] + state.tShift[start]] != "<":
        return html_block(state, start, end, silent)
    verbatim = _VERBATIM_HTML.match(_line(state, start))
    if not html_block(state, start, end if verbatim else start + 1, False):
        return False
    token = state.tokens[-1]
    line, in_comment = state.line, _ends_in_comment(token.content, False)
    while line < end and (in_comment or not (verbatim or _ends_html(state, line, end))):
        in_comment = _ends_in_comment(_line(state, line), in_comment)
        line += 1
    state.line, token.map = line, [start, line]
    token.content = state.getLines(start, line, state.blkIndent, True)
    if in_comment:
        token.content += "-->\n"  # Close the comment, or it would hide what follows its quote.
    return True


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _ends_html(state: StateBlock, line: int, end: int) -> bool:
    return (
        state.isEmpty(line)
        or state.sCount[line] < state.blkIndent
        or bool(STEP_HEADING.match(state.src, state.bMarks[line]))
        or fence(state, line, end, True)
    )


def _ends_in_comment(html: str, starts_in_comment: bool) -> bool:
    opened, closed = html.rfind("<!--"), html.rfind("-->")
    return starts_in_comment if opened == closed else opened > closed


def parsed_outline(text: str, first_line: int, hidden_in: str | None = None) -> Outline:
    """The outline of any markdown text. `hidden_in` names the HTML that the text is inside."""
    parser = _shared_parser(html=not hidden_in)
    tokens: list[Token] = []
    parser.block.parse(text, parser, {}, tokens)  # Blocks only: what is inline cannot change them.
    found = Outline([], [])
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "fence":
            disabled = f"{HIDDEN_IN} {hidden_in}" if hidden_in else unclosed_reason(token, end - start)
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
    return Outline(
        found.fences, [_with_at_margin(each, lines[each.line - first_line]) for each in found.headings]
    )


def _with_at_margin(heading: Heading, line: str) -> Heading:
    hashes = "#" * heading.level
    return heading._replace(at_margin=line.startswith((f"{hashes} ", f"{hashes}\t")))


def unclosed_reason(token: Token, length: int) -> str | None:
    """Why a fence is not closed, or None. A closed fence has two lines more than its code."""
    if length == token.content.count("\n") + 2:
        return None
    return CUT_SHORT if token.level else NEVER_CLOSED


def _hidden_outline(html: str, first_line: int, start: int) -> Outline:
    try:
        return parsed_outline(html, first_line + start, "an HTML comment" if "<!--" in html else "raw HTML")
    except Unparsable as error:
        raise Unparsable(str(error), start + error.line) from None
