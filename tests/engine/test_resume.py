import json
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from runsheets import Library, Runbook, RunError, RunRecord, Session
from runsheets.engine.resume import plan_resumption
from tests.engine.support import block, edit_session, killed, said, steps, stored
from tests.support import GEM, entries, runbook_from, write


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
    assert plan.inherited == {"020-s1": "done", "040-renamed": "done"}
    assert list(plan.undecided) == ["030-s2"]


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
    assert plan.inherited == {"020-s1": "done", "030-s2": "done", "040-s3": "done"}
    assert plan.undecided == {}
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
    (left_behind / "run.json").unlink()  # It would have been no further on than the journal.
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


STAGES = "inputs: [{name: STAGE, default: staging}, {name: TICKET, default: none}]"
PYTHON = f"interpreters: {{python: {sys.executable}}}"


@pytest.mark.parametrize(
    ("blocks", "front", "undecided"),
    [
        (["echo $STAGE", "echo $TICKET"], "", ["010-s1"]),
        ([("python run", "import os; os.environ['STAGE']"), "echo $TICKET"], PYTHON, ["010-s1"]),
        ([": kubectl reads it", "echo $TICKET"], "", ["010-s1", "020-s2"]),
        ([("bash run capture=HOST", "echo $STAGE"), "echo $HOST"], "", ["010-s1", "020-s2"]),
        ([("bash run capture=KUBECONFIG", "echo $STAGE"), ": kubectl"], "", ["010-s1", "020-s2"]),
        (["URL=$STAGE", ": curl"], "carry: true", ["010-s1", "020-s2"]),
        ([": one", ": two", "echo $STAGE"], "", []),
    ],
    ids=[
        "mentioned",
        "by python",
        "by no block",
        "through a capture",
        "that nobody mentions",
        "carried",
        "later",
    ],
)
def test_a_finished_step_needs_a_decision_if_an_input_that_it_uses_has_changed(
    sitting, root, tmp_path, blocks, front, undecided
):
    runbook = book(tmp_path, *blocks, "false", front=f"{STAGES}\n{front}")
    work(sitting, runbook, 2)
    assert plan_resumption(root, runbook).undecided == {}
    plan = plan_resumption(root, runbook, given={"STAGE": "production"})
    assert plan.undecided == dict.fromkeys(undecided, "it was done with STAGE=staging, not STAGE=production")


def test_a_carried_mark_keeps_the_inputs_that_it_was_made_with(sitting, root, tmp_path):
    runbook = book(tmp_path, "echo $STAGE", "echo $TICKET", front=STAGES)
    work(sitting, runbook, 1)
    with sitting() as session:
        run = session.resume(runbook)
        run.change_inputs({"STAGE": "production"})
        assert run.decision_for("010-s1") == "it was done with STAGE=staging, not STAGE=production"
    assert list(plan_resumption(root, runbook).undecided) == ["010-s1"]
    assert plan_resumption(root, runbook, given={"STAGE": "staging"}).inherited == {"010-s1": "done"}


def test_a_skip_on_staging_is_no_skip_on_production(sitting, root, tmp_path):
    runbook = book(tmp_path, "echo $STAGE $TICKET", ":", front=STAGES)
    with sitting() as session:
        session.open(runbook).mark_step("010-s1", "skipped")
    assert list(plan_resumption(root, runbook, given={"STAGE": "production"}).undecided) == ["010-s1"]


def test_a_value_captured_with_other_inputs_does_not_come_back(sitting, tmp_path):
    runbook = book(tmp_path, ("bash run capture=DUMP", "echo $STAGE.sql"), "echo $DUMP $TICKET", front=STAGES)
    work(sitting, runbook, 1)
    with sitting() as session:
        run = session.resume(runbook, {"STAGE": "production"})
        run.mark_step("010-s1", "skipped")
        with pytest.raises(RunError, match=f"DUMP has no value yet: run block {block(1)} first"):
            said(run, 2)


def test_an_emptied_input_is_blank_or_refused(sitting, tmp_path):
    runbook = book(tmp_path, ":", ":", front="inputs: [{name: STAGE, default: staging}, {name: HOST}]")
    work(sitting, runbook, 1, {"STAGE": "production", "HOST": "db-1"})
    with sitting() as session:
        with pytest.raises(RunError, match="STAGE cannot be blank, as it has a default"):
            session.resume(runbook, {"STAGE": ""})
        assert session.resume(runbook, {"HOST": ""}).values == {"STAGE": "production", "HOST": ""}


def test_a_block_that_passed_just_before_a_kill_is_not_repeated_unasked(session, tmp_path):
    runbook = book(tmp_path, ":", ": two")
    said(session.open(runbook), 1)
    plan = plan_resumption(killed(session, tmp_path / "after"), runbook)
    assert plan.undecided == {
        "010-s1": "block 010-s1-1 had passed when the process died, and the step had no mark yet"
    }


def test_a_step_that_failed_after_it_was_marked_is_not_carried_over(sitting, root, tmp_path):
    runbook = book(tmp_path, "test ! -e go", ":")
    with sitting() as session:
        run = session.open(runbook)
        run.walk(steps=["s1"])
        (tmp_path / "go").touch()
        said(run, 1)
    assert plan_resumption(root, runbook).inherited == {}


def test_runbooks_of_one_name_have_histories_of_their_own(sitting, root, tmp_path):
    db, web = (book(tmp_path / name, ":", ": two") for name in ("db", "web"))
    stopped = work(sitting, db, 1)
    work(sitting, web, 2)
    assert plan_resumption(root, db).record.id == stopped.id
    with pytest.raises(RunError, match="completed"):
        plan_resumption(root, web)


def test_a_run_is_found_between_the_library_and_the_command_line(sitting, root, tmp_path):
    alone = book(tmp_path / "books" / "db", "false", ": two", ": three")
    shelved = Library.load(tmp_path / "books").find("db/job").runbook
    with sitting() as session:
        said(run := session.open(shelved), 1)
        run.mark_step("010-s1")
    for runbook, slug in ((alone, "020-s2"), (shelved, "030-s3")):
        with sitting() as session:
            (run := session.resume(runbook)).walk(steps=[slug])
    assert run.record.status == "completed"
    record = RunRecord.load(run.record.dir)
    assert ([each.runbook for each in record.earlier], record.state.verdict.state) == (
        ["db/job", "job"],
        "failed",
    )


def test_a_run_is_resumed_only_once(sitting, tmp_path):
    runbook = book(tmp_path, ":", ": two")
    old = work(sitting, runbook, 1)
    for _ in range(2):
        with sitting() as session:
            newest = session.resume(runbook).record
    with (
        sitting() as session,
        pytest.raises(RunError, match=f"resumed already.*runsheets resume job/{newest.id}`"),
    ):
        session.resume(runbook, record=old)


def test_of_two_resumes_at_the_same_moment_one_is_refused(sitting, tmp_path):
    runbook = book(tmp_path, ":", ": two")
    together = threading.Barrier(4)

    def resume(old):
        with sitting() as session:
            together.wait()
            try:
                return session.resume(runbook, record=old)
            except RunError:
                return None

    with ThreadPoolExecutor(together.parties) as pool:
        for _ in range(5):
            assert len([*filter(None, pool.map(resume, [work(sitting, runbook, 1)] * together.parties))]) == 1


def test_a_live_run_that_the_gem_took_for_dead_is_not_resumed(session, root, tmp_path):
    run = session.open(book(tmp_path, ":", ": two"))
    run.mark_step("010-s1")
    edit_session(session.dir, status="interrupted")
    view = run.record.dir / "run.json"
    view.write_text(json.dumps(json.loads(view.read_text()) | {"status": "interrupted"}))
    with pytest.raises(RunError, match="still live"):
        plan_resumption(root, run.runbook)


def keep_two_lines(directory):
    journal = directory / "record.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))


def wreck(directory):
    for name in ("run.json", "record.jsonl"):
        (directory / name).write_text("{")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (keep_two_lines, "record.jsonl was cut short"),
        (lambda directory: (directory / "record.jsonl").write_text(""), "record.jsonl was cut short"),
        (lambda directory: (directory / "record.jsonl").unlink(), "record.jsonl is missing"),
        (lambda directory: (directory / "run.json").unlink(), "No such file.*run.json"),
        (lambda directory: (directory / "run.json").write_text("{"), "run.json is not valid JSON"),
        (wreck, "run.json is not valid JSON"),
    ],
)
def test_damage_to_the_newest_run_is_named_in_any_time_zone(
    sitting, root, tmp_path, time_zone, damage, cause
):
    runbook = book(tmp_path, ":", ": two", ": three")
    time_zone("UTC-12")
    older = work(sitting, runbook, 1)
    time_zone("UTC+11")
    newest = work(sitting, runbook, 2)
    assert newest.id < older.id
    damage(newest.dir)
    with pytest.raises(RunError, match=f"what run {newest.id} did is unknown: .*{cause}"):
        plan_resumption(root, runbook)


def test_recovery_does_not_hide_that_a_killed_runs_journal_was_cut(session, tmp_path):
    run = session.open(book(tmp_path, ":", ": two"))
    run.walk(steps=["s1"])
    root = killed(session, tmp_path / "after")
    keep_two_lines(root / "job" / run.record.id)
    Session.close_interrupted(root)
    with pytest.raises(RunError, match="was cut short"):
        plan_resumption(root, run.runbook)


def test_a_fresh_run_does_not_roll_back_a_default_unasked(sitting, tmp_path):
    runbook = book(tmp_path, "false", front=STAGES, before="## Rollback\n```bash run\necho $STAGE\n```\n")
    with sitting() as session:
        said(failed := session.open(runbook, {"STAGE": "production"}), 1)
    with sitting() as session:
        run = session.open(runbook)
        with pytest.raises(
            RunError, match=f"STAGE=staging by default.*runsheets rollback job/{failed.record.id}"
        ):
            run.execute("rollback-1")
        heard = []
        session.subscribe(lambda _: heard.append(run.blocked_by_decision("rollback")))
        run.decide_to_repeat("rollback")
        assert heard[-1] is None
        assert run.execute("rollback-1").wait().output() == "staging\n"


def test_after_a_resume_an_input_still_does_not_stand_in_for_a_failed_capture(sitting, tmp_path):
    blocks = ("bash run capture=LEADER", "false"), "echo $LEADER"
    runbook = book(tmp_path, *blocks, front="inputs: [{name: LEADER, default: node-1}]")
    with sitting() as session:
        said(session.open(runbook), 1)
    with sitting() as session, pytest.raises(RunError, match="LEADER has no value yet"):
        said(session.resume(runbook), 2)


def test_a_changed_placeholder_needs_a_decision(sitting, root, tmp_path):
    text = "# Job\n## Backup\n```sh\necho <db name>\n```\n## Drop\n```sh\nfalse <db name>\n```\n"
    runbook = Runbook.load(write(tmp_path / "job.md", text), adopt=True)
    with sitting() as session:
        (run := session.open(runbook)).fill({"DB_NAME": "staging"})
        run.walk(review="waived")
    assert plan_resumption(root, runbook, given={"DB_NAME": "staging"}).undecided == {}
    reason = plan_resumption(root, runbook, given={"DB_NAME": "production"}).undecided["010-backup"]
    assert reason == "it was done with <DB_NAME>=staging, not <DB_NAME>=production"


@pytest.mark.parametrize(("stage", "undecided"), [("production", ["010-s1"]), ("staging", [])])
def test_a_rollback_in_a_run_of_its_own_counts_if_it_had_the_same_values(
    sitting, root, tmp_path, stage, undecided
):
    runbook = book(tmp_path, ":", "false", front=STAGES, before="## Rollback\n```bash run\n: $STAGE\n```\n")
    failed = work(sitting, runbook, 1, {"STAGE": "production"})
    with sitting() as session:
        session.open(runbook, {"STAGE": stage}).walk(steps=["rollback"])
    assert list(plan_resumption(root, runbook, RunRecord.load(failed.dir)).undecided) == undecided
