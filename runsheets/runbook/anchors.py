"""The anchors that GitHub gives to headings."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it.token import Token


def anchor_of(heading: str) -> str:
    kept = (
        char
        for char in heading.strip().lower()
        if char.isalnum() or char in "_- " or unicodedata.category(char).startswith("M")
    )
    return "".join(kept).replace(" ", "-")


def heading_ids(tokens: Sequence[Token]) -> Iterator[tuple[int, str, str]]:
    """The index, the text and the anchor of each heading. A repeated anchor gets a number."""
    seen = Counter[str]()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            children = tokens[index + 1].children or ()
            text = "".join(each.content for each in children if each.type in ("text", "code_inline"))
            if anchor := anchor_of(text):
                yield index, text, f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
                seen[anchor] += 1
