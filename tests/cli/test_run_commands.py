"""`!COMMAND` at a menu, handing over at a terminal, and `run --blank`."""

from runsheets import RunRecord
from tests.cli.terminal import WHO, Terminal, fence
from tests.fleet import LOG, fleet, ran
from tests.support import alive, runsheets

START, FAILED = r"\[Enter\] start", r"What now\?"


def test_a_command_mends_a_failure_and_the_menu_comes_back(job):
    job.write("inputs: [{name: FILE, default: mended}]", Check="test -e mended")
    with job.at_terminal("-y") as terminal:
        terminal.answer(FAILED, '!touch "$FILE"; echo made "$FILE"')
        terminal.expect(r"unplanned-1 \(unplanned\)\nmade mended\nunplanned-1: ok")
        terminal.answer(FAILED, "r")
        assert terminal.status() == 0
        terminal.expect("Verdict: succeeded\n  1 unplanned command ran")
    assert job.endings == [("010-check-1", "exit 1"), ("unplanned-1", "ok"), ("010-check-1", "ok")]


def test_a_value_a_secret_a_note_or_a_code_that_starts_with_a_bang_never_runs(job):
    front = "inputs: [{name: A}, {name: B, secret: true}]"
    job.write(
        front,
        Use='echo "$A$B" | wc -c',
        Hand=fence("top", "bash terminal"),
        Wipe=fence("true", "bash destructive"),
    )
    with job.at_terminal("-y") as terminal:
        terminal.answer(r"\nA.*: ", "!touch ran")
        terminal.answer(r"\nB.*: ", "!true; touch  ran")
        terminal.answer("Did you run it", "y")
        terminal.answer("Note", "!touch ran")
        terminal.answer(r"Type \w+ to run it", "!touch ran")
        terminal.answer("That is not the code")
        terminal.answer(FAILED, "s")
        terminal.answer("Why skip", "!touch ran")
        assert terminal.status() == 0
    assert (job.made("ran"), job.record.inputs, job.record.state.commands) == (False, {"A": "!touch ran"}, [])


def test_ctrl_c_stops_the_command_and_not_the_run(job):
    job.write(Go="true")
    with job.at_terminal() as terminal:
        terminal.answer(START, "!sleep 99 & echo pid $!; wait")
        child = int(terminal.expect(r"pid (\d+)")[1])
        terminal.send("\x03")
        terminal.expect("unplanned-1: stopped")
        assert not alive(child)
        terminal.answer(START, "!--timeout 1s sleep 99")
        terminal.expect("timed out after 1s")
        terminal.answer(START, "!-t read -p 'Sure? ' word; echo got $word")
        terminal.answer(r"Ctrl-\].*\s+Sure\? ", "yes")
        terminal.expect("got yes")
        terminal.answer(START)
        assert terminal.status() == 0


def test_one_that_looks_destructive_asks_for_a_code(job):
    job.write(Go="true")
    (job.dir / "old").touch()
    with job.at_terminal() as terminal:
        terminal.answer(START, "!rm old")
        terminal.answer("`rm old` looks destructive.\nType .*: ")
        terminal.answer(f"Not run(?s:.*){START}", "!rm old")
        assert job.made("old")
        terminal.answer(r"Type \w+ to run it", "y")
        code = terminal.expect(r"not the code.\nType (\w+) ")[1]
        terminal.send(f"{code}\r")
        terminal.answer(f"ok in(?s:.*){START}", "q")
        terminal.status()
    assert (job.made("old"), job.entries("execute")[0]["confirmed"]) == (False, "code")


def test_a_set_is_listed_and_confirmed_first(job):
    job.write(fleet(job.dir), Go="true")
    with job.at_terminal() as terminal:
        for answer in ("", "web[2-3]"):
            terminal.answer(START, f"!@web {LOG}; echo hi")
            terminal.answer(r"4 targets, all at once: web\[1-4\]\nRun it there", answer)
        terminal.expect("On web3:\nhi\nunplanned-1 on web3: ok")
        terminal.answer(START, "!@wbe true")
        terminal.answer(f"did you mean 'web'(?s:.*){START}", "q")
        terminal.status()
    assert sorted(ran(job.dir)) == ["web2", "web3"]


def test_after_a_handover_the_keyboard_is_the_colleague_s(job):
    job.write(One="true", Two="false")
    with job.at_terminal() as terminal:
        terminal.answer(START)
        terminal.answer(START, "> next")
        terminal.answer(f"NAME: NOTE(?s:.*){START}", "> next: step one is done")
        terminal.answer(r"over to next\? \[y/N\]", "y")
        terminal.answer(f"now on record as next(?s:.*){START}")
        terminal.answer(FAILED, "q")
        terminal.status()
    assert [each["by"]["name"] for each in job.entries("execute")] == ["on-call", "next"]
    assert (
        "on-call handed it over to next: step one is done"
        in runsheets(*job.go_on("resume", "--dry-run")).stdout
    )


def test_a_blank_run_at_a_terminal(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Terminal("run", "--blank", "--runs-dir", root, *WHO, "--input", "DB=shop") as terminal:
        terminal.answer("blank run: ", "touch plain")
        terminal.answer("starts with `!`(?s:.*)blank run: ", "# looking around")
        terminal.answer("Noted(?s:.*)blank run: ", '!echo "$DB in $PWD"')
        terminal.answer(f"shop in {tmp_path}(?s:.*)blank run: ", "q")
        assert terminal.status() == 0
        terminal.expect("Verdict: succeeded(?s:.*)history export blank/.* --format runbook")
    assert not (tmp_path / "plain").exists()
    assert "has no runbook" in runsheets("resume", "latest", "--runs-dir", root).stderr


def test_a_blank_run_from_a_pipe_runs_nothing_destructive(root, tmp_path):
    (tmp_path / "old").touch()
    done = runsheets(
        "run", "--blank", "--runs-dir", root, *WHO, input="# why\n!true\n!rm old\n!:\n", cwd=tmp_path
    )
    assert (done.returncode, (tmp_path / "old").exists()) == (1, True)
    assert [each.code() for each in RunRecord.list(root, "blank")[0].execution_records()] == ["true\n"]
    state, reasons = RunRecord.list(root, "blank")[0].state.verdict
    assert (state, "the rest were not read" in reasons[0]) == ("incomplete", True)
    assert "--blank goes with no runbook" in runsheets("run", "--blank", "job.md").stderr


def test_a_second_start_says_who_is_running_it_and_exclusive_refuses(job):
    job.write(Go="true")
    with job.at_terminal() as terminal:
        terminal.expect(START)
        assert "Someone else is running this: on-call has been running it" in job.run().stdout
        job.write("exclusive: true", Go="true")
        for done in (job.run(), runsheets(*job.one_step("go"))):
            assert (done.returncode, "job is exclusive, and on-call" in done.stderr) == (1, True)
    assert len(RunRecord.list(job.root, "job")) == 2


def test_a_command_that_the_terminal_may_have_cut_short_is_not_run(job):
    job.write(Go="true")
    with job.at_terminal() as terminal:
        terminal.answer(START, f"!touch ran; echo {'a' * 4200} --dry-run")
        terminal.expect("too long for one line")
        terminal.answer(START)
        assert terminal.status() == 0
    assert not job.made("ran")
