import json
import os
import shutil

import pytest

from runsheets import Runbook, RunError, Session
from runsheets.engine.resume import plan_resumption
from tests.engine.support import block, said, steps, stored
from tests.support import GEM, entries, runbook_from


@pytest.fixture
def sitting(root):
    return lambda: Session(engineer="on-call", why="a test", runs_root=root)


def book(tmp_path, *codes, front="", before=""):
    pairs = [("bash run", code) if isinstance(code, str) else code for code in codes]
    return runbook_from(tmp_path, before + steps(*pairs), front)


def work(sitting, runbook, count, inputs=None):
    """Do the first `count` steps, and end the session."""
    with sitting() as session:
        run = session.open(runbook, inputs)
        for step in runbook.steps[:count]:
            execution = run.execute(step.blocks[0].id)
            assert execution.background or execution.wait().success
            run.mark_step(step.slug)
    return run.record


def test_a_new_run_goes_on_and_the_old_one_is_untouched(sitting, tmp_path):
    front = "inputs: [{name: A}, {name: KEY, secret: true}]"
    runbook = book(tmp_path, "echo one", 'echo "$A $KEY"', front=front)
    old = work(sitting, runbook, 1, {"A": "kept", "KEY": "swordfish"})
    before = stored(old.dir)
    with sitting() as session:
        session.open(runbook)  # A newer run that did nothing does not count.
    with sitting() as session:
        run = session.resume(runbook)
        assert run.record.events[0]["note"] == f"carried over from {old.id}"
        assert (run.record.steps, run.record.executions) == ({"010-s1": "done"}, [])
        assert entries(run.record)[0]["resumes"] == old.id
        with pytest.raises(RunError, match="blank input referenced by block: KEY"):
            said(run, 2)
        run.change_inputs(run.record.inputs | {"KEY": "again"})
        assert said(run, 2) == "kept [redacted KEY]\n"
    assert stored(old.dir) == before


def test_steps_are_matched_by_title_and_code_not_by_position(sitting, root, tmp_path):
    work(sitting, book(tmp_path, "echo one", "echo two", "echo three", "echo four"), 3)
    edited = book(tmp_path, "echo one", "echo 2", "echo three", "echo four", before="## New first\n")
    edited.main_path.write_text(edited.main_path.read_text().replace("## S3", "## Renamed"))
    plan = plan_resumption(root, Runbook.load(edited.main_path))
    assert plan.inherited == {"020-s1": "done"}
    assert list(plan.undecided) == ["030-s2", "040-renamed"]


def test_a_doubt_lasts_until_someone_decides(sitting, root, tmp_path):
    work(sitting, book(tmp_path, "echo one", "echo two", "echo three"), 2)
    edited = book(tmp_path, "echo one", "echo edited", "echo three")
    with sitting() as session, pytest.raises(RunError, match="needs a decision first: its code has changed"):
        said(session.resume(edited), 2)
    with sitting() as session:
        run = session.resume(edited)
        assert list(run.undecided) == ["020-s2"]
        run.decide_to_repeat("020-s2")
        assert said(run, 2) == "edited\n"
    assert plan_resumption(root, edited).undecided == {}


def test_a_skipped_step_stays_skipped(sitting, tmp_path):
    runbook = book(tmp_path, ":", ":")
    with sitting() as session:
        session.open(runbook).mark_step("010-s1", "skipped")
    with sitting() as session:
        assert session.resume(runbook).record.steps == {"010-s1": "skipped"}


def test_steps_done_before_a_rollback_need_a_decision(sitting, root, tmp_path):
    runbook = book(tmp_path, ":", "false", before="## Rollback\n```bash run\n:\n```\n")
    with sitting() as session:
        run = session.open(runbook)
        run.mark_step("010-s1")
        run.execute("rollback-1").wait()
    assert plan_resumption(root, runbook).undecided == {"010-s1": "the rollback ran after it was done"}


def test_a_preamble_that_held_is_not_repeated(sitting, root, tmp_path):
    runbook = book(tmp_path, ":", ":", before="```bash run\n:\n```\n")
    with sitting() as session:
        session.open(runbook).execute("runbook-1").wait()
    with sitting() as session:
        session.resume(runbook).mark_step("010-s1")
    assert list(plan_resumption(root, runbook).inherited) == ["runbook", "010-s1"]


def test_background_blocks_start_again(sitting, tmp_path):
    runbook = book(tmp_path, ("bash background", "sleep 99"), ":")
    work(sitting, runbook, 1)
    with sitting() as session:
        assert session.resume(runbook).latest(block(1)).state == "running"


def test_values_come_back_and_secrets_are_made_again(sitting, tmp_path):
    blocks = ("bash run capture=V", "echo captured"), "A=(x y); f() { echo $V ${A[1]} $PWD; }; cd /"
    runbook = book(
        tmp_path, *blocks, ("bash run capture-secret=K", "echo sword$$"), "f", "echo $K", front="carry: true"
    )
    work(sitting, runbook, 3)
    for _ in range(2):  # A resumed run can itself be resumed.
        with sitting() as session:
            run = session.resume(runbook)
            assert said(run, 4) == "captured y /\n"
            assert run.to_repeat == [block(3)]
            with pytest.raises(RunError, match=f"run block {block(3)} first"):
                said(run, 5)
    with sitting() as session:
        run = session.resume(runbook)
        assert (said(run, 3), said(run, 5), run.to_repeat) == ("", "[redacted K]\n", [])


def test_there_may_be_nothing_to_resume(sitting, root, tmp_path):
    runbook = book(tmp_path, ":")
    with pytest.raises(RunError, match="has done anything"):
        plan_resumption(root, runbook)
    with sitting() as session:
        session.open(runbook).mark_step("010-s1")
        with pytest.raises(RunError, match="still live"):
            plan_resumption(root, runbook)
    with pytest.raises(RunError, match="completed"):
        plan_resumption(root, runbook)


def test_a_killed_run_of_the_gems_can_be_resumed(root):
    shutil.copytree(GEM / "killed" / "before", root)
    runbook = Runbook.load(GEM / "runbooks/clean/data/cold/archive")
    shutil.copytree(root / "data/cold/archive", root / "archive")
    record = root / "archive/20261225T052224/run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"runbook": "archive"}))
    plan = plan_resumption(root, runbook)
    assert plan.inherited == {"1-list": "done"}
    assert "was running when the process died" in plan.undecided["2-wait"]


def test_a_step_marked_while_its_block_ran_is_in_doubt_after_a_death(session, tmp_path):
    runbook = book(tmp_path, "sleep 99", ":")
    run = session.open(runbook)
    run.execute(block(1))
    run.mark_step("010-s1")
    left_behind = shutil.copytree(run.record.dir.parent, tmp_path / "copy" / "job").parent
    assert "its outcome is unknown" in plan_resumption(left_behind, runbook).undecided["010-s1"]


def test_a_finished_step_that_is_to_be_run_again_is_not_carried_over(tmp_path, sitting):
    runbook = book(tmp_path, ("bash background", "sleep 99"), "echo two", "echo three")
    work(sitting, runbook, 2)
    with sitting() as session:
        run = session.resume(runbook, again=[runbook.steps[0].slug])
        assert run.record.steps == {runbook.steps[1].slug: "done"}
        assert run.record.executions == []


def test_steps_are_followed_through_an_edit_during_the_run(sitting, root, tmp_path):
    codes = ("bash run capture-secret=K", "echo sword$$"), "echo two", "echo three", "echo four"
    with sitting() as session:
        run = session.open(book(tmp_path, *codes))
        said(run, 1)
        run.mark_step("010-s1")
        run.mark_step("030-s3")
        edited = book(tmp_path, *codes, before="## New first\n")
        run.refresh()
        run.execute("030-s2-1").wait()
        run.mark_step("030-s2")
        run.execute("040-s3-1").wait()
    plan = plan_resumption(root, edited)
    assert plan.inherited == {"020-s1": "done", "030-s2": "done"}
    assert plan.undecided == {"040-s3": "it was marked done, and then moved and run again"}
    assert [each.id for each in plan.to_repeat] == ["020-s1-1"]


def test_steps_that_read_alike_keep_their_own_marks(sitting, root, tmp_path):
    twice = "## Check\n```bash run\n:\n```\n" * 2
    with sitting() as session:
        run = session.open(runbook_from(tmp_path, twice))
        edited = runbook_from(tmp_path, "## New first\n" + twice)
        run.refresh()
        run.mark_step("020-check")
    assert plan_resumption(root, edited).inherited == {"020-check": "done"}


def test_only_background_blocks_that_were_started_start_again(sitting, tmp_path):
    either = "## Tunnel\n```bash background\nsleep 98\n```\n```bash background\nsleep 99\n```\n## Next\n"
    runbook = runbook_from(tmp_path, either)
    work(sitting, runbook, 1)
    for _ in range(2):
        with sitting() as session:
            assert [each["block_id"] for each in session.resume(runbook).record.executions] == [
                "010-tunnel-1"
            ]


def test_a_resume_that_dies_while_it_makes_its_marks_loses_none(sitting, root, tmp_path):
    runbook = book(tmp_path, ":", ("bash background", "sleep 99"), ":", ":")
    with sitting() as session:
        run = session.open(runbook)
        run.execute(block(2))
        for slug, mark in (marks := {"010-s1": "done", "020-s2": "done", "030-s3": "skipped"}).items():
            run.mark_step(slug, mark)
    with sitting() as session:
        left_behind = shutil.copytree(session.resume(runbook).record.dir, tmp_path / "copy/job/1")
    journal = left_behind / "record.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    plan = plan_resumption(tmp_path / "copy", runbook)
    assert (plan.record.steps, plan.inherited) == ({"010-s1": "done"}, marks)
    assert [each.id for each in plan.to_repeat] == [block(2)]


def test_a_damaged_run_is_not_passed_over_for_an_older_one(sitting, root, tmp_path):
    runbook = book(tmp_path, ":", ":", ":")
    work(sitting, runbook, 1)
    newest = work(sitting, runbook, 2)
    (newest.dir / "run.json").write_text("{")
    with pytest.raises(RunError, match=f"what run {newest.id} did is unknown"):
        plan_resumption(root, runbook)


def test_a_preamble_that_has_gained_a_block_needs_a_decision(sitting, root, tmp_path):
    fence = "```bash run\n:\n```\n"
    with sitting() as session:
        session.open(book(tmp_path, ":", before=fence)).execute("runbook-1").wait()
    assert list(plan_resumption(root, book(tmp_path, ":", before=fence * 2)).undecided) == ["runbook"]


def test_a_secret_that_was_reset_is_not_made_again(sitting, root, tmp_path):
    runbook = book(tmp_path, "DB_PASSWORD=sword$$", ":", front="carry: true")
    with sitting() as session:
        run = session.open(runbook)
        said(run, 1)
        run.mark_step("010-s1")
        run.reset_carried()
    assert plan_resumption(root, runbook).to_repeat == []


def test_a_secret_from_a_step_in_doubt_is_awaited_until_its_block_has_run(sitting, tmp_path):
    use = 'echo "[$DB_PASSWORD]"'
    work(sitting, book(tmp_path, "DB_PASSWORD=sword$$", use, front="carry: true"), 1)
    with sitting() as session:
        run = session.resume(book(tmp_path, ": no password now", use, front="carry: true"))
        run.mark_step("010-s1")
        with pytest.raises(RunError, match=f"run block {block(1)} first"):
            said(run, 2)
        assert (said(run, 1), said(run, 2)) == ("", "[]\n")


def test_the_run_of_a_namesake_is_not_resumed(sitting, root, tmp_path):
    staging = book(tmp_path / "staging", ":", ":")
    production = book(tmp_path / "production", ":", ":")
    work(sitting, staging, 1)
    with sitting() as session, pytest.raises(RunError, match=f"was of {staging.path}, another runbook"):
        session.resume(production)
    assert plan_resumption(root, staging).inherited == {"010-s1": "done"}


@pytest.mark.parametrize("way", ["rename", "symlink"])
def test_a_runbook_is_resumed_by_another_path(sitting, root, tmp_path, way):
    runbook = book(tmp_path / "here", ":", ":")
    work(sitting, runbook, 1)
    getattr(os, way)(tmp_path / "here", tmp_path / "there")
    found = Runbook.load(tmp_path / "there" / runbook.path.name)
    assert plan_resumption(root, found).inherited == {"010-s1": "done"}
