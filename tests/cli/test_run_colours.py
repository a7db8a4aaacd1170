"""What of a block's output reaches the terminal."""

import re

import pytest
from hypothesis import given, strategies as st

from runsheets.ansi import RESET, EscapeFilter

PIECES = [
    b"\x1b",
    b"[",
    b"]",
    b"P",
    b"\\",
    b"0;",
    b"31",
    b"m",
    b"J",
    b"K",
    b"\x07",
    b"\n",
    b"\xc2",
    b"\x9b",
    b"x",
]


def tamed(*chunks, colour=True):
    escapes = EscapeFilter(colour=colour)
    return "".join(map(escapes.feed, chunks)) + escapes.finish()


@pytest.mark.parametrize(
    ("output", "shown"),
    [
        (b"\x1b[1;31mred", f"\x1b[1;31mred{RESET}"),
        (b"10%\r\x1b[K20%\r\n", "10%\r\x1b[K20%\r\n"),
        (b"a\x1b]0;title\x07b\x1b]52;c;eA==\x1b\\c", "abc"),
        (b"a\x1b[2J\x1b[3A\x1b[6n\x1bcb", "ab"),
        (b"\xc2\x9b2J\x0e\xff", "\\x9b2J\\x0e\ufffd"),
        ("é".encode(), "é"),
    ],
)
def test_only_colours_and_progress_bars_get_through(output, shown):
    assert tamed(output) == shown
    assert tamed(*(bytes([byte]) for byte in output)) == shown
    assert "\x1b" not in tamed(output, colour=False)


@given(st.lists(st.sampled_from(PIECES)))
def test_no_other_escape_gets_through_however_it_is_split(pieces):
    for shown in (tamed(*pieces), tamed(b"".join(pieces))):
        assert not re.search("[\x07\x1b\x9b]", re.sub(r"\x1b\[[0-9;]*[mK]", "", shown))
