"""Blocks that are lent the operator's terminal."""

import signal

import pytest

from tests.cli.terminal import WHO, Terminal, fence

READY = "echo $((40 + 2))"


def interactive(code):
    return fence(code, "bash run interactive")


def test_answers_reach_the_block_and_a_hidden_one_becomes_a_secret(job):
    job.write(
        one=interactive('read -p "Go$?? " a; read -s -p "Word$?: " b; echo; echo "got $a $b"'), two="true"
    )
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"Go0\? ", "sure")
        terminal.answer("Word0: ", "hush-hush-1")
        assert (terminal.status(), terminal.modes) == (0, terminal.modes_before)
    assert "got sure [redacted TYPED]\n" in terminal.text
    assert "hush-hush-1" not in terminal.text + job.stored()


def test_the_block_has_the_windows_size_and_hears_of_changes(job):
    job.write(one=interactive("trap 'stty size; exit' WINCH; stty size; while :; do sleep 0.01; done"))
    with job.at_terminal("--yes") as terminal:
        terminal.expect("30 100\n")
        terminal.resize(41, 77)
        terminal.expect("41 77\n")
        assert terminal.status() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal_and_its_screen(job, number):
    job.write(one=interactive(f"printf '\\e[?1049h\\e[?25l'; {READY}; sleep 99"))
    with job.at_terminal("--yes") as terminal:
        terminal.expect("42\n")
        assert terminal.modes != terminal.modes_before
        terminal.process.send_signal(number)
        assert (terminal.status(), terminal.modes) == (128 + number, terminal.modes_before)
    assert job.endings == [("010-one-1", "stopped")]
    assert b"\x1b[?25h\x1b[?1049l" in terminal.raw


def test_a_timeout_restores_the_terminal(job):
    job.write(one="<!-- timeout: 1 -->\n" + interactive("read x"))
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"What now\?.*: ", "q")
        assert (terminal.status(), terminal.modes) == (124, terminal.modes_before)


def test_ctrl_c_that_ends_the_block_ends_the_run(job):
    job.write(one=interactive(f"{READY}; read x"), two="touch made")
    with job.at_terminal("--yes") as terminal:
        terminal.expect("42\n")
        terminal.send("\x03")
        assert terminal.status() == 130
    assert (job.endings, job.made("made")) == ([("010-one-1", "exit 130")], False)


def test_a_block_may_catch_ctrl_c_but_not_the_escape_key(job):
    job.write(one=interactive(f"trap 'echo caught$?' INT; {READY}; while :; do sleep 0.01; done"))
    with job.at_terminal("--yes") as terminal:
        terminal.expect("42\n")
        terminal.send("\x03")
        terminal.expect(r"caught\d")
        terminal.send("\x1d")
        assert (terminal.status(), terminal.modes) == (130, terminal.modes_before)
    assert job.endings == [("010-one-1", "stopped")]


def test_a_terminal_block_can_be_run_on_the_spot(job):
    job.write(one=fence('read -p "Name$?: " x; echo "hi $x"', "bash terminal"))
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"Did you run it\?.*: ", "r")
        terminal.answer("Name0: ", "there")
        assert terminal.status() == 0
    assert "hi there" in job.record.execution_records()[0].output()
    assert (job.record.status, job.record.acks) == ("completed", {})


def test_one_step_shows_an_interactive_blocks_output_once(job):
    job.write(one=interactive('read -p "Name$?: " x; echo "hi $x"'))
    with Terminal("--run", "one", job.path, "--runs-dir", job.root, *WHO) as terminal:
        terminal.answer("Name0: ", "there")
        assert terminal.status() == 0
    assert terminal.text.count("hi there") == 1
    assert "marked done" in terminal.text
    assert "> hi there" in job.stored()
