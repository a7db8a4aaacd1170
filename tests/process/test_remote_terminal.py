from functools import partial

import pytest

from runsheets.engine.keyboard import Keyboard
from runsheets.process import WindowSize
from runsheets.redact import Secrets
from tests.hosts import need
from tests.process.test_remote_ending import FAMILY, assert_bystander_was_spared, family, with_programs
from tests.support import alive, until


@pytest.fixture
def reach(reach, hosts):
    need("script")
    return partial(reach, command=["bash"], window=WindowSize(24, 80))


@pytest.mark.parametrize("name", ["web1", "tcsh"])
def test_a_prompt_on_the_controlling_terminal(reach, name):
    need("tcsh")
    block = reach("printf 'go? '; read -r answer </dev/tty; echo \"got $answer\"; exit 255", name)
    block.shows("go? ")
    assert (block.child.echo, block.child.canonical) == (True, True)
    block.child.send("%s \\é\n".encode())
    assert (block.wait().text, block.outcome.exit_status) == ("go? %s \\é\r\ngot %s \\é\r\n", 255)


def test_a_password_is_hidden_by_the_time_that_its_prompt_shows(reach):
    block = reach('read -rsp "Password: " answer; echo ${#answer}').shows("Password: ")
    assert (block.child.echo, block.echo_changes) == (False, 1)
    secrets = Secrets()
    Keyboard(secrets).type(block.child, b"hunter2-hunter2\r")
    assert block.wait().text == "Password: 15\r\n"
    assert "hunter2" not in secrets.redact("hunter2-hunter2")


def test_echo_flips_are_told_without_any_output(reach):
    block = reach("read -s; read -n 1")
    until(lambda: not block.child.echo)
    block.child.send(b"hunter2\n")
    until(lambda: block.child.echo and not block.child.canonical)
    block.child.send(b"x")
    assert block.wait().text == "x"


def test_ctrl_c_and_ctrl_d(reach):
    block = reach("echo first; cat; echo next; exec sleep 99").shows("first")
    block.child.send(b"\x04")
    block.shows("next").child.send(b"\x03")
    assert (block.outcome.state, block.outcome.exit_status) == ("finished", 130)


def test_window_size(reach):
    block = reach("stty size; until [ \"$(stty size)\" = '50 132' ]; do sleep 0.05; done").shows("24 80")
    block.child.resize(WindowSize(50, 132))
    assert block.outcome.exit_status == 0


def test_a_capture(reach):
    block = reach("read -p 'name? ' name; echo $name", split_stdout=True)
    block.shows("name? ").child.send(b"pear\n")
    assert (block.wait().split, block.text) == (b"pear\n", "name? pear\r\n")


def test_all_output_arrives_before_the_end(reach):
    assert reach("head -c 300000 /dev/zero").wait().out == bytes(300_000)


def test_stop_does_not_answer_a_prompt(reach):
    block = reach(FAMILY.replace("while :; do sleep 1; done", "read; echo went on"))
    pids = family(block)
    block.child.stop()
    assert (block.outcome.state, block.notices, any(map(alive, pids))) == ("stopped", [], False)
    assert block.text.endswith("started\r\n")


def test_what_is_missing_is_named(reach, hosts):
    assert "No such program" in reach("true", command=["no-such"]).outcome.error
    block = reach("true", on=with_programs(hosts, "sh bash"))
    assert (block.outcome.state, "`script`" in block.outcome.error) == ("failed", True)
    assert_bystander_was_spared(hosts)
