"""Waiting, cleaning up and rolling back in part, at the terminal."""

import re
import signal

import pytest

from tests.cli.terminal import WHO, Terminal, fence, printed_command, step
from tests.support import alive, runsheets, until

UNLOCK = step("always: true", "touch unlocked")
CLEAN_UP, NOT_RUN = r"Clean up now\?.*: ", "The clean-up did not run: 030-unlock"
NINTH = "echo x >> tries$N; n=$(wc -l < tries$N); [ $n = 3 ] && echo news || echo same; [ $n = 9 ]"


@pytest.mark.parametrize("each", ["", '<!-- each: "N in a" -->\n'])
def test_attempts_that_bring_no_news_are_not_shown(job, each):
    job.write(one=each + fence(NINTH, "bash run retry-for=5m delay=0"))
    shown = job.run().stdout
    assert re.findall(r"attempt (\d) \(\d+m \d+s left\)", shown) == ["1", "3", "4"]
    assert re.findall(r"^(?:a \| )?(same|news)$", shown, re.MULTILINE) == ["same", "news", "same", "same"]
    assert ("after 9 attempts" in shown, "not shown" in shown, len(job.endings)) == (True, False, 9)


@pytest.mark.parametrize("each", ["", '<!-- each: "N in a" -->\n'])
def test_the_time_left_is_counted_down(job, each):
    job.write(one=each + fence("false", "bash run retry-for=5m delay=99"))
    with job.at_terminal("--yes") as terminal:
        first = terminal.expect(r"(\d+m \d+s) left[^\n]*; Ctrl-C stops")[1]
        terminal.expect(rf"(?!{first})\dm \d+s left[^\n]*; Ctrl-C stops")
        terminal.send("\x03")
        assert terminal.status() == 130


def interrupt(job, terminal):
    pid = int(until(lambda: job.made("pid") and (job.dir / "pid").read_text()))
    terminal.send("\x03")
    return pid


@pytest.fixture
def slow(job):
    job.write(lock="true", work="echo $$ > pid; sleep 99", unlock=UNLOCK)
    return job


@pytest.mark.parametrize("keys", ["y\r", "n\r", "\x03", "\x04"])
def test_after_ctrl_c_the_operator_is_asked(slow, keys):
    with slow.at_terminal("--yes") as terminal:
        pid = interrupt(slow, terminal)
        terminal.expect(r"\| touch unlocked\n" + CLEAN_UP)
        assert not alive(pid)
        terminal.send(keys)
        assert terminal.status() == 130
    assert slow.made("unlocked") == (NOT_RUN not in terminal.text) == (keys == "y\r")
    assert ("== step 3 of 3 (clean-up)" in terminal.text) == (keys == "y\r")


def test_it_is_asked_after_the_targets_have_stopped(job):
    job.write(lock="true", work=step('each: "N in a, b"', "echo $$ > pid; sleep 99"), unlock=UNLOCK)
    with job.at_terminal("--yes") as terminal:
        interrupt(job, terminal)
        terminal.answer("Recap of(?s:.*)" + CLEAN_UP, "y")
        assert terminal.status() == 130
    assert (job.made("unlocked"), terminal.text.count("Recap of")) == (True, 1)


@pytest.mark.parametrize(("keys", "status"), [("q\r", 1), ("\x03", 130)])
def test_it_is_asked_after_leaving_at_a_question(slow, keys, status):
    with slow.at_terminal() as terminal:
        terminal.answer("Step 1 of 3.*: ")
        terminal.expect("Step 2 of 3.*: ")
        terminal.send(keys)
        terminal.answer(CLEAN_UP, "y")
        assert (terminal.status(), slow.made("unlocked")) == (status, True)


def test_quitting_after_a_failure_says_that_it_cleans_up(job):
    job.write(lock="true", work="exit 7", unlock=UNLOCK)
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"\[q\]uit and clean up: ", "q")
        assert (terminal.status(), job.made("unlocked")) == (7, True)


def test_ctrl_c_after_a_failure_can_leave_the_run_as_it_is(job):
    job.write(lock="true", work="test -e go", unlock=UNLOCK)
    with job.at_terminal("--yes") as terminal:
        terminal.expect("What now.*: ")
        terminal.send("\x03")
        terminal.answer(CLEAN_UP, "n")
        assert (terminal.status(), job.made("unlocked")) == (130, False)
    (job.dir / "go").touch()
    assert (job.run("--resume").returncode, job.made("unlocked")) == (0, True)


def test_a_second_ctrl_c_while_the_block_is_stopping_asks_nothing(job):
    work = "trap 'touch stopping' TERM; echo $$ > pid; until [ -e go ]; do sleep 0.01 || true; done"
    job.write(lock="true", work=work, unlock=UNLOCK)
    with job.at_terminal("--yes") as terminal:
        interrupt(job, terminal)
        until(lambda: job.made("stopping"))
        terminal.send("\x03")
        terminal.expect(r"(?s)\^C.*\^C")
        (job.dir / "go").touch()
        assert terminal.status() == 130
    assert ("Clean up now" in terminal.text, NOT_RUN in terminal.text) == (False, True)


def test_ctrl_c_stops_the_clean_up_too(job):
    job.write(
        lock="true", work="echo $$ > pid; sleep 99", unlock=step("always: true", "touch began; sleep 99")
    )
    with job.at_terminal("--yes") as terminal:
        interrupt(job, terminal)
        terminal.answer(CLEAN_UP, "y")
        until(lambda: job.made("began"))
        terminal.send("\x03")
        assert terminal.status() == 130
    assert "The clean-up did not finish: 030-unlock" in terminal.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_other_signals_ask_nothing_and_the_printed_command_cleans_up(slow, number):
    with slow.at_terminal("--yes") as terminal:
        until(lambda: slow.made("pid"))
        terminal.process.send_signal(number)
        assert terminal.status() == 128 + number
    assert (NOT_RUN in terminal.text, slow.made("unlocked")) == (True, False)
    done = runsheets(*printed_command(terminal.text, "resume"), *WHO)
    assert (done.returncode, slow.made("unlocked")) == (0, True)
    assert "010-lock needs a decision" in runsheets(*printed_command(done.stdout, "resume"), *WHO).stderr


def test_json_says_that_it_did_not_run(slow):
    with slow.started("--json") as process:
        until(lambda: slow.made("pid"))
        process.send_signal(signal.SIGINT)
        last = process.communicate()[0].decode().splitlines()[-1]
    assert (process.returncode, slow.made("unlocked")) == (130, False)
    assert re.search(
        r'"cleanups_due": \["030-unlock"\], "clean_up": "runsheets resume .* --step 030-unlock"', last
    )


def undoing(job, rollback=None):
    rollback = rollback or fence("touch undid-$N", "bash destructive undoes=work")
    job.write(
        lock="true",
        work=step('each: "N in a, b, c"', "[ $N != b ] || exit 7"),
        later="true",
        unlock=UNLOCK,
        Rollback=step('each: "N in a, b, c"')
        + rollback
        + fence("touch undid-later", "bash run undoes=later"),
    )


def undone(job):
    return sorted(path.name for path in job.dir.glob("undid-*"))


def test_rolling_back_on_failure_is_confirmed_first_and_keeps_the_status(job):
    undoing(job)
    refused = job.run("--rollback-on-failure")
    assert (refused.returncode, job.root.exists()) == (1, False)
    plan = job.run("--rollback-on-failure", "--dry-run").stdout
    value = re.search(r"== rollback\nIt runs only if a step fails(?s:.*?)--confirm (\S+)", plan)[1]
    assert value in refused.stderr
    done = job.run("--rollback-on-failure", "--confirm", value)
    assert (done.returncode, undone(job), job.made("unlocked")) == (7, ["undid-a", "undid-b"], True)
    assert "rollback-2 is left out: step 030-later had not started." in done.stdout


def test_a_rollback_that_needs_a_person_cannot_follow_a_failure(job):
    undoing(job, fence("ssh there", "bash terminal"))
    refused = job.run("--rollback-on-failure").stderr
    assert ("leave out --rollback-on-failure" in refused, "--skip" in refused) == (True, False)


def test_the_dry_run_of_a_rollback_says_what_it_would_leave_out(job):
    undoing(job)
    job.run()
    shown = runsheets(*job.go_on("rollback", "--dry-run")).stdout
    assert "Left out, with nothing to undo: c\n" in shown
    assert "rollback-2 is left out: step 030-later had not started." in shown
    shown = runsheets(*job.go_on("rollback", "--dry-run", "--json")).stdout
    assert ('"targets_left_out": ["c"]' in shown, '"left_out": "step 030-later' in shown) == (True, True)


def test_a_block_with_nothing_to_undo_needs_no_confirmation(job):
    job.write(one="false", two="true", Rollback=fence("touch undid-two", "bash destructive undoes=two"))
    job.run()
    assert (runsheets(*job.go_on("rollback")).returncode, undone(job)) == (0, [])


def test_a_fresh_rollback_undoes_everything_only_on_a_persons_word(job):
    job.write(one="true", Rollback=fence("touch undid-one", "bash run undoes=one"))
    refused = job.run("--step", "rollback").stderr
    assert ("`runsheets rollback RUN`" in refused, "--input" in refused) == (True, False)
    with Terminal(*job.arguments("--step", "rollback")) as terminal:
        terminal.answer(r"\[r\]un all of it.*: ", "r")
        assert (terminal.status(), undone(job)) == (0, ["undid-one"])


def test_a_block_that_may_undo_something_else_is_asked_about(job):
    job.write(one="false", Rollback=fence("touch undid-one", "bash run undoes=one"))
    job.run()
    job.write(first="false # rewritten", Rollback=fence("touch undid-one", "bash run undoes=first"))
    with Terminal(*job.go_on("rollback"), "--yes") as terminal:
        terminal.expect("rollback-1 may undo something else: .*010-one, which had, is gone")
        terminal.answer(r"\[o\]verride.*: ", "o")
        terminal.answer("Why run it anyway.*: ", "it was renamed")
        assert (terminal.status(), undone(job)) == (0, ["undid-one"])


def test_a_rollback_says_that_the_cleanup_is_still_due(job):
    job.write(one="true", two="false", unlock=UNLOCK, Rollback=fence("true"))
    job.run("--step", "one", "--step", "two")
    done = runsheets(*job.go_on("rollback"))
    assert (done.returncode, NOT_RUN in done.stdout) == (0, True)
