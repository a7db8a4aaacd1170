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
    ("before", "after"),
    [(EAST + WEST, WEST), (EAST + WEST, WEST + EAST), (EAST, WEST + EAST)],
    ids=["removed", "swapped", "inserted"],
)
def test_a_mark_never_passes_to_another_step_of_the_same_title(session, root, tmp_path, before, after):
    run = marked_then_edited(session, tmp_path, before, after)
    assert run.step_state(run.runbook.steps[0]) == "untouched"
    assert run.state.orphaned_marks() == {"010-drain": "done"}
    for step in run.runbook.steps[1:]:
        run.mark_step(step.slug)
    session.end()
    assert run.record.status == "partial"
    assert "010-drain" not in plan_resumption(root, run.runbook).inherited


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
