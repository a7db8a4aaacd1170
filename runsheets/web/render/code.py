"""Code as HTML: highlighted, with invisible characters shown as code points."""

import functools
import re

from markupsafe import Markup, escape
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from runsheets import limits

_LONGEST_HIGHLIGHTED = 32 * limits.KIB
_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# Python calls these printable, but they draw nothing: joiners, fillers, variation selectors, blank braille.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]"
)
_CLASSES = (
    (token.Comment, "comment"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Keyword, "keyword"),
    (token.Name.Builtin, "keyword"),
    (token.Name.Tag, "keyword"),
    (token.Name.Variable, "variable"),
    (token.Name.Function, "variable"),
    (token.Generic.Prompt, "comment"),
    (token.Generic.Inserted, "string"),
    (token.Generic.Deleted, "number"),
)


def _is_invisible(character: str) -> bool:
    return not character.isprintable() or bool(_BLANK.match(character))


def has_unseen(text: str) -> bool:
    return any(map(_is_invisible, _NOT_PLAIN.findall(text)))


def reveal(text: object) -> Markup:
    """Escape `text`, and show its invisible, control and direction characters as code points."""

    def replacement(found: re.Match[str]) -> str:
        return f'<span class="unseen">U+{ord(found[0]):04X}</span>' if _is_invisible(found[0]) else found[0]

    return Markup(_NOT_PLAIN.sub(replacement, str(escape(text))))


def clause(text: str) -> Markup:
    """Our own words, with code in backticks."""
    pieces = enumerate(map(reveal, re.split("`([^`]+)`", text)))
    return Markup().join(Markup("<code>{}</code>").format(each) if n % 2 else each for n, each in pieces)


def highlight(code: str, language: str) -> Markup:
    code = code.removesuffix("\n")
    lexer = _lexer(language.lower()) if len(code) <= _LONGEST_HIGHLIGHTED else None
    pieces = [(kind, text) for _, kind, text in lexer.get_tokens_unprocessed(f"{code}\n")] if lexer else []
    if "".join(text for _, text in pieces) != f"{code}\n":  # Some lexers drop or move text.
        return reveal(code)
    while not pieces[-1][1]:
        pieces.pop()
    pieces[-1] = pieces[-1][0], pieces[-1][1][:-1]
    return Markup().join(_coloured(kind, text) for kind, text in pieces if text)


def _coloured(kind: token._TokenType, text: str) -> Markup:
    name = next((name for family, name in _CLASSES if token.is_token_subtype(kind, family)), None)
    return Markup('<span class="code-{}">{}</span>').format(name, reveal(text)) if name else reveal(text)


@functools.lru_cache(maxsize=256)  # Looking up an unknown name reads every installed package's plugins.
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None
