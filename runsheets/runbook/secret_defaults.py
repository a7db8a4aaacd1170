"""Blank the defaults of secret inputs in markdown, so that it can be stored, served or searched."""

import re
from collections.abc import Iterator
from pathlib import Path

from runsheets.runbook import front_matter
from runsheets.textfile import Decoded, decode, read_file
from runsheets.yaml_text import Fields, Value, YamlError, as_boolean

_REVEALING = ("default", "choices")  # A secret's choices would give its default away.
_REVEALING_KEY = re.compile(r"""\b(?:default|choices)["']?(?=[ \t]*:)""")
_NOT_LINE_END = re.compile(r"[^\r\n]+")


def public_bytes(path: str | Path) -> bytes:
    """A markdown file in its own encoding, with only the secret defaults changed. Raises TextError."""
    data = read_file(path)[0]
    return blank_bytes(data, decode(data))


def public_text(path: str | Path) -> str:
    """Like `public_bytes`, but as text with LF line ends. Raises TextError."""
    return blank_text(decode(read_file(path)[0]).text)


def blank_bytes(data: bytes, decoded: Decoded) -> bytes:
    blanked = blank_text(decoded.exact)
    return data if blanked == decoded.exact else decoded.encode(blanked)


def blank_text(text: str) -> str:
    """Replace each secret default with `""`. Every other line keeps its number."""
    if not (span := front_matter.find_front_matter(text)):
        return text
    yaml = text[span.start : span.end]
    if "secret" not in yaml and "\\" not in yaml:  # A quoted key can be written with escapes.
        return text
    blanked = _blank_yaml(yaml) if span.closed else _blank_unreadable(yaml)
    return text[: span.start] + blanked + text[span.end :]


def _blank_yaml(yaml: str) -> str:
    try:
        spans = sorted(_secret_spans(front_matter.parse(yaml)))
    except YamlError:
        return _blank_unreadable(yaml)
    parts, done = [], 0
    for start, end in spans:
        parts += [yaml[done:start], ': ""', _NOT_LINE_END.sub("", yaml[start:end])]
        done = end
    return "".join(parts) + yaml[done:]


def _secret_spans(value: Value) -> Iterator[tuple[int, int]]:
    """Checks every mapping and repeated key: a default that a later one overrides is still a secret."""
    if isinstance(value, list):
        for item in value:
            yield from _secret_spans(item)
    elif isinstance(value, Fields):
        secret = any(pair.key == "secret" and as_boolean(pair.value) is not False for pair in value.pairs)
        for pair in value.pairs:
            if not (secret and pair.key in _REVEALING):
                yield from _secret_spans(pair.value)
            elif pair.value:
                yield value.span(pair)


def _blank_unreadable(yaml: str) -> str:
    """In broken YAML the end of a value is unknown, so remove everything after the first default."""
    first = _REVEALING_KEY.search(yaml)
    if not (first and "secret" in yaml):
        return yaml
    note = ': "" # The rest is withheld: it cannot be parsed, and may hold a secret.'
    return yaml[: first.end()] + note + _NOT_LINE_END.sub("", yaml[first.end() :])
