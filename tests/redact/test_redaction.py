import base64
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given, strategies as st

from runsheets import limits
from runsheets.redact.secrets import Secrets


def holding(**values):
    secrets = Secrets()
    for name, value in values.items():
        secrets.add(name, value)
    return secrets


def through(secrets, data, cuts=()):
    stream = secrets.stream()
    reads = [data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)])]
    return b"".join(map(stream.feed, reads)) + stream.finish()


def test_half_a_secret_waits_for_the_other_half():
    stream = holding(PW="hunter2-secret").stream()
    assert stream.feed(b"is hunter") == b"is "
    assert stream.feed(b"2-secret!") == b"[redacted PW]!"
    assert stream.feed(b" hunt") == b" "
    assert stream.finish() == b"hunt"


@pytest.mark.parametrize(
    "text", [b"Password: ", b"Go on? [y/N] ", b"port 6\n", b"a\n", b"h\r\n", b"\x1b[1m> \x1b[0m"]
)
def test_prompts_and_whole_lines_show_at_once(text):
    assert holding(PW="hunter2-secret").stream().feed(text) == text


def test_the_longest_secret_wins():
    assert holding(A="abc", B="abcdef").redact("abcdef abcde") == "[redacted B] [redacted A]de"


def test_overlapping_secrets_leave_no_part_of_either():
    assert holding(A="abcdef", B="defghi").redact("<abcdefghi>") == "<[redacted A][redacted B]>"
    assert holding(A="abab").redact("<ababab>") == "<[redacted A]>"


def test_a_secret_twice_in_a_row_is_marked_twice():
    assert holding(A="abc").redact("abcabc") == "[redacted A][redacted A]"


def test_a_blank_value_is_no_secret():
    assert holding(A="", B=" \n").redact("a \nb") == "a \nb"


def test_a_stream_picks_up_a_later_secret():
    secrets = Secrets()
    stream = secrets.stream()
    assert stream.feed(b"one ") == b"one "
    secrets.add("A", "one")
    assert stream.feed(b"one two ") == b"[redacted A] two "
    secrets.add("B", "two")
    assert stream.feed(b"one two ") == b"[redacted A] [redacted B] "


def test_the_environment_gives_long_secrets_and_the_passwords_of_urls():
    secrets = Secrets()
    url = "postgres://app:p%40ss-word-1@db/main"
    secrets.add_environment(
        {"API_TOKEN": "12345678", "DB_PASS": "1234567", "PWD": "/srv/application", "URL": url}
    )
    assert secrets.redact(f"12345678 1234567 /srv/application {url} p%40ss-word-1 p@ss-word-1") == (
        "[redacted API_TOKEN] 1234567 /srv/application [redacted URL] [redacted URL] [redacted URL]"
    )


def test_found_in_names_each_secret_once():
    secrets = holding(A="first-secret", B="second-secret", C="third-secret")
    assert secrets.found_in(f"second-secret {b'first-secret'.hex()} second-secret") == ["B", "A"]
    assert secrets.found_in("nothing") == Secrets().found_in("first-secret") == []


def test_bytes_that_are_not_text():
    secrets = holding(A="a\udcffb", B="x\ud800y")
    assert through(secrets, b"\xfe a\xffb") == b"\xfe [redacted A]"
    assert secrets.redact("\udcfe a\udcffb") == "\udcfe [redacted A]"
    assert secrets.redact("x\ud800y") == "[redacted B]"


def test_the_largest_value():
    value = base64.b64encode(random.Random(1).randbytes(limits.VALUE))[: limits.VALUE]
    data = b"<" + value + b"> <" + base64.encodebytes(value) + b">"
    result = through(holding(A=value.decode()), data, range(0, len(data), 4096))
    assert result == b"<[redacted A]> <[redacted A]\n>"


def test_secrets_added_from_many_threads_are_all_kept():
    secrets = Secrets()

    def add_and_redact(number):
        secrets.add(f"S{number}", f"value-{number}-end")
        return secrets.redact(f"value-{number}-end")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add_and_redact, range(60))) == [f"[redacted S{n}]" for n in range(60)]


def test_no_repr_shows_a_secret():
    secrets = holding(PW="hunter2-secret")
    stream = secrets.stream()
    stream.feed(b"hunter2-sec")
    assert "hunter" not in repr(secrets) + repr(stream)


@pytest.mark.parametrize("read", [b"\x1b[31m" * 2000, b"a" * 2000, b"\x1b[31ma\x1b[0m" * 1000], ids=range(3))
def test_memory_stays_flat(read):
    stream = holding(A="abcdefgh", B="aaaa").stream()
    stream.feed(b"abc")
    tracemalloc.start()
    try:
        stream.feed(read)
        early = tracemalloc.get_traced_memory()[1]
        for _ in range(30):
            stream.feed(read)
        assert tracemalloc.get_traced_memory()[1] < 3 * early
    finally:
        tracemalloc.stop()


def test_the_search_library_is_loaded_only_for_output():
    script = (
        "import sys; from runsheets.redact import Secrets\n"
        "secrets = Secrets(); secrets.add('A', 'value'); secrets.stream().finish()\n"
        "assert 'ahocorasick_rs' not in sys.modules\n"
        "stream = secrets.stream(); stream.feed(b'some output'); stream.finish()\n"
        "assert 'ahocorasick_rs' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@st.composite
def secrets_and_output(draw):
    values = draw(st.lists(st.text("abm3[\n \x1b", min_size=1, max_size=14), min_size=1, max_size=3))
    plain = [value.encode() for value in values]
    forms = [*plain, *map(base64.b64encode, plain), *(value.hex(" ").encode() for value in plain)]
    noise = [b"", b"\n", b"\r\n", b"\n  ", b"\x1b[31m", b"\x1b(B", b"\x1b", b"\x1b[", b"\x1b[m" * 700]
    lead_ins = [b"", b"Q" * 38, b"Q" * 60, b" 00" * 15 + b" ", b"\x1b[1mQ" * 45]
    data = b""
    for form in draw(st.lists(st.sampled_from(forms), max_size=6)):
        at = draw(st.integers(0, len(form)))
        end = draw(st.sampled_from([None, None, -1]))
        data += draw(st.sampled_from(lead_ins)) + form[:at] + draw(st.sampled_from(noise)) + form[at:end]
    return holding(**dict(zip("ABC", values, strict=False))), data


@given(secrets_and_output(), st.lists(st.integers(0, 600)), st.integers(1, 40))
def test_any_split_gives_the_same_bytes(case, cuts, size):
    secrets, data = case
    whole = through(secrets, data)
    assert through(secrets, data, cuts) == whole
    assert through(secrets, data, range(0, len(data), size)) == whole


@given(st.lists(st.text("xyz", min_size=1, max_size=7), min_size=1, max_size=3), st.text("xyz.", max_size=60))
def test_exactly_the_bytes_of_secrets_are_removed(values, text):
    hidden = {
        index
        for value in values
        for start in range(len(text))
        if text.startswith(value, start)
        for index in range(start, start + len(value))
    }
    secrets = Secrets()
    for value in values:
        secrets.add("S", value)
    kept = "".join(char for index, char in enumerate(text) if index not in hidden)
    assert secrets.redact(text).replace("[redacted S]", "") == kept


def test_a_secret_is_caught_in_the_encoding_that_a_process_is_given(monkeypatch):
    monkeypatch.setattr("os.fsencode", lambda text: text.encode("latin-1"))
    secrets = holding(A="pässword", B="密码")
    assert through(secrets, "pässword".encode("latin-1")) == b"[redacted A]"
    assert secrets.redact("pässword 密码") == "[redacted A] [redacted B]"


@pytest.mark.parametrize("value", ["00000000", "abababab", "aa", "xyzxyzxy"])
@pytest.mark.parametrize("extra", range(4))
def test_a_long_run_of_a_secret_that_overlaps_itself_reads_as_a_short_one_does(value, extra):
    secrets, unit = holding(PIN=value, PW="hunter2-secret"), "".join(dict.fromkeys(value))

    def text(count):
        run = unit * count + (unit * 4)[:extra]
        return f"<{run}hunter2-secret{run}\x1b[1m{run}>{'30' * count * 2}\n".encode()

    cuts = random.Random(extra).sample(range(len(text(20_000))), 5)
    assert through(secrets, text(20_000)) == through(secrets, text(20_000), cuts)
    assert through(secrets, text(20_000)).replace(b"30", b"") == through(secrets, text(20)).replace(
        b"30", b""
    )


def test_secrets_that_are_added_one_by_one_keep_their_own_names():
    values = {
        "PLAIN": "hunter2-secret",
        "CODED": base64.b64encode(b"hunter2-secret").decode(),
        "LAST": "x" * 90,
    }
    text, secrets = " ".join([*values.values(), b"hunter2-secret".hex()]), Secrets()
    for name, value in values.items():
        secrets.add(name, value)
        secrets.redact(text)
    assert secrets.redact(text) == holding(**values).redact(text)
    assert secrets.found_in(text)[:2] == ["PLAIN", "CODED"]
