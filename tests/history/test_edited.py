"""A run whose runbook was edited part-way: marks and executions follow their step."""

import pytest

from runsheets import History, Session, Undo
from runsheets.history import StoredRun, render_timeline
from tests.history.support import cli, make_run, one_block, refused
from tests.support import runbook_from


def step(title, *codes):
    fences = "".join(f"```bash run\n{code}\n```\n" for code in codes)
    return f"## {title}\n<!-- backup: [conf] -->\n{fences}"


OLD, NEW = "echo old | tee conf; exit 2", "echo new"


@pytest.fixture
def edited(root, tmp_path):
    """The failed block and its marked step have moved, and another block has taken its id."""
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = session.open(runbook_from(tmp_path, step("Go", OLD)))
        run.execute("010-go-1").wait()
        run.mark_step("010-go", note="done anyway")
        runbook_from(tmp_path, step("Go", NEW, OLD))
        run.refresh()
        run.execute("010-go-1").wait()
        runbook_from(tmp_path, step("First", "true") + step("Renamed", NEW, OLD))
        run.refresh()
    return run


def test_show_checklist_and_timeline(root, edited):
    shown = History(root).show("latest").data
    assert [(each["step"], each["mark"], each["went_wrong"]) for each in shown["steps"]] == [
        ("010-first", None, False),
        ("020-renamed", "done", True),
    ]
    assert [(each["block"], each["attempt"], each["result"]) for each in shown["executions"]] == [
        ("020-renamed-2", 1, "failed"),
        ("020-renamed-1", 1, "ok"),
    ]
    assert shown["unresolved"] == 1
    assert [len(each["executions"]) for each in History(root).checklist("latest").data] == [0, 2]
    assert "Renamed: done, 1 failed, 1 ok" in render_timeline(StoredRun(edited.record))
    assert "now 020-renamed-2" in History(root).export("latest", format="html")


def test_output(edited):
    assert cli("history", "output", "latest", "020-renamed-2").out == "old\n"
    assert cli("history", "output", "latest", "020-renamed-1", "--attempt", 1).out == "new\n"
    refused(cli("history", "output", "latest", "010-first-1"), "no such block ran")


@pytest.mark.parametrize("name", ["renamed", "010-go"])
def test_undo_of_a_step(root, edited, name):
    assert [file.action for file in Undo(root, "latest", step=name).files] == ["removed"]


def test_a_removed_block_does_not_pass_for_the_one_with_its_id(root, session, tmp_path):
    run = session.open(runbook_from(tmp_path, step("Go", OLD, NEW)))
    run.execute("010-go-1").wait()
    runbook_from(tmp_path, step("Go", NEW))
    run.refresh()
    refused(cli("history", "output", "latest", "010-go-1"), "these did: 010-go-1-removed")
    assert cli("history", "output", "latest", "010-go-1-removed").out == "old\n"


def test_diff_and_stats_follow_an_edit_between_two_runs(root):
    first = make_run(root, one_block("echo same; false"))
    make_run(root, step("First", "true") + one_block("echo same; false").replace("Only", "Renamed"))
    rows = History(root).diff(first.record.id, "latest").data
    assert [(row["kind"], row["name"]) for row in rows] == [("mark", "010-first"), ("outcome", "010-first-1")]
    steps = History(root).stats().data["steps"]
    assert [(row["step"], row["runs"], row["failures"]) for row in steps] == [
        ("010-first", 1, 0),
        ("020-renamed", 2, 2),
    ]
