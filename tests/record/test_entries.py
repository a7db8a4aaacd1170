"""The check on journal entries, and what the state makes of them."""

import json

import pytest

from runsheets import History, RunRecord
from runsheets.record.entries import parse
from tests.engine.support import block, opened, steps
from tests.support import entries, runbook_from

STOP = {"seq": 2, "at": "2026-01-01T00:00:00.000+00:00", "type": "stop", "prev": "0", "execution": "a"}


@pytest.mark.parametrize("more", [{"later": [1]}, {"type": "of a later release"}, {"execution": "\udcff"}])
def test_what_is_not_known_survives(more):
    assert parse(STOP | more) == STOP | more


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"execution": 1}, "execution"),
        ({"at": "noon"}, "noon"),
        ({"type": "started"}, "pid"),
        ({"by": "me"}, "by"),
    ],
)
def test_a_bad_entry_is_refused_with_its_key(more, said):
    with pytest.raises(ValueError, match=said):
        parse(STOP | more)


def test_a_failed_capture_is_known_in_a_journal_that_has_no_problem_key(session, tmp_path):
    run = opened(
        session, tmp_path, ("bash run capture=X", r"printf 'a\0b'"), ("bash run capture=Y", "echo 1")
    )
    for number in (1, 2):
        run.execute(block(number)).wait()
    session.end()
    assert "X was not captured" in (run.record.dir / "run.md").read_text()
    older = [{key: value for key, value in each.items() if key != "problem"} for each in entries(run.record)]
    (run.record.dir / "record.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in older))
    state = RunRecord.load(run.record.dir).state
    assert (list(state.results()), state.concerns()) == (["not_captured", "ok"], ["1 failed capture"])


def test_history_agrees_that_a_mark_did_not_pass_to_another_step(session, root, tmp_path):
    east, west = (steps(("bash run", f"echo {side}")) for side in ("east", "west"))
    run = session.open(runbook_from(tmp_path, east + west))
    run.mark_step("010-s1")
    runbook_from(tmp_path, west)
    run.refresh()
    session.end()
    step, removed = History(root).show("latest").data["steps"]
    assert (removed["step"], removed["mark"], removed["removed"]) == ("010-s1-removed", "done", True)
    assert (step["state"], step["mark"], run.record.status) == ("untouched", None, "partial")
