"""`retry-for`, `always`, `undoes` and rolling back with nobody there."""

import pytest

from runsheets import History, RunError, Session
from runsheets.engine import Selection, confirmation_of
from runsheets.errors import NotApplicable
from tests.engine.support import verdict_of
from tests.engine.test_walk import GATE, fence, outcomes, reply, start, until_needed, until_running
from tests.support import entries, runbook_from


def says(word, then="true", info="bash run"):
    return fence(f"echo {word} >> trail; {then}", info)


def trail(directory):
    path = directory / "trail"
    text = path.read_text() if path.exists() else ""
    path.unlink(missing_ok=True)
    return text.split()


LOCK = "## Lock\n" + says("lock")
MIGRATE = "## Migrate\n" + says("migrate", "test -e fixed || exit 7")
INDEX = "## Index\n" + says("index")
UNLOCK = "## Unlock\n<!-- always: true -->\n" + says("unlock")
ROLLBACK = "## Rollback\n" + "".join(
    says(f"un-{name}", info=f"bash run undoes={name}") for name in ("index", "migrate")
)
JOB = LOCK + MIGRATE + INDEX + UNLOCK


def test_retry_for_tries_until_the_block_passes(session, tmp_path):
    body = "## Wait\n" + fence("echo x >> n; test $(wc -l < n) = 4", "bash run retry-for=5m delay=0.01")
    run = session.open(runbook_from(tmp_path, body))
    assert run.walk().ok
    assert [each.attempt for each in run.executions.values()] == [1, 2, 3, 4]
    assert 0 < run.latest("010-wait-1").time_left < 300
    assert "left)" in run.latest("010-wait-1").attempt_label
    assert verdict_of(run).state == "succeeded"


def test_retry_for_makes_its_last_attempt_as_the_time_is_up(session, tmp_path):
    run = session.open(
        runbook_from(tmp_path, "## Wait\n" + fence("exit 4", "bash run retry-for=1s delay=600"))
    )
    assert run.walk().exit_status == 4
    assert len(run.executions) <= 2
    assert run.latest("010-wait-1").notices == ["not tried again: the 1s of retry-for are up"]


def test_retry_limits_retry_for(session, tmp_path):
    body = "## Wait\n" + fence("false", "bash run retry-for=1h retry=3 delay=0")
    run = session.open(runbook_from(tmp_path, body))
    assert (run.walk().ok, len(run.executions)) == (False, 3)


def test_always_runs_once_in_its_place(session, tmp_path):
    run = session.open(runbook_from(tmp_path, LOCK + UNLOCK + MIGRATE))
    assert run.walk().exit_status == 7
    assert trail(tmp_path) == ["lock", "unlock", "migrate"]


def test_always_runs_after_a_failure_and_the_status_stays(session, tmp_path):
    run = session.open(runbook_from(tmp_path, JOB))
    result = run.walk()
    assert (result.exit_status, outcomes(result)) == (7, ["done", "failed", "not run", "done"])
    assert trail(tmp_path) == ["lock", "migrate", "unlock"]
    assert result.steps[-1].is_cleanup
    verdict = verdict_of(run)
    assert (verdict.state, verdict.reasons[-1]) == ("failed", "step 040-unlock cleaned up")


def test_always_waits_for_the_question_and_follows_the_rollback(session, tmp_path):
    run = session.open(runbook_from(tmp_path, JOB + ROLLBACK))
    walk = start(run)
    until_needed(walk)
    assert trail(tmp_path) == ["lock", "migrate"]
    reply(walk, "failure", "rollback")
    reply(walk, "start", "start")
    assert until_needed(walk).exit_status == 7
    assert trail(tmp_path) == ["un-migrate", "unlock"]
    assert verdict_of(run).state == "rolled_back"


def test_a_cleanup_that_fails_does_not_keep_the_next_from_running(session, tmp_path):
    body = MIGRATE + "## First\n<!-- always: true -->\n" + says("first", "exit 9") + UNLOCK
    assert session.open(runbook_from(tmp_path, body)).walk().exit_status == 7
    assert trail(tmp_path) == ["migrate", "first", "unlock"]


def test_a_cleanup_that_fails_in_its_place_is_not_run_twice(session, tmp_path):
    session.open(runbook_from(tmp_path, LOCK + UNLOCK.replace("true\n`", "false\n`"))).walk()
    assert trail(tmp_path) == ["lock", "unlock"]


@pytest.mark.parametrize("options", [{"steps": ["migrate"]}, {"start": "migrate", "skip": ["unlock"]}])
def test_always_does_not_run_for_a_named_step_or_when_skipped(session, tmp_path, options):
    session.open(runbook_from(tmp_path, JOB)).walk(**options)
    assert trail(tmp_path) == ["migrate"]


def test_a_cleanup_keeps_its_condition(session, tmp_path):
    body = MIGRATE + "## Make\n" + fence("echo d", "bash run capture=DIR")
    body += "## Tidy\n<!-- always: true, when: DIR is defined -->\n" + says("tidy")
    run = session.open(runbook_from(tmp_path, body))
    run.walk()
    assert trail(tmp_path) == ["migrate"]
    (tmp_path / "fixed").touch()
    assert run.walk().ok
    assert trail(tmp_path) == ["migrate", "tidy"]


@pytest.mark.parametrize(("choice", "ran"), [("yes", ["unlock"]), ("no", [])])
def test_after_a_stop_the_operator_is_asked(session, tmp_path, choice, ran):
    run = session.open(runbook_from(tmp_path, "## Long\n" + fence(GATE) + UNLOCK))
    walk = start(run)
    until_running(walk, tmp_path)
    walk.stop()
    assert until_needed(walk).names == ["020-unlock"]
    reply(walk, "clean_up", choice)
    assert until_needed(walk).outcome == "stopped"
    assert trail(tmp_path) == ran
    assert bool(walk.cleanups_due) != bool(ran)


def test_neither_a_pause_nor_abandoning_cleans_up(session, tmp_path):
    walk = start(session.open(runbook_from(tmp_path, "## Long\n" + fence(GATE) + INDEX + UNLOCK)))
    until_running(walk, tmp_path)
    walk.pause()
    (tmp_path / "go").touch()
    assert until_needed(walk).kind == "paused"
    assert walk.abandon().outcome == "stopped"
    assert trail(tmp_path) == []


def failed(root, runbook, **options):
    with Session(engineer="a", why="b", runs_root=root) as session:
        assert not session.open(runbook).walk(**options).ok
    trail(runbook.dir)
    (runbook.dir / "fixed").touch()
    return Session(engineer="a", why="b", runs_root=root)


def test_after_a_cleanup_a_resume_needs_a_decision_and_cleans_up_again(root, tmp_path):
    runbook = runbook_from(tmp_path, JOB)
    with failed(root, runbook) as session:
        run = session.resume(runbook)
        assert run.undecided == {"010-lock": "step 040-unlock cleaned up after it was done"}
        with pytest.raises(RunError, match="010-lock needs a decision"):
            run.walk()
        walk = start(run)
        reply(walk, "decide", "run")
        assert until_needed(walk).ok
        assert trail(tmp_path) == ["lock", "migrate", "index", "unlock"]
        assert verdict_of(run) == ("succeeded", [])


def test_the_same_holds_in_the_open_run(session, tmp_path):
    run = session.open(runbook_from(tmp_path, JOB))
    run.walk()
    trail(tmp_path)
    (tmp_path / "fixed").touch()
    walk = start(run)
    reply(walk, "decide", "run")
    assert until_needed(walk).ok
    assert trail(tmp_path) == ["lock", "migrate", "index", "unlock"]


def test_doing_a_step_again_makes_the_cleanup_below_it_due_again(session, tmp_path):
    run = session.open(runbook_from(tmp_path, LOCK + UNLOCK))
    run.walk()
    run.walk(steps=["lock"])
    assert "step 020-unlock is out of date: step 010-lock has been worked on since" in str(verdict_of(run))
    assert run.walk().ok
    assert trail(tmp_path) == ["lock", "unlock", "lock", "unlock"]


def test_the_rollback_undoes_only_what_had_started(root, tmp_path):
    runbook = runbook_from(tmp_path, LOCK + MIGRATE + INDEX + ROLLBACK + says("note"))
    with failed(root, runbook) as session:
        run = session.resume(runbook, record=History(root).find("latest"), rollback=True)
        with pytest.raises(NotApplicable, match="step 030-index had not started"):
            run.execute("rollback-1")
        events = []
        assert run.walk(steps=["rollback"], on_event=events.append).ok
        assert trail(tmp_path) == ["un-migrate", "note"]
        assert [each["block"] for each in events if each["event"] == "block_left_out"] == ["rollback-1"]
        verdict = verdict_of(run)
        assert verdict.state == "rolled_back"
        assert "block rollback-1 had nothing to undo: step 030-index had not started" in verdict.reasons
        run.undo_all("it was run by hand")
        assert run.execute("rollback-1").wait().passed


def test_a_manual_step_that_was_done_is_undone(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## Migrate\nBy hand.\n" + INDEX + ROLLBACK))
    run.mark_step("010-migrate")
    assert run.walk(steps=["rollback"]).ok
    assert trail(tmp_path) == ["un-migrate"]


def test_a_rollback_with_nothing_to_undo_is_not_called_a_rollback(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## Look\n" + fence("exit 3") + MIGRATE + INDEX + ROLLBACK))
    assert run.walk(rollback_on_failure=True).exit_status == 3
    assert (trail(tmp_path), verdict_of(run).state) == ([], "failed")


def test_a_fresh_runs_rollback_cannot_know_what_to_undo(session, tmp_path):
    run = session.open(runbook_from(tmp_path, MIGRATE + INDEX + ROLLBACK))
    with pytest.raises(RunError, match="runsheets rollback RUN"):
        run.walk(steps=["rollback"])
    walk = start(run, Selection(["rollback"]))
    reply(walk, "decide", "run")
    assert until_needed(walk).ok
    assert trail(tmp_path) == ["un-index", "un-migrate"]


def test_a_failure_in_the_preamble_undoes_no_step(session, tmp_path):
    run = session.open(runbook_from(tmp_path, fence("exit 3") + MIGRATE + INDEX + ROLLBACK + says("note")))
    assert run.walk(rollback_on_failure=True).exit_status == 3
    assert trail(tmp_path) == ["note"]


def test_only_the_targets_that_were_reached_are_undone(session, tmp_path):
    each = '<!-- each: "N in a, b, c" -->\n'
    body = f"## Deploy\n{each}" + fence("test $N = a")
    body += f"## Rollback\n{each}" + says("un-$N", info="bash run undoes=deploy") + says("all-$N")
    run = session.open(runbook_from(tmp_path, body))
    run.walk(rollback_on_failure=True)
    assert trail(tmp_path) == ["un-a", "all-a", "un-b", "all-b", "all-c"]
    assert [row.state for row in run.state.grids("rollback")[0].rows] == ["ok", "ok", "ok"]
    assert verdict_of(run).state == "rolled_back"
    with pytest.raises(NotApplicable, match="had not reached c"):
        run.execute("rollback-1", target="c")


def test_a_block_on_other_targets_undoes_on_all_of_its_own(session, tmp_path):
    body = '## Deploy\n<!-- each: "N in a, b" -->\n' + fence("false")
    body += '## Rollback\n<!-- each: "N in lb1, lb2" -->\n' + says("$N", info="bash run undoes=deploy")
    session.open(runbook_from(tmp_path, body)).walk(rollback_on_failure=True)
    assert trail(tmp_path) == ["lb1", "lb2"]


def test_rollback_on_failure_needs_its_confirmations_before_anything_starts(session, tmp_path):
    runbook = runbook_from(tmp_path, JOB + "## Rollback\n" + says("restore", "exit 9", "bash destructive"))
    run = session.open(runbook)
    with pytest.raises(RunError, match="nothing was run: block rollback-1 is destructive"):
        run.walk(rollback_on_failure=True)
    result = run.walk(rollback_on_failure=True, confirm=[confirmation_of(runbook.blocks["rollback-1"])])
    assert (result.exit_status, trail(tmp_path)) == (7, ["lock", "migrate", "restore", "unlock"])


def test_rollback_on_failure_does_nothing_after_a_success_and_needs_a_rollback(session, tmp_path):
    assert (
        session.open(runbook_from(tmp_path, LOCK + "## Rollback\n" + says("no")))
        .walk(rollback_on_failure=True)
        .ok
    )
    assert trail(tmp_path) == ["lock"]
    with pytest.raises(RunError, match="has no rollback"):
        session.open(runbook_from(tmp_path, LOCK, name="other")).walk(rollback_on_failure=True)


def test_stopping_a_rollback_asks_about_the_cleanup(session, tmp_path):
    walk = start(session.open(runbook_from(tmp_path, JOB + "## Rollback\n" + fence(GATE))))
    reply(walk, "failure", "rollback")
    reply(walk, "start", "start")
    until_running(walk, tmp_path)
    walk.stop()
    reply(walk, "clean_up", "yes")
    assert until_needed(walk).exit_status == 7
    assert trail(tmp_path)[-1] == "unlock"


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_cleanup_that_is_run_by_name_counts_as_one(session, tmp_path, by_hand):
    run = session.open(runbook_from(tmp_path, LOCK + "## Long\n" + fence(GATE) + UNLOCK))
    walk = start(run)
    while not (tmp_path / "began").exists():
        walk.advance()
    walk.abandon()
    assert [step.slug for step in run.cleanups_due] == ["030-unlock"]
    if by_hand:
        run.execute("030-unlock-1").wait()
        run.mark_step("030-unlock")
    else:
        run.walk(steps=["unlock"])
    assert (run.cleanups_due, run.decision_for("010-lock")) == (
        [],
        "step 030-unlock cleaned up after it was done",
    )


def test_a_tolerated_failure_makes_the_cleanup_in_its_place_count_as_one(session, tmp_path):
    roll = '## Roll\n<!-- each: "N in a, b", max_failures: 1 -->\n' + fence("test $N = a")
    run = session.open(runbook_from(tmp_path, LOCK + roll + UNLOCK))
    run.walk()
    assert run.decision_for("010-lock")


def test_a_block_with_nothing_to_undo_needs_no_confirmation(session, tmp_path):
    rollback = ROLLBACK.replace("run undoes=index", "destructive undoes=index")
    run = session.open(runbook_from(tmp_path, MIGRATE + INDEX + rollback))
    run.walk()
    assert run.walk(steps=["rollback"]).ok


EACH = '"N in a, b"'


def test_an_unfinished_step_is_done_again_on_the_targets_that_were_cleaned_up(root, tmp_path):
    lock = f"## Lock\n<!-- each: {EACH} -->\n" + says("lock-$N", "test $N = a -o -e fixed")
    runbook = runbook_from(
        tmp_path, f"{lock}## Unlock\n<!-- each: {EACH}, always: true -->\n" + fence("true")
    )
    with failed(root, runbook) as session:
        run = session.resume(runbook)
        assert run.undecided == {"010-lock": "step 020-unlock cleaned up on a after it had passed there"}
        assert run.walk(start="lock").ok
        assert trail(tmp_path) == ["lock-a", "lock-b"]


def test_a_cleanup_on_this_machine_leaves_the_passes_of_an_unfinished_roll(root, tmp_path):
    roll = f"## Roll\n<!-- each: {EACH} -->\n" + says("$N", "test $N = a -o -e fixed")
    runbook = runbook_from(tmp_path, roll + UNLOCK)
    with failed(root, runbook) as session:
        assert session.resume(runbook).walk().ok
        assert trail(tmp_path) == ["b", "unlock"]


def test_a_block_that_was_cleaned_up_after_cannot_be_kept(session, tmp_path):
    run = session.open(runbook_from(tmp_path, LOCK + fence("false") + UNLOCK))
    run.walk()
    question = until_needed(start(run))
    assert (question.kind, question.choices) == ("again", ("run",))


def test_a_cleanup_that_never_ran_is_not_on_record_as_one(session, tmp_path):
    run = session.open(
        runbook_from(tmp_path, LOCK + MIGRATE + UNLOCK.replace("bash run", "bash destructive"))
    )
    walk = start(run)
    for kind, choice in [("failure", "quit"), ("confirm", "no"), ("failure", "quit")]:
        reply(walk, kind, choice)
    until_needed(walk)
    assert run.decision_for("010-lock") is None


def test_a_rollback_does_not_repeat_a_cleanup_that_ran_in_its_place(session, tmp_path):
    body = LOCK + UNLOCK + "## Verify\n" + fence("false") + "## Rollback\n" + says("undo")
    session.open(runbook_from(tmp_path, body)).walk(rollback_on_failure=True)
    assert trail(tmp_path) == ["lock", "unlock", "undo"]


def test_a_block_does_not_undo_with_other_values_than_its_step_had(session, tmp_path):
    body = (
        "## Create\n"
        + fence("echo $DB; false")
        + "## Rollback\n"
        + says("$DB", info="bash run undoes=create")
    )
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: DB}]"), {"DB": "scratch"})
    run.walk()
    run.change_inputs({"DB": "live"})
    assert "step 010-create ran with DB=scratch, not DB=live" in run.walk(steps=["rollback"]).detail
    run.change_inputs({"DB": "scratch"})
    assert (run.walk(steps=["rollback"]).ok, trail(tmp_path)) == (True, ["scratch"])


def test_the_record_names_the_targets_that_were_not_undone(session, tmp_path):
    each = "<!-- each: N in $HOSTS -->\n"
    body = f"## Deploy\n{each}" + fence("test $N = a") + f"## Rollback\n{each}"
    runbook = runbook_from(
        tmp_path, body + fence("true", "bash run undoes=deploy"), "inputs: [{name: HOSTS}]"
    )
    run = session.open(runbook, {"HOSTS": "a b c"})
    run.walk()
    run.change_inputs({"HOSTS": "b c"})
    assert run.walk(steps=["rollback"]).exit_status == 1
    verdict = verdict_of(run)
    assert verdict.state == "failed"
    assert "block rollback-1 did not undo a, which left its set of targets" in verdict.reasons
    (left_out,) = (each for each in entries(run.record) if each["type"] == "left_out")
    assert left_out["reason"] == "on c, which step 010-deploy had not reached"


def test_a_cleanup_that_never_ran_is_still_due_after_a_rollback_in_another_run(session, tmp_path):
    runbook = runbook_from(tmp_path, JOB + ROLLBACK)
    (run := session.open(runbook)).walk(steps=["lock", "migrate"])
    session.finish(run)
    (run := session.resume(runbook, rollback=True)).walk(steps=["rollback"])
    assert [step.slug for step in run.cleanups_due] == ["040-unlock"]
    assert "step 040-unlock has not cleaned up" in verdict_of(run).reasons
    run.walk(steps=["unlock"])
    session.finish(run)
    assert session.resume(runbook, record=run.record).cleanups_due == []


def test_a_step_that_only_asks_needs_no_decision_after_a_rollback_or_a_cleanup(root, tmp_path):
    body = "## Which\n<!-- ask: WAY -->\n" + JOB + ROLLBACK
    runbook = runbook_from(tmp_path, body, "inputs: [{name: WAY, default: a}]")
    with failed(root, runbook, rollback_on_failure=True) as session:
        assert list(session.resume(runbook).undecided) == ["020-lock"]


def rewritten(session, directory):
    run = session.open(runbook_from(directory, MIGRATE + INDEX + ROLLBACK))
    run.walk()
    trail(directory)
    edited = "## Migrate schema\n" + fence("false") + INDEX + ROLLBACK.replace("=migrate", "=migrate-schema")
    runbook_from(directory, edited)
    run.refresh()
    return run


def test_a_step_that_was_renamed_and_rewritten_is_not_taken_for_one_that_never_started(session, tmp_path):
    run = rewritten(session, tmp_path)
    assert "step 010-migrate, which had, is gone" in run.walk(steps=["rollback"]).detail
    assert "block rollback-1 could not be started" in str(verdict_of(run))
    walk = start(run, Selection(["rollback"]))
    for answer in [("undo", "skip"), ("undo", "override", "it was renamed"), ("sign_off", "yes")]:
        reply(walk, *answer)
    assert (until_needed(walk).ok, trail(tmp_path), verdict_of(run).state) == (
        True,
        ["un-migrate"],
        "rolled_back",
    )


def test_a_cleanup_that_cannot_start_is_on_record(session, tmp_path):
    body = MIGRATE + "## Make\n" + fence("echo d", "bash run capture=DIR")
    run = session.open(runbook_from(tmp_path, body + "## Tidy\n<!-- always: true -->\n" + says("$DIR")))
    run.walk()
    assert "block 030-tidy-1 could not be started: DIR has no value yet" in str(verdict_of(run))
