"""YAML with every scalar kept as it was typed: `010`, `1.10` and `yes` stay text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import yaml

from runsheets import limits
from runsheets.errors import Error

Value: TypeAlias = "str | list[Value] | Fields | None"

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # What YAML's marks count.
_QUOTATION = re.compile(r"""(?:, but (?:found|got) |(?<=character )['"]|(?<=handle )['"]).*""")
_TOO_DEEP = f"is nested over the limit of {limits.NESTING_LEVELS} levels"
_HASH_WORD = re.compile(r"[ \t]+#[^\s#]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class YamlError(Error):
    """The message follows the name of what was read, and never quotes it: `is not valid YAML: ...`."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line  # The line in the YAML text, from 1.


class Pair(NamedTuple):
    key: str
    value: Value
    key_end: Any  # PyYAML's marks, whose class depends on the parser.
    value_end: Any


class _Source:
    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(found.end() for found in _LINE_BREAK.finditer(self.text)), len(self.text)]

    def offset(self, mark: Any) -> int:
        # Not mark.index, which counts bytes in some builds of libyaml.
        return int(self._line_starts[mark.line] + mark.column)


_NO_SOURCE = _Source("")


class Fields(dict[str, Value]):
    """A mapping, in which the last of a repeated key wins, that knows where its values are."""

    __slots__ = ("_source", "pairs")

    def __init__(self, source: _Source = _NO_SOURCE) -> None:
        self._source = source
        self.pairs: list[Pair] = []  # All of them, repeated keys too.

    def line(self, key: str) -> int:
        """The line of a key, from 1."""
        return int(self._pair(key).key_end.line) + 1

    def span(self, pair: Pair) -> tuple[int, int]:
        """The offsets in the text from the end of a key to the end of its value."""
        return self._source.offset(pair.key_end), self._source.offset(pair.value_end)

    def typed(self, key: str) -> str:
        """A value as it was typed, with any quotes or brackets."""
        start, end = self.span(self._pair(key))
        return self._source.text[start:end].partition(":")[2].strip()

    def lines_cut_at_hash(self) -> Iterator[int]:
        """The lines of the whole text where YAML takes the end of an unquoted value for a comment.

        `#ops` is likely to be part of the value, and `# ops` to be a comment.
        """
        for token in yaml.scan(text := self._source.text, _Parser):
            plain = type(token) in (yaml.ValueToken, yaml.BlockEntryToken) or getattr(token, "plain", False)
            if plain and _HASH_WORD.match(text, self._source.offset(token.end_mark)):
                yield token.end_mark.line + 1

    def _pair(self, key: str) -> Pair:
        return [pair for pair in self.pairs if pair.key == key][-1]


def read_mapping(text: str) -> Fields:
    """The mapping that a text holds; an empty text holds an empty one. Aliases and tags are refused."""
    try:
        value = _Reader(text).document()
    except yaml.MarkedYAMLError as error:
        raise _to_yaml_error(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(max(error.character, 0))), 0)) + 1
        raise YamlError("is not valid YAML: it holds a control character", line) from None
    except (ValueError, OverflowError):
        raise YamlError("is not valid YAML: an escape names no character") from None
    if value is None:
        return Fields()
    if not isinstance(value, Fields):
        raise YamlError("must be a YAML mapping")
    return value


def _to_yaml_error(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    lines = _LINE_BREAK.split(text.rstrip())
    # For a quote or bracket left open, the place to look is where it was opened.
    opened = error.context_mark and re.search("flow (seq|map)|quoted|simple key", error.context or "")
    mark = error.context_mark if opened else error.problem_mark
    line = min(mark.line, len(lines) - 1) if mark else 0
    problem = _QUOTATION.sub("", error.problem or "").strip()
    if "nesting depth" in problem:  # libyaml looks ahead, and can reach its own limit before ours.
        return YamlError(_TOO_DEEP, line + 1)
    if re.match(r" *\t", lines[line]):
        problem = "it is indented with a tab; use spaces"
    return YamlError(f"is not valid YAML: {problem}", line + 1)


class _Reader:
    """Builds values from the parser's events, which is where depth and aliases can be refused early."""

    def __init__(self, text: str) -> None:
        self._source = _Source(text)
        self._next: Any = _Parser(text).get_event
        self._end: Any = None  # Where the latest value ended.

    def document(self) -> Value:
        self._next()
        if type(self._next()) is yaml.StreamEndEvent:
            return None
        value = self._value(self._next(), 1)
        self._next()
        if type(event := self._next()) is not yaml.StreamEndEvent:
            raise YamlError("must be one YAML document", event.start_mark.line + 1)
        return value

    def _value(self, event: Any, depth: int) -> Value:
        kind = type(event)
        if kind is yaml.AliasEvent:
            raise YamlError("may not use YAML aliases (& and *)", event.start_mark.line + 1)
        if event.tag:
            raise YamlError("may not use YAML tags (!); quote the value", event.start_mark.line + 1)
        if kind is yaml.ScalarEvent:
            self._end = event.end_mark
            if event.style:
                return _unescaped(event.value)
            return None if event.value in _NULLS else event.value
        if depth > limits.NESTING_LEVELS:
            raise YamlError(_TOO_DEEP, event.start_mark.line + 1)
        value, last = self._list(depth) if kind is yaml.SequenceStartEvent else self._mapping(depth)
        if event.flow_style:
            self._end = last.end_mark
        return value

    def _list(self, depth: int) -> tuple[Value, Any]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items, event

    def _mapping(self, depth: int) -> tuple[Value, Any]:
        fields = Fields(self._source)
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, key_end = as_text(self._value(event, depth + 1)), self._end
            value = fields[key] = self._value(self._next(), depth + 1)
            fields.pairs.append(Pair(key, value, key_end, self._end))
        return fields, event


def _unescaped(text: str) -> str:
    """Refuse surrogates and drop NULs: an escape can produce them, and no path or variable can hold them."""
    if _SURROGATE.search(text):
        raise ValueError
    return text.replace("\0", "")


def as_text(value: Value) -> str:
    """A value where text is wanted, so that a list item `Access: prod` reads as it was meant."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    return ", ".join(f"{key}: {as_text(item)}" for key, item in value.items()) if value else ""


def as_texts(value: Value) -> tuple[str, ...]:
    """A value where a list is wanted: a scalar is a list of one."""
    if value is None:
        return ()
    return tuple(map(as_text, value)) if isinstance(value, list) else (as_text(value),)


def as_boolean(value: Value) -> bool | None:
    """True or false in any of YAML's words, quoted or not; None for other text. No value is false."""
    if value is None:
        return False
    word = value.strip().lower() if isinstance(value, str) else None
    return True if word in ("true", "yes", "on") else False if word in ("false", "no", "off") else None
