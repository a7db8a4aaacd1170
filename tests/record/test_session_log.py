import os

import pytest
from hypothesis import given, strategies as st

from runsheets import Session
from runsheets.record.log import LONGEST_LINE, OutputLog, SessionLog, quoted


def logged(path, write, level="info"):
    with open(path, "wb") as file:
        write(SessionLog(file.fileno(), level, None, pytest.fail))
    return [line[24:] for line in path.read_bytes().decode().split("\n")[:-1]]


def output(*pieces):
    def write(log):
        lines = OutputLog(log, "#1", "job/1/blocks/a.1.out", str)
        for piece in pieces:
            lines.write(piece)
        lines.close()

    return write


def test_no_text_can_pass_for_a_line_of_its_own(tmp_path):
    lines = logged(tmp_path / "log", lambda log: log.write("warn", ["a\nb"], "one\rtwo\r\nthree\n"))
    assert lines == ["WARN  [a?b] one", "WARN  [a?b] two", "WARN  [a?b] three"]


def test_a_name_is_quoted_as_the_gem_quotes_it():
    assert quoted('operator-c "é" #{x}') == r'"operator-c \"é\" \#{x}"'


@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\xc3", b"\xa9", b"\x1b[K", b""]), max_size=12))
def test_output_is_logged_the_same_however_it_arrives(tmp_path, pieces):
    assert logged(tmp_path / "a", output(*pieces)) == logged(tmp_path / "b", output(b"".join(pieces)))


def test_a_long_line_is_split_between_characters(tmp_path):
    text = "€" * LONGEST_LINE
    lines = [line.removeprefix("INFO  [#1] > ") for line in logged(tmp_path / "log", output(text.encode()))]
    assert "".join(lines) == text
    assert max(len(line.encode()) for line in lines) <= LONGEST_LINE


def test_the_terminal_gets_info_whatever_the_level_and_no_escape_codes(root, tmp_path):
    with (
        open(tmp_path / "terminal", "wb") as terminal,
        Session(
            engineer="on-call",
            why="\x1b]0;title\x07plain\x08",
            runs_root=root,
            log_level="ERROR",
            echo=terminal.fileno(),
        ) as session,
    ):
        session.log.write("debug", ["web"], "hidden")
    shown = (tmp_path / "terminal").read_text()
    assert "[session] note: plain\\x08\n" in shown
    assert "hidden" not in shown
    assert (session.dir / "session.log").read_text() == ""


def test_a_terminal_that_fell_behind_is_told_so():
    reading, writing = os.pipe()
    log = SessionLog(writing, "error", writing, pytest.fail)
    for _ in range(100):
        log.write("info", [], "x" * 100_000)
    with open(reading, "rb") as terminal:
        assert any(b"the terminal fell behind" in line for line in terminal)
        log.close()
    os.close(writing)


def test_a_terminal_that_fell_behind_the_output_still_gets_the_warnings():
    reading, writing = os.pipe()
    log = SessionLog(writing, "error", writing, pytest.fail)
    output(*[b"y\n" * 100_000] * 3)(log)
    log.write("warn", [], "finished exit 7")
    with open(reading, "rb") as terminal:
        assert any(b"the terminal fell behind" in line for line in terminal)
        assert b"finished exit 7" in next(terminal)
        log.close()
    os.close(writing)
