"""What the first release stored must open, whole, in every later one."""

import json
import shutil

import pytest

from runsheets import History, Runbook, RunRecord, Session
from tests.support import PROJECT

STORED = PROJECT / "tests" / "data" / "format-1"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_each_run_opens_and_verifies(name):
    history, expected = History(STORED / "runs"), EXPECTED[name]
    record = RunRecord.load(STORED / "runs" / name)
    assert (record.status, len(record.executions)) == (expected["status"], expected["executions"])
    assert history.verify(name, expected["digest"]).state == "intact"
    assert history.show(name).warnings == []
    assert all(execution["block_id"] in history.export(name) for execution in record.executions)


def test_the_killed_run_can_be_resumed(root):
    killed = next(name for name, run in EXPECTED.items() if run["status"] == "interrupted")
    shutil.copytree(STORED / "runs" / killed, root / killed)
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = session.resume(Runbook.load(STORED / "job.md"))
        assert (run.record.steps, list(run.undecided)) == ({"010-remember": "done"}, ["020-wait"])
        assert run.execute("verify-1").wait().output() == "captured two\n"
