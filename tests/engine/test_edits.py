"""Results follow their code through edits, insertions and renames."""

import pytest

from runsheets import RunRecord
from runsheets.engine.resume import plan_resumption
from tests.engine.support import verdict_of
from tests.support import runbook_from


def fence(code, info="bash run"):
    return f"```{info}\n{code}\n```\n"


def edit(run, body, front=""):
    runbook_from(run.runbook.dir, body, front)
    run.refresh()


def results(run):
    return {id: (latest := run.latest(id)) and latest.result for id in run.runbook.blocks}


def test_a_failure_stays_with_its_block_when_one_is_inserted_above(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## A\n" + fence("exit 2")))
    run.execute("010-a-1").wait()
    edit(run, "## A\n" + fence("true") + fence("exit 2"))
    assert results(run) == {"010-a-1": None, "010-a-2": "failed"}
    run.execute("010-a-1").wait()
    assert results(run) == {"010-a-1": "ok", "010-a-2": "failed"}
    assert verdict_of(run).reasons[0] == "block 010-a-2: exit 2"
    session.end()
    assert RunRecord.load(run.record.dir).drift(run.runbook) == []


def test_a_result_follows_a_block_that_moves_to_another_step(session, tmp_path):
    run = session.open(runbook_from(tmp_path, f"## A\n{fence('exit 2')}## B\n{fence('true')}"))
    run.execute("010-a-1").wait()
    edit(run, f"## A\nLook.\n## B\n{fence('true')}{fence('exit 2')}")
    assert results(run) == {"020-b-1": None, "020-b-2": "failed"}
    assert [run.step_state(step) for step in run.runbook.steps] == ["untouched", "failed"]


def test_the_rollback_does_not_take_the_result_of_the_same_code_in_a_step(session, tmp_path):
    run = session.open(runbook_from(tmp_path, f"## A\n{fence('true')}"))
    run.execute("010-a-1").wait()
    edit(run, f"## A\nLook.\n## Rollback\n{fence('true')}")
    assert (results(run), verdict_of(run).state) == ({"rollback-1": None}, "incomplete")


def test_of_two_blocks_alike_the_one_that_is_left_keeps_its_own_result(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## A\n" + fence("true") + fence(": between") + fence("true")))
    run.execute("010-a-1").wait()
    edit(run, "## A\n" + fence(": between") + fence("true"))
    assert results(run) == {"010-a-1": None, "010-a-2": None}


def test_a_running_block_is_followed_through_a_rename(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## Old\n" + fence("sleep 99")))
    execution, version = run.execute("010-old-1"), run.runbook.version
    edit(run, "## First\n## New\n" + fence("sleep 99"))
    assert run.latest("020-new-1") is execution
    assert run.state.tracker.moved_to("010-old") == "020-new"
    assert run.state.tracker.block_in(version, "010-old-1").id == "020-new-1"


def test_a_retry_that_starts_after_an_edit_belongs_to_its_own_block(session, tmp_path):
    waits = fence("until [ -e go ]; do sleep 0.01; done; false", "bash run retry=2 delay=0")
    run = session.open(runbook_from(tmp_path, "## A\n" + waits))
    first = run.execute("010-a-1")
    edit(run, "## A\n" + fence("true") + waits)
    (tmp_path / "go").touch()
    assert first.last_attempt().attempt == 2
    assert results(run) == {"010-a-1": None, "010-a-2": "failed"}


@pytest.mark.parametrize(
    "after",
    [
        fence("echo  a") + fence("a", "text expect"),
        fence("echo a") + fence("b", "text expect"),
        "<!-- cwd: / -->\n" + fence("echo a") + fence("a", "text expect"),
    ],
    ids=["code", "expect block", "directory"],
)
def test_a_pass_is_out_of_date_after_a_change_of_its(session, tmp_path, after):
    run = session.open(runbook_from(tmp_path, "## Verify\n" + fence("echo a") + fence("a", "text expect")))
    execution = run.execute("verify-1").wait()
    assert (run.state.out_of_date(execution), verdict_of(run).state) == (None, "succeeded")
    edit(run, "## Verify\n" + after)
    assert run.state.out_of_date(execution) == "the block has been edited since"
    assert (run.state.doubts("verify"), verdict_of(run).state) == ({"verify-1": "out of date"}, "incomplete")


def test_a_confirmation_follows_its_block_and_not_new_code(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## A\n" + fence("ssh a", "bash terminal")))
    run.acknowledge("010-a-1")
    edit(run, "## A\n" + fence("ssh b", "bash terminal") + fence("ssh a", "bash terminal"))
    assert run.state.doubts("010-a") == {"010-a-1": "not confirmed"}
    edit(run, "## A\n" + fence("ssh b", "bash terminal") + fence("ssh c", "bash terminal"))
    assert run.state.doubts("010-a") == {"010-a-1": "not confirmed", "010-a-2": "out of date"}


def test_drift_names_only_what_has_changed_or_gone(session, tmp_path):
    body = "".join(f"## {name}\n{fence(f'echo {name}')}" for name in ("kept", "edited", "removed"))
    run = session.open(runbook_from(tmp_path, body))
    run.walk()
    session.end()
    now = runbook_from(tmp_path, f"## new\n## renamed\n{fence('echo kept')}## edited\n{fence('echo other')}")
    drift = [(each["block_id"], each["status"]) for each in RunRecord.load(run.record.dir).drift(now)]
    assert drift == [("020-edited-1", "changed"), ("030-removed-1", "missing")]


@pytest.mark.parametrize(
    ("before", "after", "slug"),
    [
        (
            f"## Restart\n{fence(': restart')}## Upgrade\n{fence('false')}",
            f"## Upgrade\n{fence('false')}## Restart again\n{fence(': restart')}",
            "020-restart-again",
        ),
        (
            f"## Drain east\n{fence('drain', 'bash')}## Next\n",
            f"## Drain west\n{fence('drain', 'bash')}## Next\n",
            "010-drain-west",
        ),
    ],
    ids=["it has also moved", "it is manual"],
)
def test_a_renamed_step_that_may_be_another_needs_a_decision(session, root, tmp_path, before, after, slug):
    run = session.open(runbook_from(tmp_path, before))
    run.mark_step(run.runbook.steps[0].slug)
    session.end()
    plan = plan_resumption(root, runbook_from(tmp_path, after))
    assert (plan.inherited, list(plan.undecided)) == ({}, [slug])
    assert "under another title" in plan.undecided[slug]
