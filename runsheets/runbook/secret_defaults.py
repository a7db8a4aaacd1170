"""Blank the defaults of secret inputs in markdown, so that it can be stored, served or searched.

An environment's value is blanked too, unless it is known to be for an input that is not secret.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from runsheets.runbook import front_matter
from runsheets.textfile import Decoded, decode, read_file
from runsheets.yaml_text import Fields, Pair, Value, YamlError, as_boolean, as_text

_REVEALING = ("default", "choices")  # A secret's choices would give its default away.
_REVEALING_KEY = re.compile(r"""\b(?:default|choices|environments)["']?(?=[ \t]*:)""")
_NOT_LINE_END = re.compile(r"[^\r\n]+")


def public_bytes(path: str | Path) -> bytes:
    """A markdown file in its own encoding, with only the secret defaults changed. Raises TextError."""
    data = read_file(path)[0]
    return blank_bytes(data, decode(data))


def public_text(path: str | Path) -> str:
    """Like `public_bytes`, but as text with LF line ends. Raises TextError."""
    return blank_text(decode(read_file(path)[0]).text)


def public_yaml(path: str | Path) -> bytes:
    """A YAML file, less the values of inputs if it is a shared file of environments. Raises TextError."""
    data = read_file(path)[0]
    decoded = decode(data)
    try:
        spans = list(_value_spans(_shared_mappings(front_matter.parse(decoded.exact)), ()))
    except YamlError:
        return data
    return decoded.encode(_blank_spans(decoded.exact, spans)) if spans else data


def blank_shared_file(text: str, public: Collection[str]) -> str:
    """Only the environments, with the values of the `public` inputs. The text must be a YAML mapping."""
    top = front_matter.parse(text)
    others = [top.span(pair) for pair in top.pairs if pair.value and pair.key != "environments"]
    spans = list(_value_spans(_shared_mappings(top), public))
    return _blank_spans(text, spans + others * ("environments" in top))


def _shared_mappings(top: Fields) -> list[Value]:
    return _values(top, "environments") or [top]


def _values(mapping: Value, key: str | None = None) -> list[Value]:
    pairs = mapping.pairs if isinstance(mapping, Fields) else []
    return [pair.value for pair in pairs if key in (None, pair.key)]


def environment_inputs(environments: Value) -> Iterator[tuple[Fields, Pair]]:
    """Each value that an environment gives, even under a key that a later one overrides."""
    for inputs in (found for each in _values(environments) for found in _values(each, "inputs")):
        if isinstance(inputs, Fields):
            yield from ((inputs, pair) for pair in inputs.pairs)


def _value_spans(mappings: Iterable[Value], public: Collection[str]) -> Iterator[tuple[int, int]]:
    for fields, pair in (found for mapping in mappings for found in environment_inputs(mapping)):
        if pair.value and pair.key not in public:
            yield fields.span(pair)


def _public_inputs(top: Fields) -> set[str]:
    listed = top.get("inputs")
    inputs = [each for each in listed if isinstance(each, Fields)] if isinstance(listed, list) else []
    secrets = {as_text(each.get("name")) for each in inputs if _is_secret(each)}
    return {as_text(each.get("name")) for each in inputs} - secrets


def _is_secret(fields: Fields) -> bool:
    return any(pair.key == "secret" and as_boolean(pair.value) is not False for pair in fields.pairs)


def blank_bytes(data: bytes, decoded: Decoded, public: Collection[str] = ()) -> bytes:
    blanked = blank_text(decoded.exact, public)
    return data if blanked == decoded.exact else decoded.encode(blanked)


def blank_text(text: str, public: Collection[str] = ()) -> str:
    """Replace each secret default with `""`. Every other line keeps its number.

    `public` names inputs that are not secret, besides those that the text declares.
    """
    if not (span := front_matter.find_front_matter(text)):
        return text
    yaml = text[span.start : span.end]
    # A quoted key can be written with escapes.
    if "secret" not in yaml and "environments" not in yaml and "\\" not in yaml:
        return text
    blanked = _blank_yaml(yaml, public) if span.closed else _blank_unreadable(yaml)
    return text[: span.start] + blanked + text[span.end :]


def _blank_yaml(yaml: str, public: Collection[str]) -> str:
    try:
        top = front_matter.parse(yaml)
    except YamlError:
        return _blank_unreadable(yaml)
    values = _value_spans(_values(top, "environments"), {*public, *_public_inputs(top)})
    return _blank_spans(yaml, [*_secret_spans(top), *values])


def _blank_spans(yaml: str, spans: Iterable[tuple[int, int]]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:  # Otherwise it is inside the last one.
            parts += [yaml[done:start], ': ""', _NOT_LINE_END.sub("", yaml[start:end])]
            done = end
    return "".join(parts) + yaml[done:]


def _secret_spans(value: Value) -> Iterator[tuple[int, int]]:
    """Checks every mapping and repeated key: a default that a later one overrides is still a secret."""
    if isinstance(value, list):
        for item in value:
            yield from _secret_spans(item)
    elif isinstance(value, Fields):
        secret = _is_secret(value)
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
