from functools import partial

import pytest

from runsheets.process.request import WindowSize
from tests.support import until


@pytest.fixture
def start(start):
    return partial(start, window=WindowSize(24, 80))


def test_a_prompt_on_the_controlling_terminal(start):
    block = start("printf 'go? '; read answer </dev/tty; echo \"got $answer\"").shows("go? ")
    assert (block.child.echo, block.child.canonical) == (True, True)
    block.child.send(b"y\n")
    assert block.wait().text == "go? y\r\ngot y\r\n"


def test_echo_flips_are_told_without_any_output(start):
    block = start("read -s password; read -n 1; echo ${#password}")
    until(lambda: block.echo_changes == 1)
    assert not block.child.echo
    block.child.send(b"hunter2\n")
    until(lambda: block.echo_changes == 2 and not block.child.canonical)
    block.child.send(b"x")
    assert block.wait().text == "x7\r\n"


def test_ctrl_c_and_ctrl_d(start):
    block = start("cat; echo next; exec sleep 99")
    block.child.send(b"\x04")
    block.shows("next").child.send(b"\x03")
    assert (block.outcome.state, block.outcome.exit_status) == ("finished", 130)


def test_window_size(start):
    block = start("stty size; read; stty size").shows("24 80")
    block.child.resize(WindowSize(50, 132))
    block.child.send(b"\n")
    assert "50 132" in block.wait().text


def test_input_beyond_the_terminals_room_waits_its_turn(start, tmp_path):
    block = start("stty -echo; echo ready; until [ -e go ]; do sleep 0.01; done; wc -l").shows("ready")
    block.child.send(b"a line\n" * 30_000 + b"\x04")
    (tmp_path / "go").touch()
    assert block.wait().text.split() == ["ready", "30000"]


def test_all_output_arrives_before_the_end(start):
    assert start("head -c 300000 /dev/zero").wait().out == bytes(300_000)


def test_the_terminal_can_be_closed_and_opened_again(start):
    assert start("exec <&- >&- 2>&-; sleep 0.1; printf back >/dev/tty").wait().text == "back"


def test_everything_is_harmless_after_the_end(start):
    child = start("stty -echo").wait().child
    until(lambda: not child.watched)
    child.send(b"late\n")
    child.resize(WindowSize(1, 1))
    assert child.echo
