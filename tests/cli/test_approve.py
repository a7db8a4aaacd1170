"""Waiting for approval at a terminal and in CI, and `runsheets approve`."""

import json
import re

import pytest

from tests.cli.terminal import Terminal, step
from tests.fleet import fleet
from tests.keys import SIGNED, make_keys
from tests.support import runsheets, until

WAITING = "Waiting for approval"
INPUTS = "inputs: [{name: DB, default: shop}, {name: PASS, secret: true, default: hunter2-hunter2}]"


@pytest.fixture
def job(job):
    job.write(INPUTS, First="touch first", Drop=step("approval: true", 'touch "$DB"'))
    return job


def approve(job, *more, **options):
    return runsheets("approve", *more, "--runs-dir", job.root, **options)


def request_file(job):
    return until(lambda: next(job.root.glob("job/*/approvals/*.request"), None))


def test_an_unattended_run_is_refused_before_anything_starts(job):
    done = job.run()
    assert (done.returncode, job.made("first"), job.root.exists()) == (1, False, False)
    assert "step 020-drop needs a second person's approval: give --wait-for-approval" in done.stderr
    assert "needs a second person" in runsheets(*job.one_step("drop"), input="\n\ny\ny\n").stderr
    assert "It needs a second person's approval." in job.run("--dry-run").stdout
    assert [each["approval"] for each in job.events("--dry-run")["step_planned"]] == [False, True]
    assert "takes a time" in job.run("--wait-for-approval", "soon").stderr
    assert "takes a reason" in job.run("--override-approval", "--yes").stderr


def test_ci_waits_and_the_approver_is_shown_the_request_and_asked(job):
    with job.started("--wait-for-approval", "5m", "--json") as process:
        request_file(job)
        assert "on-call has operated this run" in approve(job, "latest", "-e", "on-call", "--yes").stderr
        assert "give -e NAME" in approve(job, "latest", "--yes").stderr
        unanswered = approve(job, "latest", "-e", "dba")
        assert (unanswered.returncode, job.made("shop")) == (1, False)
        for text in ("Reason: a test", "DB=shop", "PASS=[secret]", '| touch "$DB"', "Signed: no"):
            assert text in unanswered.stderr
        done = approve(job, "latest", "-e", "dba", input="y\n")
        assert done.stdout == "On record: step 020-drop was approved by dba (not signed)\n"
        events = [json.loads(line) for line in process.communicate()[0].splitlines()]
    assert (process.returncode, job.made("shop")) == (0, True)
    assert [each["state"] for each in events if each["event"] == "approval_settled"] == ["approved"]
    assert "has ended" in approve(job, "latest", "-e", "dba", "--yes").stderr


def test_a_refusal_needs_a_note_and_fails_the_run(job):
    with job.started("--wait-for-approval", "5m", text=True) as process:
        request_file(job)
        assert "say why" in approve(job, "latest", "-e", "dba", "--refuse", "--yes").stderr
        assert approve(job, "latest", "-e", "dba", "--refuse", input="y\nwrong database\n").returncode == 0
        assert "refused by dba (not signed): wrong database" in process.communicate()[0]
    assert (process.returncode, job.made("shop")) == (1, False)


def test_with_no_answer_the_wait_ends(job):
    done = job.run("--wait-for-approval", "1s")
    assert (done.returncode, "nobody approved it within 1s" in done.stdout, job.made("shop")) == (
        1,
        True,
        False,
    )
    (void,) = job.entries("approval_void")
    assert (void["reason"], "by" in void) == ("nobody approved it within 1s", False)


def test_latest_is_the_run_that_waits(job):
    with job.started("--wait-for-approval", "5m") as process:
        request_file(job)
        runsheets("run", "--blank", "--runs-dir", job.root, "-e", "other", "-w", "later", input="!true\n")
        assert approve(job, "latest", "-e", "dba", "--yes").returncode == 0
        process.communicate()
    assert job.made("shop")


def test_what_comes_with_a_pasted_answer_hands_nothing_over_and_starts_nothing(job, tmp_path):
    with job.at_terminal("--from", "drop") as terminal:
        terminal.answer(r"\[Enter\] start")
        terminal.expect(WAITING)
        quoted = "".join(f"> {line}\n" for line in request_file(job).read_text().splitlines())
        answer = approve(job, "-", "-e", "dba", "--yes", input=quoted).stdout
        terminal.send(f"> {answer}\n\n")
        terminal.answer(r"approved by dba(?s:.*)\[Enter\] start", "q")
        terminal.status()
    assert (job.entries("handover"), job.made("shop")) == ([], False)


def test_a_request_can_be_withdrawn_to_look_something_up_and_an_override_recalls_a_refusal(job):
    with job.at_terminal("--from", "drop", "--yes") as terminal:
        terminal.answer(WAITING, "w")
        terminal.answer(r"What now\?", "!touch looked")
        terminal.answer(r"unplanned-1: ok(?s:.*)What now\?", "r")
        terminal.expect(WAITING)
        approve(job, "latest", "-e", "dba", "--refuse", "--yes", "-n", "still in use")
        terminal.answer(r"What now\?", "r")
        terminal.answer(WAITING, "o")
        terminal.answer("It was refused by dba(?s:.*)Why run it", "in a hurry")
        terminal.expect("overridden by on-call, after dba had refused it: in a hurry")
        assert terminal.status() == 0


def test_an_override_and_a_skip_are_on_record_as_what_they_are(job):
    assert job.run("--skip", "drop").returncode == 0
    assert (job.record.steps["020-drop"], job.record.state.approvals, job.made("shop")) == (
        "skipped",
        [],
        False,
    )
    done = job.run("--override-approval", "the site is down")
    assert (
        "Verdict: succeeded\n  the approval of step 020-drop was overridden by on-call: the site"
        in done.stdout
    )


def test_a_terminal_takes_no_command_while_it_waits_and_asks_again_once_approved(job):
    with job.at_terminal("--from", "drop") as terminal:
        terminal.answer(r"\[Enter\] start")
        terminal.answer(f"runsheets approve job/(?s:.*){WAITING}", "!touch shop")
        terminal.answer(f"no unplanned command runs(?s:.*){WAITING}", "y")
        terminal.expect(f"Not accepted(?s:.*){WAITING}")
        terminal.send("half an answ")
        approve(job, "latest", "-e", "dba", "--yes", "-n", "fine")
        terminal.expect(r"approved by dba \(not signed\): fine")
        assert not job.made("shop")
        terminal.answer(r"\[Enter\] start")
        assert terminal.status() == 0
    assert job.made("shop")


def test_a_signed_request_goes_through_chat_and_its_answer_comes_back(job, tmp_path):
    keys = make_keys(job.dir)
    job.write(f"{SIGNED}\n{fleet(job.dir)}", Drop=step("approval: true, on: web", "true"))
    assert "no key" in job.run("--wait-for-approval", "1m", "--key", tmp_path / "none").stderr
    with job.at_terminal("-y", "--key", keys["on-call"]) as terminal:
        terminal.answer(WAITING, "p")
        text = terminal.expect("runsheets-request:(?s:.*):end")[0]
        (sent := tmp_path / "sent.txt").write_text(f"please look\r\n```\r\n{text}\r\n```", encoding="utf-16")
        elsewhere = ["approve", sent, "--runs-dir", tmp_path / "theirs", "-e", "second", "--yes", "--key"]
        assert "signed the request too" in runsheets(*elsewhere, keys["on-call"]).stderr
        assert "not among the approvers" in runsheets(*elsewhere, keys["stranger"]).stderr
        done = runsheets(*elsewhere, keys["second"])
        assert re.search(
            r"Signed: by on-call@example.org (?s:.*)Targets web \(4; batch 1.*web\[1-4\]", done.stderr
        )
        terminal.answer(WAITING, f"{done.stdout[:200]}\r{done.stdout[200:].strip()}")
        assert terminal.status() == 0
        terminal.expect(r"approved by second \(signed by second@example.org\)")
    assert len(job.entries("execute")) == 4


def test_an_answer_in_a_file_is_passed_to_a_run_that_has_no_terminal(job, tmp_path):
    with job.started("--wait-for-approval", "5m") as process:
        answer = approve(job, "-", "-e", "dba", "--yes", input=request_file(job).read_text()).stdout
        (tmp_path / "answer").write_text(answer)
        assert "On record" in approve(job, tmp_path / "answer").stdout
        process.communicate()
    assert process.returncode == 0


def test_the_gem_s_one_step_waits_at_a_terminal_and_the_menu_can_override(job):
    with Terminal(*job.one_step("drop")) as terminal:
        terminal.answer("DB.*: ")
        terminal.answer("PASS.*: ")
        terminal.answer(WAITING, "o")
        terminal.answer("Why run it", "nobody is awake")
        assert terminal.status() == 0
    assert job.record.state.approvals[-1].summary == "overridden by on-call: nobody is awake"
