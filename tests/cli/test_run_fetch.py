"""Inputs that a command fetches, at the terminal."""

import signal

import pytest

from tests.cli.terminal import fence, step
from tests.support import alive, runsheets, until, write

FRONT = "inputs: [{name: HOST, default: db1}, {name: KEY, secret: true, fetch: 'cat key-$HOST'}]"
USE = 'printf %s "$KEY" > used'
WHAT_NOW = r"What now\?.*: "


def used(job):
    return (job.dir / "used").read_text()


def test_the_command_is_shown_and_the_value_is_not(job):
    job.write(FRONT, one=USE)
    write(job.dir / "key-db1", "hush-hush-1")
    with job.at_terminal("--yes") as terminal:
        assert terminal.status() == 0
    assert "Fetching KEY with: cat key-$HOST\n" in terminal.text
    assert (used(job), "hush-hush-1" in terminal.text + job.stored()) == ("hush-hush-1", False)


def test_a_dry_run_fetches_nothing(job):
    job.write("inputs: [{name: KEY, fetch: touch fetched}]", one=USE)
    shown = job.run("--dry-run").stdout
    assert ("Would fetch KEY with: touch fetched" in shown, "refused" in shown) == (True, False)
    assert job.events("--dry-run")["plan_ended"][0]["fetch"] == {"KEY": "touch fetched"}
    assert not job.made("fetched")


def test_a_failure_without_a_person_says_why_and_runs_nothing(job):
    job.write(FRONT, one=USE)
    done = job.run()
    assert (done.returncode, "could not fetch KEY" in done.stderr, "key-db1" in done.stderr) == (
        1,
        True,
        True,
    )
    events = job.events()
    assert events["fetch_started"][0]["command"] == "cat key-$HOST"
    assert "key-db1" in events["fetch_ended"][0]["error"]
    assert (events["run_ended"][0]["exit_status"], job.endings) == (1, [])


@pytest.mark.parametrize("way", ["retry", "type", "inputs", "continue"])
def test_a_person_can_get_past_a_failure(job, way):
    job.write(FRONT, one=USE)
    with job.at_terminal("--yes") as terminal:
        terminal.expect("could not fetch KEY(?s:.*)" + WHAT_NOW)
        write(job.dir / ("key-db1" if way == "retry" else "key-db2"), "hush-hush-1")
        terminal.send(f"{way}\r")
        if way == "continue":  # The block needs it after all.
            terminal.answer("010-one-1: could not fetch(?s:.*)" + WHAT_NOW, "i")
            terminal.answer(r"\[db1\]: ", "db2")
            terminal.answer(WHAT_NOW, "r")
        elif way == "inputs":
            terminal.answer(r"\[db1\]: ", "db2")
        elif way != "retry":
            terminal.answer(r"\(KEY\): ", "hush-hush-1")
        assert terminal.status() == 0
    assert (used(job), "hush-hush-1" in terminal.text + job.stored()) == ("hush-hush-1", False)


def test_quitting_after_a_failure_closes_the_record(job):
    job.write(FRONT, one=USE)
    with job.at_terminal() as terminal:
        terminal.answer(WHAT_NOW, "q")
        terminal.expect("the operator quit(?s:.*)Digest: ")
        assert terminal.status() == 1


@pytest.mark.parametrize("more", [(), ("--json",)])
def test_ctrl_c_ends_the_command(job, more):
    job.write("inputs: [{name: KEY, fetch: 'sleep 99 & echo $! > pid; wait'}]", one=USE)
    with job.started(*more) as process:
        pid = int(until(lambda: job.made("pid") and (job.dir / "pid").read_text()))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert (alive(pid), job.endings) == (False, [])


@pytest.mark.parametrize("host", ["db1", "db2"])
def test_it_is_fetched_again_after_a_change_of_inputs_or_on_request(job, host):
    job.write(FRONT, one=f"{USE}; grep -q new used")
    write(job.dir / "key-db1", "the-old-key")
    with job.at_terminal("--yes") as terminal:
        terminal.expect(WHAT_NOW)
        write(job.dir / f"key-{host}", "the-new-key")
        terminal.send("i\r")
        terminal.answer(r"\[db1\]: ", host)
        if host == "db1":
            terminal.answer(r"KEY: \[Enter\] keep.*: ", "f")
        terminal.answer("Fetching KEY(?s:.*)" + WHAT_NOW, "r")
        assert terminal.status() == 0


def test_it_follows_the_answer_that_it_depends_on(job):
    job.write(FRONT, one=step("ask: HOST", USE))
    write(job.dir / "key-db1", "the-old-key")
    write(job.dir / "key-db2", "the-new-key")
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"\[db1\]: ", "db2")
        assert terminal.status() == 0
    assert used(job) == "the-new-key"
    assert "Will fetch KEY later, with: cat key-$HOST" in job.run().stdout
    assert used(job) == "the-old-key"


def test_a_blank_input_that_the_command_needs_is_refused_first(job):
    job.write(FRONT.replace(", default: db1", ""), one=USE)
    assert ("fetching KEY uses it: give --input HOST=VALUE" in job.run().stderr, job.root.exists()) == (
        True,
        False,
    )


def test_a_resumed_background_block_gets_the_value(job):
    job.write(
        FRONT,
        one=fence(f"{USE}; sleep 99", "bash background"),
        two="until [ -s used ]; do :; done; test -e go",
    )
    write(job.dir / "key-db1", "the-old-key")
    job.run()
    (job.dir / "used").unlink()
    write(job.dir / "key-db1", "the-new-key")
    (job.dir / "go").touch()
    assert (job.run("--resume").returncode, used(job)) == (0, "the-new-key")


def test_one_step_takes_no_piped_line_for_it(job):
    job.write(FRONT, one=USE)
    write(job.dir / "key-db2", "hush-hush-1")
    done = runsheets(*job.one_step("one"), input="db2\nnot-the-key\n")
    assert (done.returncode, used(job)) == (0, "hush-hush-1")
    failed = runsheets(*job.one_step("one"), input="db3\nr\n")
    assert (failed.returncode, "could not fetch KEY" in failed.stderr) == (1, True)
