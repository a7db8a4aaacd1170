"""Running the steps of an included runbook."""

import pytest

from runsheets import History, RunError, Session
from tests.engine.support import stored, verdict_of
from tests.engine.test_walk import fence, outcomes
from tests.support import runbook_from

DRAIN = "## Stop\n" + fence('echo "$HOST in ${PWD##*/}"', "bash run capture=SAID")
DRAIN += (
    "## Wait\n" + fence("test -e drained") + "## Rollback\n" + fence('echo "undrain $HOST in ${PWD##*/}"')
)
INCLUDE = "## Drain\n<!-- include: ../common/drain.md, with: {HOST: $PRIMARY} -->\n"
FRONT = "inputs: [{name: PRIMARY, default: db1}, {name: HOST, default: outer}]"


def outer(directory, body, front=FRONT, shared=DRAIN, shared_front="inputs: [{name: HOST}]"):
    runbook_from(directory / "common", shared, shared_front, "drain")
    return runbook_from(directory / "db", body, front)


def said(run):
    return [each.output().strip() for each in run.executions.values() if each.output()]


def test_it_has_its_own_inputs_and_directory_and_its_captures_are_seen_afterwards(session, tmp_path):
    run = session.open(outer(tmp_path, INCLUDE + "## After\n" + fence('echo "$SAID; $HOST in ${PWD##*/}"')))
    (tmp_path / "common" / "drained").touch()
    assert run.preview(run.runbook.steps[0].blocks[0]).values == {"PRIMARY": "db1", "HOST": "db1"}
    assert run.walk().ok
    assert said(run) == ["db1 in common", "db1 in common; outer in db"]


def test_an_input_that_waits_for_a_capture_never_gets_the_outer_value(session, tmp_path):
    body = "## Find\n" + fence("echo db7", "bash run capture=PRIMARY") + INCLUDE
    run = session.open(outer(tmp_path, body, "inputs: [{name: HOST, default: outer}]"))
    with pytest.raises(RunError, match="PRIMARY has no value yet"):
        run.execute(run.runbook.steps[1].blocks[0].id)
    run.walk()
    assert said(run) == ["db7", "db7 in common"]


def test_its_own_pattern_still_holds(session, tmp_path):
    run = session.open(outer(tmp_path, INCLUDE, shared_front="inputs: [{name: HOST, pattern: 'web.*'}]"))
    assert "HOST must match the pattern" in run.walk().detail
    assert not run.executions


def test_its_conditions_read_its_own_inputs(session, tmp_path):
    shared = (
        "## Only\n<!-- when: HOST == 'db1' -->\n"
        + fence("true")
        + "## Not\n<!-- when: HOST == 'outer' -->\nNo.\n"
    )
    run = session.open(outer(tmp_path, INCLUDE, shared=shared))
    assert outcomes(run.walk()) == ["done", "skipped"]
    run.change_inputs({"PRIMARY": "outer"})
    assert verdict_of(run).state == "incomplete"


def test_a_secret_stays_one_under_its_other_name(session, tmp_path, root):
    front, shared = "inputs: [{name: PRIMARY, secret: true}]", "## Say\n" + fence("echo $HOST")
    run = session.open(outer(tmp_path, INCLUDE, front, shared), {"PRIMARY": "kite-7741-plum"})
    assert run.preview(run.runbook.steps[0].blocks[0]).values["HOST"] == "[secret]"
    assert run.walk().ok
    assert b"kite-7741-plum" not in stored(root)


def test_each_item_can_be_passed_on(session, tmp_path):
    body = '## Drain\n<!-- include: ../common/drain.md, each: "N in a, b", with: {HOST: x-$N} -->\n'
    run = session.open(outer(tmp_path, body, "", "## Say\n" + fence("echo $HOST")))
    assert run.walk().ok
    assert said(run) == ["x-a", "x-b"]


def test_the_including_steps_name_stands_for_all_of_its_steps(session, tmp_path):
    run = session.open(outer(tmp_path, INCLUDE + "## After\n" + fence("true")))
    assert outcomes(run.walk(skip=["drain"])) == ["skipped", "skipped", "done"]


def test_its_rollback_runs_where_the_outer_one_includes_it(session, tmp_path):
    body = INCLUDE + INCLUDE.replace("Drain", "Other").replace("$PRIMARY", "db2")
    run = session.open(outer(tmp_path, body + "## Rollback\n<!-- include: ../common/drain.md -->\n"))
    run.walk(rollback_on_failure=True)
    assert said(run) == ["db1 in common", "undrain db1 in common"]
    assert verdict_of(run).state == "rolled_back"


def test_the_record_has_the_included_text_and_an_edit_of_it_needs_a_decision(root, tmp_path):
    runbook = outer(tmp_path, INCLUDE)
    with Session(engineer="a", why="b", runs_root=root) as session:
        (run := session.open(runbook)).walk()
    copies = [path.read_bytes() for path in (run.record.dir / "runbook" / runbook.version).rglob("*.md")]
    assert (tmp_path / "common" / "drain.md").read_bytes() in copies
    assert History(root).verify("latest").state == "intact"
    edited = outer(tmp_path, INCLUDE, shared=DRAIN.replace("$HOST in", "$HOST at"))
    assert [each["status"] for each in run.record.drift(edited)] == ["changed"]
    with Session(engineer="a", why="b", runs_root=root) as session:
        assert list(session.resume(edited).undecided.values()) == ["its code has changed since it was done"]


def test_an_edit_of_with_puts_its_results_out_of_date(session, tmp_path):
    run = session.open(outer(tmp_path, INCLUDE))
    run.walk()
    outer(tmp_path, INCLUDE.replace("$PRIMARY", "db9"))
    run.refresh()
    assert run.decision_for(run.runbook.steps[0].slug)


TWICE = INCLUDE + INCLUDE.replace("Drain", "Other").replace("$PRIMARY", "db2")
UNDONE = "## Fail\n" + fence("false") + "## Rollback\n<!-- include: ../common/drain.md -->\n"


@pytest.mark.parametrize("flag", ["capture", "capture-secret"])
def test_each_inclusion_and_its_rollback_read_their_own_captures(root, tmp_path, flag):
    shared = "## Save\n" + fence("echo backup-of-$HOST", f"bash run {flag}=FILE")
    shared += "## Rollback\n" + fence('echo "$FILE onto $HOST" >> trail')
    last = "## Last\n" + fence('echo "$FILE" >> ../common/trail')
    with Session(engineer="a", why="b", runs_root=root) as session:
        session.open(outer(tmp_path, TWICE + last + UNDONE, shared=shared)).walk(rollback_on_failure=True)
    trail = (tmp_path / "common" / "trail").read_text().splitlines()
    assert trail == ["backup-of-db2", "backup-of-db2 onto db2", "backup-of-db1 onto db1"]
    assert (b"backup-of-db1" in stored(root)) == (flag == "capture")


def test_an_inclusion_does_not_take_anothers_capture_for_its_own(session, tmp_path):
    shared = "## Make\n<!-- when: HOST == 'db1' -->\n" + fence("echo x", "bash run capture=DIR")
    shared += "## Tidy\n<!-- when: DIR is defined -->\n" + fence("true")
    assert (
        outcomes(session.open(outer(tmp_path, TWICE, shared=shared)).walk()) == ["done"] * 2 + ["skipped"] * 2
    )


def test_its_rollback_is_not_run_with_other_values(session, tmp_path):
    run = session.open(outer(tmp_path, INCLUDE + UNDONE))
    run.walk()
    outer(tmp_path, INCLUDE.replace("$PRIMARY", "db9") + UNDONE)
    run.refresh()
    assert "ran with HOST=db1, not HOST=db9" in run.walk(steps=["rollback"]).detail


def test_an_edit_of_with_voids_a_confirmation_and_a_skip(session, tmp_path):
    shared = "## Drop\n<!-- when: HOST == 'db9' -->\n" + fence("true", "bash destructive")
    run = session.open(outer(tmp_path, INCLUDE.replace("$PRIMARY", "db1"), shared=shared))
    run.walk()
    before = run.values_digest
    assert run.state.inapplicable(run.runbook.steps[0].slug)["condition"] == "HOST == 'db9' (where HOST: db1)"
    outer(tmp_path, INCLUDE.replace("$PRIMARY", "db9"), shared=shared)
    run.refresh()
    assert (run.values_digest != before, verdict_of(run).state) == (True, "incomplete")


def test_it_goes_on_after_it_has_changed_what_the_including_steps_condition_reads(session, tmp_path):
    shared = "## Count\n" + fence("echo 0", "bash run capture=LEFT") + "## Start\n" + fence("true")
    shared += "## Again\n<!-- when: LEFT|int > 0 -->\n" + fence("true")
    body = (
        "## Count\n"
        + fence("echo 5", "bash run capture=LEFT")
        + INCLUDE.replace(" -->", ", when: LEFT|int > 0 -->")
    )
    run = session.open(outer(tmp_path, body, shared=shared))
    assert outcomes(run.walk()) == ["done", "done", "done", "skipped"]
    assert verdict_of(run).state == "succeeded"


@pytest.mark.parametrize("code", ["echo $HOW", "true"])
def test_an_answer_leaves_the_included_steps_above_it_done(session, tmp_path, code):
    shared = "## Look\n" + fence("true") + "## Choose\n<!-- ask: HOW -->\n" + fence(code)
    front = "inputs: [{name: HOST}, {name: HOW, default: a}]"
    run = session.open(outer(tmp_path, INCLUDE, shared=shared, shared_front=front))
    run.walk(steps=[look := run.runbook.steps[0].slug])
    run.answer("HOW", "b")
    assert run.decision_for(look) is None
