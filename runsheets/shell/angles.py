"""Tell a `<placeholder>` from the other things that angle brackets mean."""

import re

# Outside quotes nearly anything counts, since the shell would take it for two redirections.
_BARE = re.compile(r"<<\w[\w -]{0,78}>>|<(?![\s(]|/dev/)(?:[\w .,:/@'’()*+=?~-]|\|(?!\|)){1,100}(?<! )>")
_QUOTED = re.compile(
    r"""(?<!\(\?)(?<!\(\?P)(?<!\\)(?<!\\[gk])           # Not a group in a regular expression,
        (?!(?<=\w[ ])<[\w.-]{1,64}@[\w-]{1,64}\.)       # nor the address after a name.
        <[^\W\d_](?:[\w .,/@-] | :(?!//) | \|(?=\w) | [ ]\([\w ]{1,40}\)){0,99}(?<![ /])>""",
    re.VERBOSE,
)
_REDIRECTIONS = re.compile(r"<.* [12]>(?:[&>/\w]| /)|<\S*[./]\S* [12]>")
_COMPARISONS = re.compile(r"\w<.* (?:and|or) .*>[\w=]", re.IGNORECASE)
_CLOSING_TAG = re.compile(r"</([\w.:-]+)>")

# What programs print for a missing value, and HTML tags that are never closed.
_LITERAL = frozenset(
    {"none", "nil", "null", "unknown", "unset", "pending", "invalid", "no value", "defunct", "br", "hr", "p"}
)


def placeholder_at(line: str, index: int, *, bare: bool) -> str | None:
    found = (_BARE if bare else _QUOTED).match(line, index)
    if not found:
        return None
    if bare:
        return None if _REDIRECTIONS.match(line, index, found.end() + 2) else found[0]
    literal = found[0][1:-1] in _LITERAL or _COMPARISONS.match(line, max(0, index - 1), found.end() + 1)
    return None if literal else found[0]


def closed_tags(script: str) -> set[str]:
    """The names of the XML or HTML tags in a script."""
    return set(_CLOSING_TAG.findall(script))


def tag_name(placeholder: str) -> str:
    return placeholder[1:-1].partition(" ")[0]
