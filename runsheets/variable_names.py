"""The names of environment variables, and `$NAME` in text that no shell reads."""

import re
from collections.abc import Iterator

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
REFERENCE = re.compile(rf"\$(?:\{{({VARIABLE_NAME.pattern})\}}|({VARIABLE_NAME.pattern}))")


def mentioned(*texts: str) -> list[str]:
    """The name of each `$NAME`, once."""
    return list(dict.fromkeys(braced or bare for text in texts for braced, bare in REFERENCE.findall(text)))


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    """The plain text and the name of each `$NAME`, in order, and whether each is a name."""
    return ((piece, at % 3 > 0) for at, piece in enumerate(REFERENCE.split(text)) if piece)
