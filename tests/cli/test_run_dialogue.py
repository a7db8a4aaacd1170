"""`runsheets run` with an operator at a terminal."""

import signal
import sys

import pytest

from tests.cli.terminal import Terminal, fence
from tests.support import write

ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a full line takes no more keys")
START, WHAT_NOW, REVIEW = r"\[Enter\] start.*: ", r"What now\?.*: ", r"Run it on this machine\?.*: "


def test_waits_before_each_step_and_can_skip_or_quit(job):
    job.write(one="touch one", two="touch two", three="touch three")
    with job.at_terminal() as terminal:
        terminal.expect("step 1 of 3(?s:.*)touch one(?s:.*)" + START)
        assert not job.made("one")
        terminal.send("\r")
        terminal.answer(START, "what")
        terminal.answer(START, "s")
        terminal.answer("Why skip it.*: ", "")
        terminal.answer("Why skip it.*: ", "done yesterday")
        terminal.answer(START, "q")
        assert terminal.status() == 1
    assert job.record.steps == {"010-one": "done", "020-two": "skipped"}
    assert (job.notes["020-two"], job.endings) == ("done yesterday", [("010-one-1", "ok")])


@pytest.mark.parametrize("loads", [False, True])
def test_an_edit_is_not_taken_up_and_a_broken_one_is_reported(job, loads):
    job.write(one="touch old", two="touch also")
    with job.at_terminal() as terminal:
        terminal.expect(START)
        edited = job.path.read_text().replace("touch old", "touch new")
        job.path.write_text(edited if loads else edited.replace("title:", "title: ["))
        terminal.send("\r")
        if not loads:
            terminal.expect("no longer loads(?s:.*)" + WHAT_NOW)
            assert not job.made("old")
            terminal.send("r\r")
        terminal.answer(START)
        assert terminal.status() == 0
    assert (job.made("old"), job.made("also"), job.made("new")) == (True, True, False)


def test_keys_pressed_while_a_block_runs_answer_nothing(job):
    job.write(one="until [ -e go ]; do sleep 0.01; done", two="touch made")
    with job.at_terminal() as terminal:
        terminal.answer(START)
        terminal.expect("step 1 of 2: running for")
        terminal.send("\r\rmark")
        terminal.expect("mark")
        (job.dir / "go").touch()
        terminal.answer(START, "q")
        assert terminal.status() == 1
    assert not job.made("made")


def test_asks_who_why_and_for_missing_inputs(job):
    front = "inputs:\n  - {name: PLACE, choices: [north, south]}\n  - {name: KEY, secret: true}"
    job.write(front + "\n  - {name: SET, default: x}", one='echo "$PLACE $KEY"')
    with Terminal("run", job.path, "--runs-dir", job.root, "--yes") as terminal:
        terminal.answer("Your name.*: ", "on-call")
        terminal.answer("Why.*: ", "INC-1")
        terminal.answer(r"\(PLACE, one of north, south\): ", "west")
        terminal.answer("must be one of(?s:.*)south\\): ", "")
        terminal.answer("needs a value(?s:.*)south\\): ", "north")
        terminal.answer(r"\(KEY\): ", "hush-hush-1")
        assert (terminal.status(), terminal.modes) == (0, terminal.modes_before)
    assert "north [redacted KEY]" in terminal.text
    assert "hush-hush-1" not in terminal.text + job.stored()
    assert job.entries("open")[0]["why"] == "INC-1"


@pytest.mark.parametrize(("keys", "status"), [("\x03", 130), ("\x04", 1)])
def test_leaving_at_a_secret_prompt_restores_the_echo(job, keys, status):
    job.write("inputs:\n  - {name: KEY, secret: true}", one="echo $KEY")
    with job.at_terminal() as terminal:
        terminal.expect(r"\(KEY\): ")
        terminal.send(keys)
        assert (terminal.status(), terminal.modes) == (status, terminal.modes_before)
    assert not job.root.exists()


@pytest.mark.parametrize(
    "pasted", ["BEGIN\rhush-hush-1\rEND", pytest.param("x" * 4095, marks=ON_LINUX, id="long")]
)
def test_a_secret_that_a_prompt_cannot_take_is_not_cut_or_spilt(job, pasted):
    job.write("inputs:\n  - {name: KEY, secret: true}\n  - {name: NEXT}", one='test "${#KEY}" = 4')
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"\(KEY\): ", pasted)
        terminal.answer(r"Give it in the environment.\n.*\(KEY\): ", "hush")
        terminal.answer(r"\(NEXT\): ", "plain")
        assert terminal.status() == 0
    assert job.record.inputs == {"NEXT": "plain"}


def test_a_manual_check_leaves_a_note_as_it_can_have_no_mark(job):
    job.write(one="true", Verify="Look at the graphs.\n")
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"Is this step done\?.*: ", "y")
        assert terminal.status() == 0
    assert "confirmed verify of job done" in job.stored()


def test_a_destructive_block_needs_its_code_even_with_yes(job):
    job.write(
        "blast_radius: The whole shop\nescalation: The DBA rota", wipe=fence("touch made", "bash destructive")
    )
    with job.at_terminal("--yes") as terminal:
        terminal.expect("DESTRUCTIVE. Blast radius: The whole shop\nEscalation: The DBA rota")
        terminal.answer("to run it: ", "")
        terminal.answer("not confirmed\n" + WHAT_NOW, "r")
        terminal.answer("to run it: ", "yes")
        code = terminal.expect(r"not the code(?s:.*)Type (\w{4}) to run it: ")[1]
        assert not job.made("made")
        terminal.send(f"{code}\r")
        assert terminal.status() == 0
    assert [entry["confirmed"] for entry in job.entries("execute")] == ["code"]


def test_manual_steps_and_terminal_blocks_are_asked_about(job):
    job.write(look="Look at it.\n", hand=fence("touch made", "bash terminal"), other="And this.\n")
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"Is this step done\?.*: ", "")
        terminal.answer(r"Is this step done\?.*: ", "y")
        terminal.answer(r"Did you run it\?.*: ", "n")
        terminal.answer(WHAT_NOW, "retry")
        terminal.answer(r"Did you run it\?.*: ", "y")
        terminal.answer("Note.*: ", "on db-1")
        terminal.expect(r"Is this step done\?.*: ")
        terminal.send("\x03")
        assert terminal.status() == 130
    assert job.record.steps == {"010-look": "done", "020-hand": "done"}
    assert (job.record.acks["020-hand-1"]["note"], job.made("made")) == ("on db-1", False)


def test_retry_repeats_only_the_block_that_failed_and_inputs_can_change(job):
    job.write("inputs:\n  - {name: N, default: 1}", one=fence("true") + fence('test "$N" = 2'))
    with job.at_terminal("--yes") as terminal:
        terminal.answer(WHAT_NOW, "i")
        terminal.answer(r"\(N\) \[1\]: ", "2")
        terminal.answer(WHAT_NOW, "r")
        assert terminal.status() == 0
    assert job.endings == [("010-one-1", "ok"), ("010-one-2", "exit 1"), ("010-one-2", "ok")]


def test_a_failed_step_can_be_skipped_with_a_note(job):
    job.write(one=fence("exit 3") + fence("touch made"), two="true")
    with job.at_terminal("--yes") as terminal:
        terminal.answer(WHAT_NOW, "s")
        terminal.answer("Why skip it.*: ", "known flake")
        assert terminal.status() == 0
    assert (job.record.steps, job.made("made")) == ({"010-one": "skipped", "020-two": "done"}, False)
    assert job.notes["010-one"].startswith("known flake; after 010-one-1: finished exit 3")


@pytest.mark.parametrize(("key", "after"), [("b", [("rollback-1", "ok")]), ("q", [])])
def test_rollback_and_quit_keep_the_failures_status(job, key, after):
    job.write(one="exit 3", two="true", Rollback="true")
    with job.at_terminal("--yes") as terminal:
        terminal.answer(WHAT_NOW, key)
        assert terminal.status() == 3
    assert (job.endings, job.record.steps) == ([("010-one-1", "exit 3"), *after], {})


def test_ctrl_c_stops_the_running_block(job):
    job.write(
        one="true", two="trap 'echo tidied' TERM; echo $((40 + 2)); sleep 99 & wait", three="touch made"
    )
    with job.at_terminal("--yes") as terminal:
        terminal.expect("\n42\n")
        terminal.send("\x03")
        assert terminal.status() == 130
    assert job.endings == [("010-one-1", "ok"), ("020-two-1", "stopped")]
    assert "tidied\n" in terminal.text


def test_a_background_block_that_dies_is_told_of_at_the_prompt(job):
    job.write(one=fence("until [ -e go ]; do sleep 0.01; done; exit 9", "bash background"), two="true")
    with job.at_terminal() as terminal:
        terminal.answer(START)
        terminal.expect(START)
        (job.dir / "go").touch()
        terminal.expect("background block has ended: finished exit 9.*\n.*" + START)
        terminal.process.send_signal(signal.SIGTERM)
        assert terminal.status() == 143


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_no_color_is_respected(job, monkeypatch, no_colour, coloured):
    monkeypatch.setenv("NO_COLOR", no_colour)
    job.write(one="true")
    with job.at_terminal("--yes") as terminal:
        assert (terminal.status(), b"\x1b" in terminal.raw) == (0, coloured)


def test_an_adopted_block_runs_only_after_review_of_its_script(job):
    write(
        job.path, "# Job\n" + fence("$ touch <pod name>\nsome output", "console") + fence("touch other", "sh")
    )
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.expect(r'Review this script:\n.*\n  \| touch "\$\{RUNSHEETS_VALUE_POD_NAME\}"\n')
        terminal.answer("Value for <pod name>: ", "wrong")
        terminal.answer(REVIEW, "v")
        terminal.answer(r"\[wrong\]: ", "web 1")
        terminal.answer("With: <pod name>=web 1\n" + REVIEW, "y")
        terminal.answer(REVIEW, "s")
        terminal.answer(r"Is this step done\?.*: ", "y")
        assert terminal.status() == 0
    assert (job.made("web 1"), job.made("wrong"), job.made("other")) == (True, False, False)
    assert (job.entries("execute")[0]["review"], job.notes) == ("agreed", {"010-job": "left out: 010-job-2"})


def test_a_step_whose_blocks_are_all_declined_is_not_done(job):
    write(job.path, "# Job\n" + fence("touch made", "sh"))
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.answer(REVIEW, "s")
        assert terminal.status() == 0
    assert job.record.steps == {"010-job": "skipped"}


def test_an_adopted_block_can_have_a_pty_or_be_run_here_by_choice(job):
    write(job.path, "# Job\n" + fence("test -t 0", "sh") + fence("admin@db-1$ touch made", "console"))
    with job.at_terminal("--adopt", "--yes") as terminal:
        terminal.answer(REVIEW, "t")
        terminal.answer(r"Run this yourself \(.*admin@db-1(?s:.*)Did you run it\?.*: ", "r")
        terminal.answer(r"\| touch made\n(?s:.*)" + REVIEW, "y")
        assert terminal.status() == 0
    assert [entry["review"] for entry in job.entries("execute")] == ["agreed", "here"]
    assert job.made("made")
