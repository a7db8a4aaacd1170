import json
import shutil
from unittest import mock

from runsheets import Runbook, Session
from runsheets.history import last_time
from runsheets.history.last_time import Index
from runsheets.runbook import load_runbook
from tests.history.support import work_through
from tests.support import runbook_from

BODY = "## Check\n```bash run\ncat word\n```\n```text expect\nyes\n```\n"
BODY += "```bash run\nfalse\n```\n```bash run\ntrue\n```"


def work(root, runbook, engineer, word):
    (runbook.dir / "word").write_text(word)
    with Session(engineer=engineer, why="a test", runs_root=root) as session:
        run = session.open(runbook)
        for block in ("010-check-1", "010-check-3"):
            run.execute(block).wait()
    return run.record


def test_the_last_success_is_one_that_matched_and_survives_renumbering(tmp_path, root):
    runbook = runbook_from(tmp_path, BODY)
    work(root, runbook, "day shift", "yes")
    work(root, runbook, "night shift", "no")
    past = Index(root).past(runbook)
    last = past.of_block(runbook.find_block("010-check-1"))
    assert (last.outcome, last.by, last.execution.output(), last.changed) == (
        "succeeded",
        "day shift",
        "yes",
        False,
    )
    assert past.of_block(runbook.find_block("010-check-3")).outcome == "tried"
    assert past.of_block(runbook.find_block("010-check-4")) is None
    assert past.last_succeeded is None

    edited = runbook_from(tmp_path, "## New\n" + BODY.replace("cat word", "cat ./word"))
    assert Index(root).past(edited).of_block(edited.find_block("020-check-1")).changed


def fences(*codes, flag="run"):
    return "".join(f"```bash {flag}\n{code}\n```\n" for code in codes)


def do(root, runbook):
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        work_through(run := session.open(runbook))
    return run.record


def outputs(index, runbook):
    past = index.past(runbook)
    return [(last := past.of_block(block)) and last.execution.output() for block in runbook.blocks.values()]


def test_it_follows_code_through_an_insertion_and_a_rename(tmp_path, root):
    index, runbook = Index(root), runbook_from(tmp_path, "## Go\n" + fences("echo a", "echo b"))
    record = do(root, runbook)
    assert outputs(index, runbook) == ["a\n", "b\n"]
    edited = runbook_from(tmp_path, "## New\n## Renamed\n" + fences("echo new", "echo a", "echo b"))
    assert outputs(index, edited) == [None, "a\n", "b\n"]
    assert record.drift(edited) == []


def test_a_confirmation_of_other_code_says_so(tmp_path, root, serve):
    do(root, runbook := runbook_from(tmp_path, "## Go\n" + fences("echo a", flag="terminal")))
    server = serve(runbook.path)
    assert "other code" not in server.get("/steps/010-go").text
    runbook_from(tmp_path, "## Go\n" + fences("echo b", flag="terminal"))
    page = server.get("/steps/010-go").text
    assert page.index("Last confirmed") < page.index("that was of other code")


def test_it_goes_by_the_file_and_not_the_slug(tmp_path, root):
    db, web = (
        runbook_from(tmp_path / name, "## Go\n" + fences("basename $PWD")).path for name in ("db", "web")
    )
    for path in (db, web):
        do(root, Runbook.load(path))
    assert outputs(Index(root), Runbook.load(db)) == ["db\n"]
    assert outputs(Index(root), load_runbook(db, slug="db/job")) == ["db\n"]


def test_it_reads_few_journals_and_still_finds_a_block_that_ran_long_ago(tmp_path, root, monkeypatch):
    monkeypatch.setattr(last_time, "SEARCHED", 2)
    runbook = runbook_from(tmp_path, "## Go\n" + fences("echo rare", "echo often", "echo never"))
    for block in ["010-go-1", *["010-go-2"] * 5]:
        with Session(engineer="on-call", why="a test", runs_root=root) as session:
            session.open(runbook).execute(block).wait()
    with mock.patch.object(last_time, "StoredRun", wraps=last_time.StoredRun) as read:
        assert outputs(Index(root), runbook) == ["rare\n", "often\n", None]
    assert read.call_count == 5


def test_no_closed_run_is_read_twice_and_a_removed_one_is_dropped(tmp_path, root):
    record = work(root, runbook := runbook_from(tmp_path, BODY), "on-call", "yes")
    for year in range(1971, 2021):
        copy = record.dir.with_name(f"{year}0101T000000")
        copy.mkdir()
        (copy / "run.json").write_text(
            json.dumps(record.data | {"started_at": f"{year}-01-01T00:00:00+00:00"})
        )
    index = Index(root)
    runs = index.past(runbook).runs
    assert (len(runs), runs[0].name) == (51, record.id)
    shutil.rmtree(copy)
    (record.dir / "run.json").write_text("It would be left out if it were read again.")
    assert index.past(runbook).runs == [run for run in runs if run.dir != copy]
