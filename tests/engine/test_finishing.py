"""Finishing one run while the session goes on, a run's notes, and values that later runs are offered."""

import json

import pytest

from runsheets import History, RunError, RunRecord, Session
from tests.engine.support import block, killed, log_of, opened, steps
from tests.support import alive, entries, runbook_from


def test_a_finished_run_is_sealed_and_its_runbook_can_be_opened_again(session, root, tmp_path):
    first = opened(session, tmp_path, ("bash background", "sleep 99"), "true")
    other = session.open(runbook_from(tmp_path, steps(("bash background", "sleep 99")), name="other"))
    ours, theirs = first.execute(block(1)), other.execute(block(1))
    session.finish(first)
    assert (alive(ours.pid), alive(theirs.pid)) == (False, True)
    assert History(root).verify(first.record.dir, first.digest).state == "intact"
    with pytest.raises(RunError, match="has ended"):
        first.execute(block(2))

    second = session.open(first.runbook)
    second.execute(block(2)).wait()
    session.finish(first)  # As from a second tab.
    assert (second.record.id, second.record.status) == (f"{first.record.id}-2", "running")
    session.end()
    assert History(root).verify(first.record.dir, first.digest).state == "intact"
    listed = json.loads((session.dir / "session.json").read_text())["runs"]
    assert [(each["dir"], each["status"]) for each in listed] == [
        (str(run.record.dir), "partial") for run in (first, other, second)
    ]


def test_finishing_stops_a_walk(session, tmp_path):
    run = opened(session, tmp_path, "true", "touch went-on")
    result = run.walk(on_event=lambda event: event["event"] == "step_ended" and session.finish(run))
    assert (result.outcome, result.detail, (tmp_path / "went-on").exists()) == (
        "stopped",
        "the run ended",
        False,
    )


def test_a_kill_after_a_finish_interrupts_only_the_open_run(session, tmp_path):
    first = opened(session, tmp_path, "true")
    first.walk()
    session.finish(first)
    session.open(first.runbook)
    root = killed(session, tmp_path / "after")
    Session.close_interrupted(root)
    listed = json.loads((root / "sessions" / session.id / "session.json").read_text())["runs"]
    assert [each["status"] for each in listed] == ["completed", "interrupted"]
    assert [each.status for each in RunRecord.list(root, "job")] == ["interrupted", "completed"]


def test_a_finished_run_can_be_resumed_in_the_same_session(session, tmp_path):
    first = opened(session, tmp_path, "true", "test -e go")
    first.walk()
    session.finish(first)
    (tmp_path / "go").touch()
    run = session.resume(first.runbook, record=first.record)
    assert (run.walk().ok, len(run.executions), run.verdict.state) == (True, 1, "succeeded")


def test_a_note_is_in_its_own_runs_journal(session, tmp_path):
    run = opened(
        session, tmp_path, "true", front="inputs: [{name: K, secret: true}]", inputs={"K": "hush-1234"}
    )
    other = session.open(runbook_from(tmp_path, "## A\n", name="other"))
    run.note(" the key hush-1234 works ")
    note = entries(run.record)[-1]
    assert (note["type"], note["note"], note["by"]["name"]) == (
        "note",
        "the key [redacted K] works",
        "on-call",
    )
    assert [entry["type"] for entry in entries(other.record)] == ["open"]
    assert session.record.notes[-1] == {"at": note["at"], "text": note["note"]}
    assert f"note: {note['note']}" in log_of(session)
    assert run.record.events == []
    with pytest.raises(RunError, match="needs some text"):
        run.note(" ")


def test_only_a_value_that_was_given_is_offered_to_the_next_runbook(session, tmp_path):
    def book(name, target):
        inputs = f"inputs: [{{name: TARGET, default: {target}}}, {{name: TICKET}}]"
        return runbook_from(tmp_path, "## A\n", inputs, name)

    first, second = session.open(book("db", "db-1")), book("mail", "mail-1")
    first.change_inputs(first.values | {"TICKET": "INC-1"})  # As a form does: it sends every field.
    assert session.reused(second) == {"TICKET": ("INC-1", "db")}
    assert session.open(second).values == {"TARGET": "mail-1", "TICKET": "INC-1"}
    assert session.open(book("web", "web-1"), {"TICKET": ""}).values == {"TARGET": "web-1", "TICKET": ""}
