"""Footnotes, which are drawn where they are written, and only if they move no fence."""

import contextlib
import re

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from runsheets.errors import Unparsable

_ENDLESS_LABEL = re.compile(r"\[\^[^ \n\]]{100}")  # The plugin's time for many of these is quadratic.


def parse(parser: MarkdownIt, text: str) -> list[Token]:
    """The blocks were found without the footnote rule, so its reading counts only where it agrees."""
    plain = parser.parse(text)
    if "[^" in text and not _ENDLESS_LABEL.search(text):
        with contextlib.suppress(Unparsable):
            noted = parser.use(footnote_plugin, inline=False, move_to_end=False).parse(text)
            if _fences(noted) == _fences(plain):
                return noted
    return plain


def _fences(tokens: list[Token]) -> list[tuple[object, ...]]:
    return [(token.map, token.info, token.content) for token in tokens if token.type == "fence"]
