"""A run's verdict, and its reasons."""

import shutil

import pytest

from runsheets import RunError, RunRecord, Session
from tests.engine.support import block, killed, opened, steps, verdict_of
from tests.support import GEM, runbook_from, until

FLAKY = "test -e go"
HANGS = "test -e hang && { touch began; sleep 99; }; exit 1"
STAGE = "inputs: [{name: STAGE, default: staging}, {name: NOTE, default: none}]"


def section(title, code, info="bash run"):
    return f"## {title}\n```{info}\n{code}\n```\n"


def do(run, *numbers):
    for number in numbers:
        run.execute(block(number)).last_attempt()
        run.mark_step(run.runbook.steps[number - 1].slug)


def edit(run, old, new):
    path = run.runbook.main_path
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    run.refresh()


def test_a_run_succeeds_when_all_is_done(session, tmp_path):
    run = opened(session, tmp_path, "true", "true")
    assert verdict_of(run) == ("incomplete", ["nothing was done"])
    do(run, 1)
    assert verdict_of(run) == ("incomplete", ["step 020-s2 was not marked done or skipped"])
    do(run, 2)
    assert verdict_of(run) == ("succeeded", [])


def test_a_skip_is_a_reason_and_nothing_but_skips_is_no_success(session, tmp_path):
    run = opened(session, tmp_path, "true", "true")
    do(run, 1)
    run.mark_step("020-s2", "skipped")
    assert verdict_of(run) == ("succeeded", ["step 020-s2 was skipped"])
    run.mark_step("010-s1", "skipped")
    assert verdict_of(run).state == "incomplete"


@pytest.mark.parametrize("mark", ["done", "skipped"])
def test_no_mark_clears_a_failure_and_a_pass_does(session, tmp_path, mark):
    run = opened(session, tmp_path, FLAKY)
    run.execute(block(1)).wait()
    run.mark_step("010-s1", mark)
    assert verdict_of(run).reasons[0] == "block 010-s1-1: exit 1"
    assert (run.verdict.state, run.closing_status) == ("failed", "completed")
    (tmp_path / "go").touch()
    do(run, 1)
    assert verdict_of(run) == ("succeeded", [])


def test_a_stop_does_not_clear_a_failure(session, tmp_path):
    run = opened(session, tmp_path, HANGS)
    failure = run.execute(block(1)).wait()
    (tmp_path / "hang").touch()
    again = run.execute(block(1))
    assert [each.id for each in run.state.failures()] == [failure.id]
    again.stop()
    assert (again.wait().result, run.state.step_state("010-s1")) == ("stopped", "failed")
    assert verdict_of(run).state == "failed"


def test_a_series_that_is_stopped_reads_as_stopped_and_its_failure_stays(session, tmp_path):
    run = opened(session, tmp_path, ("bash run retry=5 delay=0", HANGS.replace("exit", "touch hang; exit")))
    first = run.execute(block(1))
    until((tmp_path / "began").exists)
    first.stop()
    assert (first.last_attempt().attempt, first.last_attempt().result) == (2, "stopped")
    assert [each.id for each in run.state.failures()] == [first.id]
    assert verdict_of(run).state == "failed"


def test_a_retry_has_the_values_of_its_first_attempt(session, tmp_path):
    code = ": $STAGE; test -e tried || { touch tried; until [ -e go ]; do sleep 0.01; done; exit 1; }"
    run = opened(session, tmp_path, ("bash run retry=2 delay=0", code), front=STAGE)
    first = run.execute(block(1))
    run.change_inputs({"STAGE": "production"})
    (tmp_path / "go").touch()
    assert run.state.out_of_date(first.last_attempt()) == "that was with STAGE=staging, not STAGE=production"
    assert run.state.failures() == []


def test_a_pass_with_other_values_clears_nothing(session, tmp_path):
    run = opened(
        session, tmp_path, 'test "$STAGE" = staging', ": $NOTE", front=STAGE, inputs={"STAGE": "prod"}
    )
    run.execute(block(1)).wait()
    run.change_inputs({"STAGE": "staging"})
    do(run, 1, 2)
    reason = "block 010-s1-1: exit 1 with STAGE=prod, and it passed only with STAGE=staging"
    assert verdict_of(run) == ("failed", [reason])


def test_an_input_that_only_other_blocks_use_makes_no_difference(session, tmp_path):
    run = opened(session, tmp_path, f"{FLAKY} # $STAGE", ": $NOTE", front=STAGE)
    run.execute(block(1)).wait()
    run.change_inputs({"NOTE": "another"})
    (tmp_path / "go").touch()
    do(run, 1, 2)
    assert verdict_of(run) == ("succeeded", [])


def test_mended_code_clears_the_failure_until_the_edit_is_undone(session, tmp_path):
    run = opened(session, tmp_path, "exit 2")
    run.execute(block(1)).wait()
    edit(run, "exit 2", "exit 0")
    assert verdict_of(run).state == "failed"
    do(run, 1)
    assert verdict_of(run) == ("succeeded", ["block 010-s1-1 passed after an edit; before it: exit 2"])
    edit(run, "exit 0", "exit 2")
    assert verdict_of(run).state == "failed"


def test_removing_a_block_does_not_remove_its_failure(session, tmp_path):
    run = opened(session, tmp_path, "true", "exit 2")
    do(run, 1, 2)
    edit(run, steps(("bash run", "true"), ("bash run", "exit 2")), steps(("bash run", "true")))
    assert verdict_of(run) == ("failed", ["block 020-s2-1: exit 2, and it has since been removed"])


@pytest.mark.parametrize(
    ("info", "action", "doubt"),
    [
        ("bash run", "stop", "stopped"),
        ("bash run", "start", "running"),
        ("bash run", "nothing", "not run"),
        ("bash terminal", "nothing", "not confirmed"),
    ],
)
def test_a_step_marked_done_with_a_block_that_has_not_passed(session, tmp_path, info, action, doubt):
    run = opened(session, tmp_path, (info, "sleep 99"))
    if action != "nothing":
        execution = run.execute(block(1))
    if action == "stop":
        execution.stop()
        execution.wait()
    assert run.state.doubts("010-s1") == {block(1): doubt}
    run.mark_step("010-s1")
    assert verdict_of(run) == ("incomplete", [f"block 010-s1-1: {doubt}, though its step is marked done"])
    session.end()
    assert (run.record.status, verdict_of(run).state) == ("completed", "incomplete")


def test_a_background_block_is_meant_to_be_stopped(session, tmp_path):
    run = opened(session, tmp_path, ("bash background", "sleep 99"))
    run.execute(block(1))
    run.mark_step("010-s1")
    session.end()
    assert verdict_of(run) == ("succeeded", [])


def test_a_mark_does_not_hold_for_other_inputs(session, tmp_path):
    run = opened(session, tmp_path, "echo $STAGE", "echo $NOTE", front=STAGE)
    do(run, 1, 2)
    run.change_inputs({"STAGE": "production"})
    reason = "step 010-s1 is out of date: it was done with STAGE=staging, not STAGE=production"
    assert verdict_of(run) == ("incomplete", [reason])
    run.execute(block(1)).wait()
    assert verdict_of(run) == ("succeeded", [])


@pytest.mark.parametrize(("code", "state"), [("true", "succeeded"), ("false", "failed")])
def test_verify_counts(session, tmp_path, code, state):
    run = session.open(runbook_from(tmp_path, section("S1", "true") + section("Verify", code)))
    do(run, 1)
    assert verdict_of(run) == ("incomplete", ["block verify-1: not run"])
    run.execute("verify-1").wait()
    assert (verdict_of(run).state, run.closing_status) == (state, "completed")


def test_verify_can_be_skipped_on_the_record(session, tmp_path):
    run = session.open(runbook_from(tmp_path, section("S1", "true") + section("Verify", "false")))
    assert run.walk(skip=["verify"]).ok
    assert verdict_of(run) == ("succeeded", ["step verify was skipped"])


@pytest.mark.parametrize(
    ("step", "rollback", "state"),
    [("true", "true", "rolled_back"), ("false", "true", "rolled_back"), ("true", "false", "failed")],
)
def test_a_rollback(session, tmp_path, step, rollback, state):
    run = session.open(runbook_from(tmp_path, section("S1", step) + section("Rollback", rollback)))
    do(run, 1)
    run.execute("rollback-1").wait()
    assert verdict_of(run).state == state


def test_a_rollback_by_hand_counts_once_it_is_signed_off(session, tmp_path):
    run = session.open(runbook_from(tmp_path, section("S1", "true") + "## Rollback\nCall the vendor.\n"))
    do(run, 1)
    run.sign_off("rollback", "done", "they restored it")
    assert verdict_of(run) == ("rolled_back", ["the rollback was run"])


def test_after_a_rollback_only_work_that_is_done_again_counts(session, tmp_path):
    body = section("S1", "true") + section("S2", ": two") + section("Rollback", ": undo")
    run = session.open(runbook_from(tmp_path, body))
    do(run, 1)
    run.execute("rollback-1").wait()
    do(run, 2)
    assert verdict_of(run).reasons[0] == "step 010-s1 is out of date: the rollback ran after it was done"
    do(run, 1)
    assert verdict_of(run) == ("succeeded", ["work went on after the rollback"])


def test_a_failure_stays_in_the_verdict_across_a_kill_and_two_resumes(session, tmp_path):
    first = opened(session, tmp_path, "false", "true", ": three")
    do(first, 1)
    root = killed(session, tmp_path / "after")
    for number in (2, 3):
        with Session(engineer="relief", why="go on", runs_root=root) as later:
            do(run := later.resume(first.runbook), number)
    assert run.record.status == "completed"
    assert verdict_of(run) == ("failed", [f"block 010-s1-1 in run {first.record.id}: exit 1"])


def test_a_resumed_run_clears_the_failure_that_it_makes_good(session, root, tmp_path):
    first = opened(session, tmp_path, "true", FLAKY)
    first.walk()
    session.end()
    (tmp_path / "go").touch()
    with Session(engineer="relief", why="go on", runs_root=root) as later:
        run = later.resume(first.runbook)
        assert run.walk().ok
    assert (verdict_of(first).state, verdict_of(run)) == ("failed", ("succeeded", []))
    shutil.rmtree(first.record.dir)
    state, (reason,) = RunRecord.load(run.record.dir).state.verdict
    assert (state, reason) == (
        "unknown",
        f"run {first.record.id}, which was resumed, is missing or cannot be read",
    )


def test_an_outcome_that_nobody_saw_stays_unknown_until_the_block_passes(session, tmp_path):
    first = opened(session, tmp_path, f"{FLAKY} || sleep 99", "true")
    first.execute(block(1))
    with Session(engineer="relief", why="go on", runs_root=killed(session, tmp_path / "after")) as later:
        run = later.resume(first.runbook)
        run.mark_step("010-s1")
        do(run, 2)
        assert verdict_of(run) == ("unknown", [f"block 010-s1-1 in run {first.record.id}: outcome unknown"])
        (tmp_path / "go").touch()
        do(run, 1)
        assert verdict_of(run).state == "succeeded"


def test_a_journal_that_was_cut_short_vouches_for_nothing(session, tmp_path):
    run = opened(session, tmp_path, "true")
    do(run, 1)
    session.end()
    journal = run.record.dir / "record.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    assert RunRecord.load(run.record.dir).state.verdict.state == "unknown"


def test_the_gems_runs_have_verdicts():
    verdicts = {
        slug: RunRecord.list(GEM / "runs", slug)[0].state.verdict
        for slug in ("rotate-keys", "endings", "data/reindex")
    }
    assert [each.state for each in verdicts.values()] == ["succeeded", "failed", "incomplete"]
    assert "block 030-exit-three-1: exit 3" in verdicts["endings"].reasons
    (record,) = RunRecord.list(GEM / "killed" / "before", "data/cold/archive")
    assert record.state.verdict.state == "unknown"


@pytest.mark.parametrize(
    ("pick", "front"), [(("bash run capture=DB", "cat db"), ""), ("DB=$(cat db)", "carry: true")]
)
def test_work_is_out_of_date_once_a_value_that_it_read_is_given_differently(session, tmp_path, pick, front):
    (tmp_path / "db").write_text("staging")
    run = opened(session, tmp_path, pick, ": backup $DB", ": unrelated", f"{FLAKY} # drop $DB", front=front)
    run.walk()
    run.walk(steps=["s1"])
    assert run.state.stale("020-s2") is None
    (tmp_path / "db").write_text("production")
    (tmp_path / "go").touch()
    run.walk(steps=["s1"])
    with pytest.raises(
        RunError, match="020-s2 needs a decision, as it was done with DB=staging, not DB=production"
    ):
        run.walk()
    assert run.state.stale("030-s3") is None


def test_a_walk_takes_the_finished_steps_that_its_own_capture_puts_out_of_date(session, tmp_path):
    (tmp_path / "db").write_text("staging")
    first = opened(session, tmp_path, ("bash run capture=DB", "cat db"), "echo $DB", ": unrelated", FLAKY)
    first.walk()
    session.finish(first)
    (tmp_path / "db").write_text("production")
    (tmp_path / "go").touch()
    run = session.resume(first.runbook)
    assert [step.slug for step in run.walk(start="s1").steps] == ["010-s1", "020-s2", "040-s4"]
    assert (run.latest(block(2)).output(), verdict_of(run)) == ("production\n", ("succeeded", []))


def test_a_value_that_a_later_block_captures_again_puts_nothing_out_of_date(session, tmp_path):
    run = opened(
        session,
        tmp_path,
        ("bash run capture=N", "echo 1"),
        ": $N",
        ("bash run capture=N", "echo 2"),
        ": $N $N",
    )
    assert (run.walk().ok, verdict_of(run)) == (True, ("succeeded", []))


def test_verify_says_nothing_of_work_that_came_after_it(session, tmp_path):
    run = session.open(runbook_from(tmp_path, section("S1", "true") + section("Verify", ": check")))
    run.walk()
    do(run, 1)
    assert verdict_of(run) == (
        "incomplete",
        ["block verify-1: out of date (a step has been worked on since)"],
    )


def test_half_a_rollback_is_no_rollback(session, tmp_path):
    run = session.open(
        runbook_from(
            tmp_path, section("S1", "false") + section("Rollback", ": one") + "```bash run\n: two\n```"
        )
    )
    run.execute(block(1)).wait()
    run.execute("rollback-1").wait()
    assert verdict_of(run) == (
        "failed",
        ["block 010-s1-1: exit 1", "the rollback did not get to its end", "block rollback-2: not run"],
    )
