"""The ways in which common programs print a value."""

import base64
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote_to_bytes

from runsheets.redact.detect import url_password

SHORTEST = 8  # Anything shorter turns up in ordinary output by chance.

_LONGEST_DUMPED = 256
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_DUMP_TEXT = bytes(byte if 32 <= byte < 127 else ord(".") for byte in range(256))
_ANSI_C = dict(zip(b"\a\b\t\n\v\f\r\x1b\\'", "abtnvfrE\\'", strict=True))


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can carry a surrogate that stands for no byte.
        return text.encode(errors="surrogatepass")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def written_forms(value: bytes) -> set[bytes]:
    """The value, and its parts that would reveal it, as programs quote, escape or reformat them."""
    forms = {*_parts(value), *_in_urls(value), *_in_json(value), *_in_shells(value), *_in_dumps(value)}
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
    yield to_bytes(repr(text)[1:-1])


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
