"""Each form is checked against what the real program prints."""

import base64
import csv
import html
import io
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import quote, quote_plus
from xml.etree import ElementTree
from xml.sax import saxutils

import markupsafe
import pytest
import yaml

from runsheets.redact.secrets import Secrets

MARKER = b"[redacted S]"
PLAIN = "Zq8vK2mXw7Lp4RtY9bNc"
AWKWARD = 'Zq8v it\'s "K2m"/Xw7+L&p=~4$R\\t<Y>?,é€>>>???'
CONTROL = "Zq8v\tK2m'é\x01\x1bXw7\x7fLp4"
LINES = "Zq8vK2mXw7\n  Lp4 Rt\nY9bNcQ5hJ3"
LONG = "".join(f"Zq{number}vK" for number in range(40))


def printed(script, value, **env):
    env = {"PATH": os.environ["PATH"], "S": value, **env}
    return subprocess.run(
        ["bash", "-c", f"exec 2>&1; {script}"], env=env, capture_output=True, check=True
    ).stdout


def redacted(output, value):
    """The result, once it is known to be the same in one read and a byte at a time."""
    secrets = Secrets()
    secrets.add("S", value)
    whole, bytewise = secrets.stream(), secrets.stream()
    result = whole.feed(output) + whole.finish()
    assert b"".join(bytewise.feed(bytes([byte])) for byte in output) + bytewise.finish() == result
    return result


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("value", [PLAIN, AWKWARD, CONTROL, LINES, "Zq8v\udcffK2m Xw7", "#Zq8v K2m:~Xw7"])
@pytest.mark.parametrize(
    "script",
    ['echo "$S"', "echo $S", 'set -x; : "$S"', "set -x; X=$S", 'printf %q "$S"', "declare -p S"],
)
def test_what_bash_prints(script, value, locale):
    result = redacted(printed(script, value, LC_ALL=locale), value)
    assert re.fullmatch(rb"""(\+ : |\+ X=|declare -x S=)?[$'"\\]*\[redacted S\]['"]?\n?""", result)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("width", [64, 76])
@pytest.mark.parametrize("value", [PLAIN, AWKWARD, LONG, "Zq8vK2mX"])
def test_base64_at_every_offset(value, width, newline):
    wrap = f"-w {width}" if sys.platform == "linux" else f"-b {width}"
    script = f'for n in {{0..60}}; do printf "%${{n}}s%s." "" "$S" | base64 {wrap}; echo ==; done'
    outputs = printed(script, value).split(b"\n==\n")[:-1]
    assert len(outputs) == 61
    for offset, output in enumerate(outputs):
        before, after = redacted(output.replace(b"\n", newline), value).split(MARKER)
        assert len(b"".join(before.split())) <= offset * 4 // 3 + 1
        assert len(b"".join(after.split())) <= 5


def test_base64_of_a_login():
    assert redacted(printed('echo "user:$S" | base64', PLAIN), PLAIN) == b"dXNlcjp" + MARKER + b"\n"


@pytest.mark.parametrize("value", [PLAIN, AWKWARD, LONG])
@pytest.mark.parametrize(
    "command", ["xxd -p", "xxd -p -u", "od -An -v -tx1", "od -An -v -tx1 | tr -d ' \\n'"]
)
def test_hex(command, value):
    need(command.split()[0])
    if command.endswith("tx1") and sys.platform != "linux":
        pytest.skip("only GNU od's spacing is known")
    assert redacted(printed(f'printf %s "$S" | {command}', value), value).strip() == MARKER


@pytest.mark.parametrize("value", [PLAIN, AWKWARD, LONG])
@pytest.mark.parametrize("source", ['echo "$S"', 'printf %s "$S"'])
@pytest.mark.parametrize("command", ["xxd", "hexdump -C"])
def test_dumps_with_a_text_column(command, source, value):
    need(command.split()[0])
    result = redacted(printed(f"{source} | {command}", value), value)
    assert re.fullmatch(rb"(\w{8}:? +(\[redacted S\]\|?|0a +\|?\.\|?)\n)+(\w{8}\n)?", result)


@pytest.mark.parametrize("pattern", ["K2m", "Zq", "[0-9]", "."])
def test_grep_colours(pattern):
    output = printed(f'echo "$S" | grep --color=always "{pattern}"', PLAIN)
    assert PLAIN.encode() not in output
    assert re.sub(rb"\x1b\[[0-9;]*[mK]", b"", redacted(output, PLAIN)) == MARKER + b"\n"


def test_coloured_and_wrapped_at_once():
    output = printed('printf %s "$S" | base64 | fold -w 64 | grep --color=always "[A-Z=]"', LONG[:50])
    assert re.sub(rb"\x1b\[[0-9;]*[mK]", b"", redacted(output, LONG[:50])) == MARKER + b"\n"


@pytest.mark.parametrize("value", [AWKWARD, CONTROL, LINES])
@pytest.mark.parametrize("command", ["jq -n env.S", "jq -an env.S", "jq -n 'env.S | @uri'"])
def test_jq(command, value):
    need("jq")
    assert redacted(printed(command, value), value) == b'"' + MARKER + b'"\n'


@pytest.mark.parametrize("value", [AWKWARD, CONTROL, LINES])
@pytest.mark.parametrize(
    "encode",
    [
        json.dumps,
        lambda value: json.dumps(value, ensure_ascii=False),
        lambda value: base64.urlsafe_b64encode(value.encode()).decode(),
        quote,
        quote_plus,
        repr,
        shlex.quote,
    ],
)
def test_python_encoders(encode, value):
    assert redacted(encode(value).encode(), value).strip(b"\"'") == MARKER


def test_each_line_of_a_value_but_a_short_one():
    assert redacted(printed('echo "$S" | sed "s/^/> /"', LINES), LINES) == b"> %s\n>   Lp4 Rt\n> %s\n" % (
        MARKER,
        MARKER,
    )


def test_lines_on_a_terminal():
    assert redacted(LINES.replace("\n", "\r\n").encode(), LINES) == MARKER


def test_short_derived_forms_are_left_alone():
    assert redacted(b"a b YSBi a%20b 612062", "a b") == MARKER + b" YSBi a%20b 612062"


QUOTED = 'kit\\"e\\"-fly\'s<&é-0042'


@pytest.mark.parametrize(
    ("value", "script"),
    [
        (QUOTED, 'sh -c "echo \\"$S\\""'),
        (QUOTED, 'read v <<< "$S"; echo "$v"'),
        ("Zq8v\\\\K2m\\tXw7", 'printf "%b\\n" "$S"'),
        ("Zq8v'K2m'Xw7\\Lp4", 'sh -c "echo $S"'),
        ("Zq8v'K2m'Xw7\"", "sh -c \"echo '$S'\""),
    ],
)
def test_what_is_left_after_a_shell_has_read_it(value, script):
    assert redacted(printed(script, value), value) == MARKER + b"\n"


def sql_literal(value):
    with closing(sqlite3.connect(":memory:")) as database:
        return database.execute("select quote(?)", [value]).fetchone()[0]


def csv_row(value):
    csv.writer(file := io.StringIO()).writerow([value])
    return file.getvalue()


@pytest.mark.parametrize("value", [QUOTED, AWKWARD, "Zq8v it's é\\K2m"])
@pytest.mark.parametrize(
    "write",
    [
        lambda value: repr(value.encode()),
        lambda value: repr(f'"{value}'),
        ascii,
        html.escape,
        markupsafe.escape,
        saxutils.escape,
        lambda value: ElementTree.tostring(ElementTree.Element("b", b=value)).decode(),
        yaml.safe_dump,
        lambda value: yaml.safe_dump(value, default_style="'", allow_unicode=True),
        lambda value: yaml.safe_dump(value, default_style='"', allow_unicode=True),
        sql_literal,
        csv_row,
    ],
)
def test_what_is_quoted_for_another_language(value, write):
    result = redacted(write(value).encode(), value)
    assert re.fullmatch(rb"""[b'"<= ]*\[redacted S\]['" />.\r\n]*""", result)
