"""What a word of shell would become, where variables and the names of files are enough to tell."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from itertools import islice
from typing import Literal, NamedTuple

from runsheets import limits

_PART = re.compile(
    r"""'(?P<single>[^']*+)'
      | "(?P<double>(?>(?:[^"\\$`]++|\\.|\$\{[^{}]*+\}|\$(?![{(\[]))*))"
      | \\(?P<escaped>.)
      | (?P<variable>\$(?:[A-Za-z_]\w*+|[0-9]|\{(?>(?:[^{}]++|\{[^{}]*+\})*)\}))
      | (?P<plain>[^'"\\$`]++|\$(?![\w({\['"@*#?$!-]))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_IN_DOUBLE = re.compile(
    r"""\\(?P<escaped>["\\$`\n])
      | (?P<variable>\$(?:[A-Za-z_]\w*+|[0-9]|\{[^{}]*+\}))
      | (?P<plain>[^\\$]++|\\|\$(?![@*#?$!-]))""",
    re.VERBOSE | re.ASCII,
)
_VARIABLE = re.compile(r"([A-Za-z_]\w*|[0-9]+)(?:(:?[-=+?]|##?|%%?)(.*))?", re.DOTALL | re.ASCII)
_BRACES = re.compile(
    r"""'[^']*+' | "[^"]*+" | \\. | \$\{[^{}]*+\}
      | \{(?: (?P<first>0|[1-9][0-9]{0,8})\.\.(?P<last>0|[1-9][0-9]{0,8})
            | (?P<list>[^{}'",]*+,[^{}'"]*+)
            | (?P<other>(?=[^}]*(?:,|\.\.)|[^}]*\{)) ) (?(other)|\})""",
    re.VERBOSE | re.DOTALL,
)
_TILDE = re.compile(r"~([^/'\"\\$]*)(?=/|\Z)")
_BLANKS = re.compile(r"([ \t\n]+)")
_LONGEST = 4096  # No path is longer, and this bounds the work on a word.


class UnknownError(Exception):
    """Only running the code would tell."""


class _Piece(NamedTuple):
    text: str
    kind: Literal["quoted", "bare", "value"]  # A value outside quotes is split at blanks.


class Expander(NamedTuple):
    """Its methods raise UnknownError, and so may its functions."""

    value_of: Callable[[str], str | None]  # None is a variable that is not set.
    directory: Callable[[], str]
    planned: Collection[str]  # Files that the script may have made by now, which a pattern could match.

    def text(self, word: str) -> str:
        """As on the right of an assignment."""
        return _joined(self._pieces(word))

    def fields(self, word: str) -> list[str]:
        """As an argument."""
        words = _at_most(_without_braces(word)) if "{" in word else [word]
        split = (field for each in words for field in self._split(self._pieces(each)))
        return _at_most(name for field in split for name in self._matches(field))

    def _pieces(self, word: str) -> list[_Piece]:
        if len(word) > _LONGEST or word.startswith(("<(", ">(")):
            raise UnknownError
        pieces = []
        if tilde := _TILDE.match(word):
            home = os.path.expanduser(tilde[0]) if tilde[1] else self.value_of("HOME")
            if not home or home.startswith("~"):
                raise UnknownError
            pieces, word = [_Piece(home, "quoted")], word[tilde.end() :]
        for kind, text in _parts(_PART, word):
            if kind == "double":
                inner = (self._part(*part) for part in _parts(_IN_DOUBLE, text))
                pieces.append(_Piece("".join(_joined(each) for each in inner), "quoted"))
            else:
                pieces += self._part(kind, text)
        if sum(len(piece.text) for piece in pieces) > limits.VALUE:
            raise UnknownError
        return pieces

    def _part(self, kind: str, text: str) -> list[_Piece]:
        if kind == "variable":
            return self._variable(text[2:-1] if text[1] == "{" else text[1:])
        if kind == "escaped" and text == "\n":
            return []
        return [_Piece(text, "bare" if kind == "plain" else "quoted")]

    def _variable(self, text: str) -> list[_Piece]:
        if not (found := _VARIABLE.fullmatch(text)):
            raise UnknownError
        value, operator, word = self.value_of(found[1]), found[2] or "", found[3]
        is_set = bool(value) if operator.startswith(":") else value is not None
        if operator.endswith(("#", "%")):
            value = _trimmed(value or "", operator, _pattern(self._pieces(word)))
        elif operator.endswith("+"):
            return self._pieces(word) if is_set else []
        elif operator.endswith("?") and not is_set:
            raise UnknownError
        elif operator and not is_set:
            return self._pieces(word)
        return [_Piece(value or "", "value")]

    def _split(self, pieces: list[_Piece]) -> Iterator[list[_Piece]]:
        separators = self.value_of("IFS") if any(piece.kind == "value" for piece in pieces) else ""
        field: list[_Piece] = []
        for piece in pieces:
            if piece.kind == "value" and separators is not None:
                if any(each in piece.text for each in separators):
                    raise UnknownError
                field += [piece] * bool(piece.text)
            elif piece.kind == "value":
                for text in filter(None, _BLANKS.split(piece.text)):
                    if not _BLANKS.match(text):
                        field.append(_Piece(text, "value"))
                    elif field:
                        yield field
                        field = []
            else:
                field.append(piece)
        if field:
            yield field

    def _matches(self, field: list[_Piece]) -> list[str]:
        if not any(piece.kind != "quoted" and glob.has_magic(piece.text) for piece in field):
            return [_joined(field)]
        pattern = _pattern(field)
        root = "/" if os.path.isabs(pattern) else self.directory()
        found = set(_at_most(glob.iglob(pattern, root_dir=root)))
        whole = os.path.normpath(os.path.join(glob.escape(root), pattern))
        beyond = [] if os.path.isdir(root) else _at_most(glob.iglob(whole))  # The script is to make `root`.
        for path in (*self.planned, *beyond):
            if path.count("/") == whole.count("/") and fnmatchcase(path, whole):
                found.add(path if os.path.isabs(pattern) else os.path.relpath(path, root))
        if not found:  # An earlier command may yet make what it is to match.
            raise UnknownError
        return sorted(found)


def _parts(pattern: re.Pattern[str], text: str) -> Iterator[tuple[str, str]]:
    index = 0
    while index < len(text):
        if not (found := pattern.match(text, index)) or not found.lastgroup:
            raise UnknownError
        yield found.lastgroup, found[found.lastgroup]
        index = found.end()


def _without_braces(word: str) -> Iterator[str]:
    if len(word) > _LONGEST:
        raise UnknownError
    for found in _BRACES.finditer(word):
        if found["other"] is not None:
            raise UnknownError
        if found["list"] is not None:
            choices = _at_most(iter(found["list"].split(",")))
        elif found["first"]:
            step = 1 if int(found["first"]) <= int(found["last"]) else -1
            choices = _at_most(map(str, range(int(found["first"]), int(found["last"]) + step, step)))
        else:
            continue
        for choice in choices:
            for rest in _without_braces(word[found.end() :]):
                yield word[: found.start()] + choice + rest
        return
    yield word


def _at_most(texts: Iterator[str]) -> list[str]:
    if len(found := list(islice(texts, limits.SAVED_FILES + 1))) > limits.SAVED_FILES:
        raise UnknownError
    return found


def _joined(pieces: list[_Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _pattern(pieces: list[_Piece]) -> str:
    texts = (glob.escape(text) if kind == "quoted" else text.replace("[^", "[!") for text, kind in pieces)
    return "".join(texts)


def _trimmed(value: str, operator: str, pattern: str) -> str:
    """As by `${value%pattern}` and its like."""
    if len(value) > _LONGEST:
        raise UnknownError
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        removed, kept = (value[:cut], value[cut:]) if "#" in operator else (value[cut:], value[:cut])
        if fnmatchcase(removed, pattern):
            return kept
    return value
