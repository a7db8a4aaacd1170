import pytest

from runsheets.engine.resume import plan_resumption
from tests.support import runbook_from

EAST, WEST = (f"## Drain\n```bash run\necho {region}\n```\n" for region in ("east", "west"))


def marked_then_edited(session, tmp_path, before, after):
    run = session.open(runbook_from(tmp_path, before))
    run.mark_step("010-drain")
    runbook_from(tmp_path, after)
    run.refresh()
    return run


@pytest.mark.parametrize(
    ("before", "after", "states"),
    [
        (EAST + WEST, WEST, ["untouched"]),
        (EAST + WEST, WEST + EAST, ["untouched", "done"]),
        (EAST, WEST + EAST, ["untouched", "done"]),
        (EAST + "## Wait\n" + EAST, "## Wait\n" + EAST, ["untouched", "untouched"]),
    ],
    ids=["removed", "swapped", "inserted", "its twin is left"],
)
def test_a_mark_follows_its_step_and_never_passes_to_another(session, root, tmp_path, before, after, states):
    run = marked_then_edited(session, tmp_path, before, after)
    assert [run.step_state(step) for step in run.runbook.steps] == states
    assert run.state.orphaned_marks() == ({} if "done" in states else {"010-drain": "done"})
    session.end()
    assert run.record.status == "partial"
    assert list(plan_resumption(root, run.runbook).inherited) == ["020-drain"] * states.count("done")


def test_the_step_that_took_the_slug_can_be_marked_for_itself(session, tmp_path):
    run = marked_then_edited(session, tmp_path, EAST + WEST, WEST)
    run.mark_step("010-drain", "skipped")
    assert (run.step_state(run.runbook.steps[0]), run.closing_status) == ("skipped", "completed")


def test_undoing_the_edit_gives_the_mark_back(session, tmp_path):
    run = marked_then_edited(session, tmp_path, EAST + WEST, WEST)
    runbook_from(tmp_path, EAST + WEST)
    run.refresh()
    assert [run.step_state(step) for step in run.runbook.steps] == ["done", "untouched"]


def test_a_reworded_step_keeps_its_mark(session, tmp_path):
    run = marked_then_edited(session, tmp_path, EAST + WEST, EAST + "Take your time.\n" + WEST)
    assert [run.step_state(step) for step in run.runbook.steps] == ["done", "untouched"]
    assert run.state.orphaned_marks() == {}
