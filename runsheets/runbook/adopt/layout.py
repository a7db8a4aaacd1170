"""What only adopting needs of a step's markdown: code that has no language, and its numbered list."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from runsheets.errors import Unparsable
from runsheets.runbook.adoption import Item
from runsheets.runbook.blocks import KINDS
from runsheets.runbook.markdown import new_parser, unclosed_reason
from runsheets.runbook.outline import Fence
from runsheets.runbook.steps import Draft

_NUMBERED = re.compile(r"^ {0,3}[0-9]{1,9}[.)]\s", re.MULTILINE)


@cache
def _parser() -> MarkdownIt:
    parser = new_parser()
    parser.core.ruler.enableOnly(["block", "indented"])
    parser.core.ruler.getRules("")  # Compile the rules now, as `new_parser` does.
    return parser


class Layout:
    def __init__(self, draft: Draft) -> None:
        self._draft, body = draft, draft.body
        self._fences = {fence.line: fence for fence in draft.fences}
        self._tokens: list[Token] = []
        is_indented = "    " in body or "\t" in body
        if is_indented or (draft.fences and _NUMBERED.search(body)) or not all(f.info for f in draft.fences):
            try:
                self._tokens = _parser().parse(body if body.endswith("\n") else f"{body}\n")
            except Unparsable:  # The page then shows the step as plain text.
                return

    def unlabelled(self) -> Iterator[Fence]:
        """The code that a native runbook has no block for, where the page shows it whole."""
        labelled = {fence.line for fence in self._draft.fences if fence.info}
        for token in (each for each in self._tokens if each.type == "fence"):
            line, end = self._span(token)
            is_whole = not (token.markup and unclosed_reason(token, end - line))
            if is_whole and line not in labelled and set(token.info.split()[1:]).isdisjoint(KINDS):
                yield Fence(line, end, token.info.strip(), token.content)

    def _lists(self) -> Iterator[list[Item]]:
        """The items of each numbered list that is not inside anything."""
        items: list[Item] = []
        first = 1
        for index, token in enumerate(self._tokens):
            if token.type == "ordered_list_open" and not token.level:
                items, first = [], int(token.attrs.get("start", 1))
            elif token.type == "list_item_open" and token.level == 1 and token.info:
                opening = self._tokens[index + 1 : index + 3]
                text = opening[1].content if opening[0].type == "paragraph_open" else ""
                items.append(Item(first + len(items), " ".join(text.split()), *self._span(token)))
            elif token.type == "ordered_list_close" and not token.level:
                yield items

    def items_around(self, lines: Sequence[int]) -> tuple[Item, ...]:
        """The one numbered list that holds all of these lines, if there is one.

        A fence at the margin ends a list, so lists whose numbers follow on count as one.
        """
        joined: list[list[Item]] = []
        for items in self._lists():
            if joined and joined[-1][-1].number + 1 == items[0].number:
                joined[-1][-1] = joined[-1][-1]._replace(end=items[0].line)
                joined[-1] += items
            else:
                joined.append(items)
        for items in (each for each in joined if len(each) > 1 and lines and each[0].line <= lines[0]):
            last, lone = items[-1], self._fence_at(items[-1].end)
            if lines[-1] < (end := lone.end if lone else last.end):
                return (*items[:-1], last._replace(end=end))
        return ()

    def _fence_at(self, line: int) -> Fence | None:
        return self._fences.get(line) or self._fences.get(line + 1)

    def _span(self, token: Token) -> tuple[int, int]:
        start, end = token.map or (0, 0)
        return self._draft.body_line + start, self._draft.body_line + end
