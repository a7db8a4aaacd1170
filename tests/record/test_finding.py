"""Finding the last run and the open sessions, without reading all the others."""

import json
import os
from datetime import timedelta

import pytest

from runsheets import RunError, Session, clock
from runsheets.record import OpenSessions, finding, others_running
from tests.history.support import edit_json, rewrite_journal
from tests.many_runs import fill, five_steps, real_run

WEEK = timedelta(days=7)


@pytest.fixture
def runbook(root, tmp_path):
    fill(root, runbook := five_steps(tmp_path), 12, apart=WEEK)
    return runbook


def newest_first(root):
    return [found.dir for found in finding.Listing(root).newest_first(["job"])]


def test_old_runs_are_not_opened(root, runbook, monkeypatch):
    opened, read = [], finding.read_opening
    monkeypatch.setattr(finding, "read_opening", lambda *where: opened.append(where[0]) or read(*where))
    assert [finding.last_worked(finding.Listing(root), runbook).dir] == opened == [max(root.glob("job/*"))]


@pytest.mark.parametrize("times", [[0], [1e9, 4e9], [4e9], [None, 0], [0, None, 1e11]])
def test_the_order_is_the_same_whatever_a_copy_did_to_the_times(root, runbook, times):
    runs = sorted(root.glob("job/*"), reverse=True)
    for number, run in enumerate(runs):
        if (time := times[number % len(times)]) is not None:
            os.utime(run, (time, time))
    (root / "job" / "link").symlink_to(runs[0])
    (root / "job" / "file").touch()
    assert newest_first(root) == runs


def test_a_run_that_an_old_session_opened_today_is_the_newest(root, runbook):
    rewrite_journal(oldest := min(root.glob("job/*")), lambda entries: entries[0].update(at=clock.stamp()))
    os.utime(oldest)
    assert newest_first(root)[0] == oldest


def test_a_listing_sees_a_resume_that_came_after_its_first_question(root, runbook):
    record, runs = real_run(root, runbook, steps=4), finding.Listing(root)
    assert finding.last_to_resume(runs, runbook, record) is None
    with Session(engineer="ann", why="again", runs_root=root) as session:
        resumed = session.resume(runbook)
    assert finding.last_to_resume(runs, runbook, record).dir == resumed.record.dir
    with (
        Session(engineer="bob", why="too", runs_root=root) as session,
        pytest.raises(RunError, match="already"),
    ):
        session.resume(runbook, record=record)


@pytest.mark.parametrize("indent", [None, 1, 2])
def test_an_old_session_with_no_lock_is_closed_whatever_its_text_says(root, runbook, indent):
    path = min(root.glob("sessions/*/session.json"))
    edit_json(path, status="running", pid=None, engineer='\n  "status": "ended",')
    path.write_text(json.dumps(json.loads(path.read_text()), indent=indent))
    assert Session.close_interrupted(root) == [path.parent.name]


def test_a_second_look_sees_a_session_that_has_begun_or_ended_since(root, runbook):
    sessions = OpenSessions(root)
    assert [*sessions] == []
    with Session(engineer="dba", why="a test", runs_root=root) as session:
        assert [each.id for each in sessions] == [session.id]
    assert [*sessions] == []


def test_an_old_session_that_is_live_is_seen(root, runbook, session):
    session.open(runbook)
    session.dir.rename(old := session.dir.with_name("20200101T000000"))
    try:
        assert [other.name for other in others_running(OpenSessions(root), runbook)] == ["on-call"]
    finally:
        old.rename(session.dir)
