"""Quote the values in an attribute comment that people write bare, and that YAML would cut up.

A condition has commas, brackets and quotes of its own, and `${NAME}` has braces.
"""

import re
from collections.abc import Iterator

_KEY = re.compile(r"""\s*+["']?([\w-]++)["']?[ \t]*+:\s++""")
_DOUBLE = r'"(?>(?:[^"\\]|\\.)*)"'
_YAML_QUOTED = re.compile(rf"{_DOUBLE}|'(?>(?:[^']|'')*)'", re.DOTALL)
# In YAML a quote counts only at the start of a value, so an apostrophe in a title opens nothing.
_YAML_TOKEN = re.compile(rf"(?:\A|(?<=[:,\[{{]))\s*+(?:{_YAML_QUOTED.pattern})|[,\[\]{{}}]", re.DOTALL)
_JINJA_TOKEN = re.compile(rf"""{_DOUBLE}|'(?>(?:[^'\\]|\\.)*)'|["'].*|[,\[\](){{}}]""", re.DOTALL)
_BARE_VALUE = re.compile(r"(?>(?:\$\{\w+\}|(?!:\s|\s#)[^{}\[\]])+)")


def quote_values(text: str) -> str:
    """The same attributes, on the same lines, as the inside of a YAML flow mapping."""
    if "when" not in text and "with" not in text:
        return text
    pieces, at = [], 0
    while at <= len(text):
        key = _KEY.match(text, at)
        name, start = (key[1], key.end()) if key else ("", at)
        commas = _commas(text, _JINJA_TOKEN, start) if name == "when" else _commas(text, _YAML_TOKEN, at)
        end = next(commas, len(text))
        value = text[start:end]
        value = _conditions(value) if name == "when" else _given(value) if name == "with" else value
        pieces.append(text[at:start] + value)
        at = end + 1
    return ",".join(pieces)


def _commas(text: str, tokens: re.Pattern[str], start: int = 0) -> Iterator[int]:
    """Where the commas are that no quote or bracket holds."""
    depth = 0
    for token in tokens.finditer(text, start):
        depth += (token[0] in ("[", "(", "{")) - (token[0] in ("]", ")", "}"))
        if token[0] == "," and depth <= 0:
            yield token.start()


def _split(text: str, tokens: re.Pattern[str]) -> list[str]:
    ends = [-1, *_commas(text, tokens), len(text)]
    return [text[ends[at] + 1 : ends[at + 1]] for at in range(len(ends) - 1)]


def _conditions(value: str) -> str:
    bare = value.rstrip()
    if not (bare.startswith("[") and bare.endswith("]")):
        return _quoted(value)
    return f"[{','.join(map(_quoted, _split(bare[1:-1], _JINJA_TOKEN)))}]{value[len(bare) :]}"


def _given(value: str) -> str:
    bare = value.rstrip()
    if not (bare.startswith("{") and bare.endswith("}")):
        return value
    pairs = []
    for pair in _split(bare[1:-1], _YAML_TOKEN):
        key = _KEY.match(pair)
        is_cut_up = key and re.search(r"[{?:]", pair[key.end() :]) and _BARE_VALUE.fullmatch(pair, key.end())
        pairs.append(key[0] + _quoted(pair[key.end() :]) if key and is_cut_up else pair)
    return f"{{{','.join(pairs)}}}{value[len(bare) :]}"


def _quoted(value: str) -> str:
    bare = value.strip()
    if not bare or _YAML_QUOTED.fullmatch(bare):
        return value
    escaped = bare.replace("\\", "\\\\").replace('"', "\\x22")
    return value.replace(bare, f'"{escaped}"', 1)
