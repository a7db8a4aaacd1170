"""The ways in which common programs print a value."""

import base64
import html
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from urllib.parse import quote, quote_plus, unquote_to_bytes

import yaml

from runsheets.redact.detect import url_password

SHORTEST = 8  # Anything shorter turns up in ordinary output by chance.

_LONGEST_DUMPED = 256
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_DUMP_TEXT = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
_ANSI_C = dict(zip(b"\a\b\t\n\v\f\r\x1b\\'", "abtnvfrE\\'", strict=True))
_ECHOED = {letter.encode(): bytes([byte]) for byte, letter in _ANSI_C.items()}


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can carry a surrogate that stands for no byte.
        return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def written_forms(value: bytes) -> set[bytes]:
    """The value, and its parts that would reveal it, as programs quote, escape or reformat them."""
    ways = (_parts, _in_urls, _in_json, _in_shells, _after_shells, _in_strings, _in_markup, _in_dumps)
    forms = {form for way in ways for form in way(value)}
    return {form for form in forms if len(form) >= SHORTEST}


def encoded_forms(value: bytes) -> set[bytes]:
    """The value in base64 and hex, which programs wrap into lines."""
    in_hex = (value.hex(), value.hex().upper(), value.hex(" "))
    forms = {*_in_base64(value), *(form.encode() for form in in_hex)}
    return {form for form in forms if len(form) >= SHORTEST}


def _parts(value: bytes) -> Iterator[bytes]:
    yield value.strip().replace(b"\n", b"\r\n")  # On a terminal.
    yield value.strip()
    yield re.sub(rb"[ \t\n]+", b" ", value.strip())  # By `echo $KEY`.
    yield from (line.strip() for line in value.splitlines())
    if password := url_password(to_text(value)):
        yield to_bytes(password)
        yield unquote_to_bytes(to_bytes(password))


def _in_urls(value: bytes) -> Iterator[bytes]:
    for form in (quote(value, ""), quote(value, "/"), quote(value, "!*'()"), quote_plus(value)):
        yield form.encode()
        yield re.sub("%..", lambda escape: escape[0].lower(), form).encode()


def _in_json(value: bytes) -> Iterator[bytes]:
    text = to_text(value)
    for ascii_only in (True, False):
        form = json.dumps(text, ensure_ascii=ascii_only)[1:-1]
        yield to_bytes(form)
        yield to_bytes(form.replace("/", "\\/"))  # PHP
        yield to_bytes(form.replace("\x7f", "\\u007f"))  # jq
        yield to_bytes(re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", form))  # Go


def _in_shells(value: bytes) -> Iterator[bytes]:
    yield value.replace(b"'", b"'\\''")  # set -x
    yield value.replace(b"'", b"'\"'\"'")  # shlex.quote and dash
    yield re.sub(rb'[$`"\\]', rb"\\\g<0>", value)  # declare -p
    backslashed = re.sub(rb"""[ !"$&'()*,;<>?\[\\\]^`{|}]""", rb"\\\g<0>", value)  # printf %q
    yield backslashed
    yield re.sub(rb"(?<=[:=])~", rb"\\~", backslashed)
    # $'...', in the C locale and then in a UTF-8 one.
    yield re.sub(rb"[^ -~]|['\\]", lambda found: _ansi_c(found[0]), value)
    yield b"".join(
        to_bytes(char) if char.isprintable() and char not in "'\\" else _ansi_c(to_bytes(char))
        for char in to_text(value)
    )


def _after_shells(value: bytes) -> Iterator[bytes]:
    """What is left once a shell has read the value as code, as it does for `sh -c "echo $KEY"`."""
    yield unescaped(value)
    in_quotes = re.sub(rb'\\([$`"\\])|"', rb"\1", value)
    forms = [value, in_quotes, value.replace(b"'", b"")]
    with suppress(ValueError):  # A quote is left open.
        forms.append(to_bytes(" ".join(shlex.split(to_text(value)))))
    for form in forms:
        yield form
        # By printf, and by the echo of sh and zsh.
        yield re.sub(rb"\\([abtnvfr\\])", lambda found: _ECHOED[found[1]], form)


def unescaped(value: bytes) -> bytes:
    """The value as `read` without `-r` stores it."""
    return re.sub(rb"(?s)\\(.?)", rb"\1", value)


def _in_strings(value: bytes) -> Iterator[bytes]:
    """Inside a string literal of Python, YAML, SQL or CSV."""
    text = to_text(value)
    # Python escapes an apostrophe only in a string that also holds a double quote.
    for form in (repr(text + '"')[1:-2], ascii(text + '"')[1:-2], repr(value + b'"')[2:-2]):
        yield to_bytes(form)
        yield to_bytes(form.replace("\\'", "'"))
    yield value.replace(b"'", b"''")
    yield value.replace(b"'", b"''").replace(b"\\", b"\\\\")  # PostgreSQL's E'...'
    yield re.sub(rb"['\\]", rb"\\\g<0>", value)  # MySQL's QUOTE
    yield re.sub(rb"""['"\\]""", rb"\\\g<0>", value)  # mysqldump
    yield value.replace(b'"', b'""')
    for unicode in (True, False):
        yield to_bytes(yaml.safe_dump(text, default_style='"', allow_unicode=unicode, width=2**30)[1:-2])


def _in_markup(value: bytes) -> Iterator[bytes]:
    """HTML and XML. Libraries differ in how they write the quotes."""
    text = html.escape(to_text(value), quote=False)
    for double, single in product(('"', "&quot;", "&#34;"), ("'", "&#x27;", "&#39;", "&#039;", "&apos;")):
        form = text.replace('"', double).replace("'", single)
        yield to_bytes(form)
        yield form.encode("ascii", "xmlcharrefreplace")


def _ansi_c(char: bytes) -> bytes:
    return "".join("\\" + _ANSI_C.get(byte, f"{byte:03o}") for byte in char).encode()


def _in_dumps(value: bytes) -> Iterator[bytes]:
    """The rows of `xxd`, `hexdump -C` and `od -tx1`, for a dump that starts with the value."""
    if not SHORTEST <= len(value) <= _LONGEST_DUMPED:
        return
    for start in range(0, len(value), 16):
        own = value[start : start + 16]
        if len(own) >= SHORTEST:
            yield own.hex(" ").encode()
        for row in (own, (own + b"\n")[:16]):
            text = row.translate(_DUMP_TEXT)
            yield f"{row.hex(' ', -2):41}".encode() + text
            yield f"{row[:8].hex(' '):25}{row[8:].hex(' '):25}|".encode() + text


def _in_base64(value: bytes) -> Iterator[bytes]:
    for offset in range(3):
        # The characters at either end also depend on the value's neighbours.
        first, last = (offset * 4 + 2) // 3, (offset + len(value)) * 4 // 3
        alone, echoed = (base64.b64encode(bytes(offset) + value + end) for end in (b"", b"\n"))
        for form in (alone[first:last], alone[first:], echoed[first:]):
            yield form
            yield form.translate(_URL_SAFE)
