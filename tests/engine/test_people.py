"""Handover, other people's runs of the same runbook, and the `notify` command."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from runsheets import Operator, Runbook, RunError, RunRecord, Session
from tests.engine.support import block, killed, log_of, opened, said, steps
from tests.engine.test_walk import fence
from tests.fleet import fleet
from tests.support import entries, runbook_from, until, write

STAGES = "environments: {staging: {}, production: {}}"


def test_a_handover_is_on_record_and_stops_nothing(session, tmp_path):
    run = opened(session, tmp_path, "until [ -e go ]; do sleep 0.01; done")
    execution = run.execute(block(1))
    for to, note, why in (
        ("next", " ", "say where things stand"),
        ("On-call", "x", "already"),
        ("", "x", "a name"),
    ):
        with pytest.raises(RunError, match=why):
            run.hand_over(to, note)
    run.hand_over("next", "it is *waiting*")
    (tmp_path / "go").touch()
    assert execution.wait().success
    run.mark_step("010-s1", by=Operator("next"))
    session.finish(run, by=Operator("next"))
    text = (run.record.dir / "run.md").read_text()
    assert r"by on-call to next: it is \*waiting\*" in text
    assert "marked done [by next]" in text
    assert RunRecord.load(run.record.dir).transcript() == text
    assert entries(run.record)[-1]["by"]["name"] == "next"


def test_typing_to_another_s_block_is_on_record_once(session, tmp_path):
    run = opened(session, tmp_path, ("bash run interactive", "read a; read b; read c"))
    execution = run.execute(block(1))
    for name in ("on-call", "helper", "helper"):
        execution.send("x\n", by=Operator(name))
    execution.wait()
    assert [each["by"]["name"] for each in entries(run.record) if each["type"] == "keys"] == ["helper"]


def colleague(root):
    return Session(engineer="second", why="INC-2", runs_root=root)


def test_starting_what_someone_is_running_says_who_and_since_when(session, root, tmp_path):
    runbook = runbook_from(tmp_path / "mine", steps(("bash run", "true")), STAGES)
    theirs = Runbook.load(shutil.copytree(tmp_path / "mine", tmp_path / "theirs") / "job.md")
    session.open(runbook, environment="production").hand_over("next", "yours")
    with colleague(root) as other:
        staging = other.open(theirs, environment="staging")
        assert not staging.others
        other.finish(staging)
        (found,) = other.open(theirs, environment="production").others
        assert (found.name, found.since, found.why) == ("next", session.runs[0].record.started_at, "a test")
        assert "next has been running it in production" in log_of(other)


def test_an_exclusive_runbook_is_refused_only_while_a_run_is_live(session, root, tmp_path):
    run = opened(session, tmp_path, "false", front="exclusive: true")
    said(run, 1)
    with colleague(killed(session, tmp_path / "after")) as other:
        other.open(run.runbook)
    with colleague(root) as other:
        with pytest.raises(RunError, match="job is exclusive, and on-call has been running it"):
            other.open(run.runbook)
        assert (other.record.data["runs"], other.test(run.runbook).outcome) == ([], "passed")
        session.finish(run)
        other.resume(run.runbook)
        with pytest.raises(RunError, match="second has been running"):
            session.open(run.runbook)


def test_of_several_who_start_an_exclusive_runbook_at_once_one_gets_it(root, tmp_path):
    runbook = runbook_from(tmp_path, steps(("bash run", "true")), "exclusive: true")
    sessions = [colleague(root) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        tries = [pool.submit(each.open, runbook) for each in sessions]
    for each in sessions:
        each.end()
    assert sorted(type(each.exception()).__name__ for each in tries) == ["NoneType", *["RunError"] * 5]


def notifying(home, root, command):
    write(home / ".config/runsheets/runsheets.yml", f"notify: {json.dumps(command)}")
    return Session(engineer="on-call", why="INC-1", runs_root=root)


def events_in(directory, count):
    def read():
        texts = [each.read_text() for each in directory.glob("event.*")]
        return len(texts) >= count and all(each.endswith("\n") for each in texts) and texts

    return sorted(map(json.loads, until(read)), key=lambda each: (each["at"], each["event"] == "run_ended"))


def test_notify_gets_each_event_and_no_secret_or_output(home, root, tmp_path, monkeypatch):
    monkeypatch.setenv("PASS", "hunter2-hunter2")
    monkeypatch.setenv("HOOK_TOKEN", "the-hook's-own")
    body = f"## Roll\n<!-- on: web, batch: all -->\n{fence('echo SAID; exit 3')}"
    body += f"## Wait\n{fence('false', 'bash run retry=2 delay=0')}"
    body += f"## Drop\n<!-- approval: true -->\n{fence('true')}"
    front = f"{fleet(tmp_path)}\ninputs: [{{name: PASS, secret: true}}]"
    with notifying(home, root, ": $HOOK_TOKEN $PASS; env > env.$$; cat > event.$$") as session:
        run = session.open(runbook_from(tmp_path, body, front))
        run.walk(steps=["roll"])
        run.walk(steps=["wait"])
        run.execute_command("false").wait()
        run.request_approval("030-drop")
    events = events_in(home, 4)
    assert [(each["event"], each["step"]) for each in events] == [
        ("step_failed", "010-roll"),
        ("step_failed", "020-wait"),
        ("approval_wanted", "030-drop"),
        ("run_ended", None),
    ]
    assert (events[0]["exit_status"], events[3]["verdict"]) == (3, "failed")
    assert (
        events[2]["text"]
        == f"Job (on-call, INC-1): step 030-drop needs approval: runsheets approve job/{run.record.id}"
    )
    environment = next(home.glob("env.*")).read_text()
    assert ("hunter2" in environment, "the-hook's-own" in environment, "SAID" in str(events)) == (
        False,
        True,
        False,
    )


def test_notify_can_neither_hold_up_a_run_nor_fail_it(home, root, tmp_path):
    with notifying(home, root, "until [ -e go ]; do sleep 0.01; done; exit 7") as session:
        run = opened(session, tmp_path, "true")
        assert run.walk().ok
        session.finish(run)
        (home / "go").touch()
        until(lambda: "notify failed: exit 7" in log_of(session))
    assert run.verdict == ("succeeded", [])


def test_a_block_that_a_colleague_is_running_is_not_started_again(session, tmp_path):
    run = opened(session, tmp_path, "until [ -e go ]; do sleep 0.01; done")
    first = run.execute(block(1), by=Operator("helper"))
    with pytest.raises(RunError, match=r"helper has started block .*, and it is still running"):
        run.execute(block(1))
    (tmp_path / "go").touch()
    assert (first.wait().success, run.execute(block(1)).wait().success) == (True, True)
