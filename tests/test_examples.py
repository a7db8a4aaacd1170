import sqlite3
from contextlib import closing

import pytest

from runsheets import ConfirmationRequired, Library, Operator, RunError
from tests.support import EXAMPLES, until

# Those in postgres/ need servers, and have test_postgres_example.py.
RUNBOOKS = {
    entry.slug: entry.runbook
    for entry in Library.load(EXAMPLES).entries
    if not entry.slug.startswith("postgres/")
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def work_through(run, documents):
    if run.runbook.has_targets:
        assert run.walk().ok
        return
    for block in (block for document in documents for block in document.blocks if block.executable):
        if run.unapproved(block):
            run.answer_approval(run.request_approval(block.step).id, Operator("second"))
        try:
            execution = run.execute(block.id)
        except ConfirmationRequired as asked:
            execution = run.execute(block.id, asked.challenge)
        if block.interactive:
            until(execution.output)
            execution.send("y\n")
        if execution.background:
            until(execution.output)
        else:
            assert execution.last_attempt().passed, execution.last_attempt().output()


@pytest.mark.parametrize("slug", RUNBOOKS)
def test_every_block_holds_and_the_examples_are_left_as_they_were(session, slug, request):
    if RUNBOOKS[slug].has_targets:
        request.getfixturevalue("example_fleet")
    before = sorted(EXAMPLES.rglob("*"))
    work_through(session.open(RUNBOOKS[slug]), RUNBOOKS[slug].documents.values())
    assert sorted(EXAMPLES.rglob("*")) == before


def test_hello_has_every_kind_of_block():
    kinds = [block.kind for block in RUNBOOKS["hello"].blocks.values()]
    assert set(kinds) == {"display", "run", "destructive", "background", "terminal", "expect"}


def test_the_purge_deletes_rows_and_the_rollback_brings_them_back(session, scratch):
    def rows():
        with closing(sqlite3.connect(scratch / "runsheets-sqlite" / "events.db")) as database:
            return database.execute("SELECT count(*) FROM events").fetchone()[0]

    run = session.open(RUNBOOKS["sqlite-maintenance"], {"KEEP_DAYS": "9"})
    work_through(run, run.runbook.steps)
    assert rows() in (900, 1000)  # The first, if midnight passed meanwhile.
    work_through(run, [run.runbook.rollback])
    assert rows() == 36500


@pytest.mark.parametrize("slug", ["sqlite-maintenance", "disk-space-triage"])
@pytest.mark.parametrize("days", ["30 days", "30 ", "-1", "99999999"])
def test_days_must_be_a_number(session, slug, days):
    with pytest.raises(RunError, match="KEEP_DAYS must match"):
        session.open(RUNBOOKS[slug], {"KEEP_DAYS": days})


def test_a_release_that_was_not_built_is_not_published(session):
    run = session.open(RUNBOOKS["release"])
    work_through(run, run.runbook.steps[:1])
    run.execute("020-build-1").wait()
    publishing = run.execute("030-publish-1")
    until(publishing.output)
    publishing.send("y\n")
    assert publishing.wait().failure


def test_the_rolling_restart_stops_at_the_broken_host_and_goes_on_when_it_is_retried(session, example_fleet):
    run = session.open(RUNBOOKS["rolling-restart"], {"BROKEN": "web03"})
    assert run.walk().detail.startswith("020-restart-2 on web03")
    assert [row.state for row in run.state.grids("020-restart")[0].rows] == [
        "ok",
        "ok",
        "failed",
        "ok",
        "not started",
        "not started",
    ]
    assert (run.walk().ok, run.verdict) == (True, ("succeeded", []))
