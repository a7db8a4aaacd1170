"""Verdicts, chains of resumes and notes, as history tells them."""

import html
import shutil
from xml.etree import ElementTree

import pytest

from runsheets import History, Runbook, Session, Store
from runsheets.history import StoredRun, render_timeline
from runsheets.runbook import load_runbook
from tests.engine.support import edit_session
from tests.history.support import cli, edit_json, make_run, one_block, refused
from tests.support import runbook_from

BODY = """
## Prepare
```bash run
echo prepared-$((1 + 1))
```
## Move
```bash run
cat folder
```
## Rollback
```bash run
echo undone
```
"""


def shift(root, engineer):
    return Session(engineer=engineer, why=f"work of the {engineer}", runs_root=root)


def name(run):
    return f"{run.slug}/{run.record.id}"


def exports(root, run):
    return [html.unescape(History(root).export(name(run), format=each)) for each in ("md", "html")]


@pytest.fixture
def failed(root, tmp_path):
    with shift(root, "day shift") as session:
        run = session.open(runbook_from(tmp_path, BODY))
        run.walk()
        run.note("the folder is missing")
    return run


@pytest.fixture
def resumed(root, tmp_path, failed):
    (tmp_path / "folder").write_text("moved at last")
    with shift(root, "night shift") as session:
        (run := session.resume(failed.runbook)).walk()
    return run


def listed(root, **filters):
    return [row["run"] for row in History(root).list(**filters).data]


def test_the_list_has_verdicts_and_filters_by_them(root, failed, resumed):
    lines = cli("history", "list").out.splitlines()
    assert [line.split()[1] for line in lines[:3]] == ["VERDICT", "succeeded", "failed"]
    assert lines[3].startswith(f"  resumed by {name(resumed)}; block 020-move-1: exit 1; ")
    assert listed(root, verdict="succeeded") == [name(resumed)]
    assert listed(root, verdict="failed") == listed(root, failed=True) == [name(failed)]
    refused(cli("history", "list", "--verdict", "fine"), "choose from rolled_back")
    (failed.record.dir / "run.json").write_text("{")
    assert listed(root, verdict="unknown") == [name(resumed), name(failed)]


def test_failed_finds_a_run_whose_failure_is_in_the_one_before(root, failed):
    with shift(root, "night shift") as session:
        (run := session.resume(failed.runbook)).mark_step("020-move", "skipped")
    assert listed(root, failed=True, status="completed") == [name(run)]


def test_inspect_has_the_verdict_and_no_reason(root, failed):
    view = cli("history", "inspect", "latest")
    assert view.json["data"]["metadata"]["verdict"] == "failed"
    assert "exit 1" not in view.out


def test_diff_leads_with_the_verdicts(failed, resumed):
    text = cli("history", "diff", failed.record.id, "latest").out
    assert text.startswith(f"--- {name(failed)}: failed\n  - block 020-move-1: exit 1\n")
    assert "run verdict: failed -> succeeded" in text
    assert f"With the work of {name(failed)}, which it resumes." in text


def test_diff_counts_all_that_a_resumed_run_took_over(root, tmp_path):
    body = one_block('echo "$RUNSHEETS_RUN_ID $RUNSHEETS_RUN_DIR"') + "```bash terminal\necho by hand\n```\n"
    runbook, names = runbook_from(tmp_path, f"{body}## Last\nSay so.\n"), []
    for is_resumed in (False, True):
        with shift(root, "day shift") as session:
            run = session.open(runbook)
            run.execute("010-only-1").wait()
            run.acknowledge("010-only-2")
            run.execute_command("true").wait()
            run.mark_step("010-only")
            if not is_resumed:
                run.mark_step("020-last")
        if is_resumed:
            with shift(root, "night shift") as session:
                (run := session.resume(runbook)).mark_step("020-last")
        names.append(name(run))
    assert History(root).diff(*names).data == []


def test_a_live_run_is_in_progress_even_if_the_gem_has_closed_it(root, session, tmp_path):
    run = session.open(runbook_from(tmp_path, BODY))
    run.execute("020-move-1").wait()
    edit_session(session.dir, status="interrupted")
    edit_json(run.record.dir / "run.json", status="interrupted", finished_at=run.record.data["started_at"])
    (row,) = History(root).list(status="running").data
    assert (row["verdict"], row["finished_at"]) == ("failed", None)
    for text in (cli("history", "show", "latest").out, cli("history", "list").out, *exports(root, run)):
        assert "in progress, failed so far" in text.lower()


def test_an_export_has_the_runs_before_it(root, failed, resumed):
    for text in exports(root, resumed):
        story = [
            "prepared-2",
            "No such file",
            "the folder is missing",
            "not done in this run: Prepare (done)",
            "moved at last",
        ]
        assert sorted(story, key=text.index) == story
        for fact in (failed.digest, resumed.digest, "work of the day shift", "work of the night shift"):
            assert fact in text
        assert text.count("marked done") == 2
    assert f"Carried over from run {failed.record.id}, by day shift" in text
    assert [step["carried"] for step in History(root).show("latest").data["steps"]] == [True, False]


def test_the_timeline_has_the_runs_before_it(resumed):
    svg = ElementTree.fromstring(render_timeline(StoredRun(resumed.record)))
    assert svg.get("aria-label").endswith("Prepare: done, 1 ok; Move: done, 1 failed, 1 ok")
    bars = [(each.get("class"), float(each.get("x")[:-1]) < 50) for each in svg if len(each) == 1]
    assert bars == [("tl-ok", True), ("tl-ok", False), ("tl-failed", True)]


def test_a_run_says_what_came_later_even_under_another_slug(root, tmp_path, failed):
    with shift(root, "night shift") as session:
        later = session.resume(load_runbook(failed.runbook.path, slug=f"{tmp_path.name}/job"), rollback=True)
        later.walk(steps=["rollback"])
    for text in exports(root, failed):
        assert text.index("Rolled back later") < text.index("night shift") < text.index(name(later))
    assert f"{name(later)} (rolled back)" in cli("history", "show", name(failed)).out


def test_a_missing_predecessor_is_said(root, failed, resumed):
    shutil.rmtree(failed.record.dir)
    for text in exports(root, resumed):
        assert "came before, and is missing" in text
    assert History(root).show("latest").data["verdict"] == "unknown"


def test_stats_count_a_chain_once_and_only_a_success_as_a_completion(root, tmp_path, resumed):
    (tmp_path / "folder").unlink()
    assert make_run(root, BODY).record.status == "completed"
    data = History(root).stats().data
    (book,) = data["runbooks"]
    assert (book["runs"], book["completed"]) == (2, 1)
    assert [(row["runs"], row["failures"]) for row in data["steps"]] == [(2, 0), (2, 1)]
    assert "1 succeeded, 1 failed" in cli("history", "stats").out


def test_stats_go_by_the_file(root, tmp_path):
    db, web = (runbook_from(tmp_path / each, one_block("true")).path for each in ("db", "web"))

    def walk(runbook):
        with shift(root, "day shift") as session:
            session.open(runbook).walk()

    for path in (db, web):
        walk(Runbook.load(path))
    text = cli("history", "stats").out
    assert (text.count(f"job ({db})"), text.count(f"job ({web})")) == (2, 2)
    walk(load_runbook(db, slug="db/job"))
    assert [(row["path"], row["runs"]) for row in History(root).stats("db/job").data["runbooks"]] == [
        (str(db), 2)
    ]


def test_sweep_keeps_a_chain_whole(root, tmp_path, failed):
    with shift(root, "late shift") as session:
        (middle := session.resume(failed.runbook)).walk()
    with shift(root, "night shift") as session:
        session.resume(failed.runbook).walk()
    text = cli("store", "sweep", session.record.started_at.isoformat(), "--yes").out
    assert f"{name(failed)} is resumed by {name(middle)}, which stays" in text
    assert len(listed(root)) == 3
    Store(root).sweep("2999-01-01").apply()
    assert listed(root) == []


def test_rm_warns_of_either_end_of_a_resume(failed, resumed):
    assert f"is resumed by {name(resumed)}" in cli("store", "rm", failed.record.session, input="n\n").err
    assert f"resumes {name(failed)}" in cli("store", "rm", resumed.record.session, input="n\n").err


def test_a_note_shows_once_and_only_with_its_own_run(root, tmp_path):
    with shift(root, "day shift") as session:
        mine, other = (session.open(runbook_from(tmp_path, BODY, name=each)) for each in ("mine", "other"))
        mine.note("of my run")
        other.note("of the other run")
        session.note("of everything")
        session.finish(mine)
        mine = session.resume(mine.runbook, record=mine.record)
    for text in exports(root, mine):
        assert [text.count(each) for each in ("of my run", "of the other run", "of everything")] == [1, 0, 1]
        assert text.lower().count("session note") == 1
    notes = [
        line.split(maxsplit=3)[3]
        for line in cli("history", "events", "other").out.splitlines()
        if " note " in line
    ]
    assert notes == ["day shift: of the other run", "day shift, on the session: of everything"]
