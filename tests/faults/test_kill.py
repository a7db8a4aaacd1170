import json
import random
import subprocess
import sys
import time

import pytest

from runsheets import RunError, RunRecord, Session
from runsheets.history import verify_run
from runsheets.record.session import SessionRecord
from tests.faults import rolling_session
from tests.faults.busy_session import RUNBOOK
from tests.faults.support import blocks_under, directories_in_use, scaled
from tests.fleet import fleet, ran
from tests.support import PROJECT, runbook_from, until


def kill_a_busy_session(root, tmp_path, seed):
    """The actions that were acknowledged before `kill -9`, by kind."""
    paths = [runbook_from(tmp_path, RUNBOOK, "inputs: [{name: N}]", name).path for name in ("one", "two")]
    command = [sys.executable, "-m", "tests.faults.busy_session", root, str(seed), *paths]
    with subprocess.Popen(command, cwd=PROJECT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as busy:
        assert busy.stdout.readline() == b"ready\n"
        # Not a wait but the moment itself: cubed, so that many fall in the session's first milliseconds.
        time.sleep(random.Random(seed).random() ** 3 * 0.6)
        busy.kill()
        lines, errors = busy.stdout.read().decode().splitlines(), busy.stderr.read()
    assert errors == b""
    kinds = ("started", "ended", "event", "note")
    return {kind: {line.split()[1] for line in lines if line.startswith(kind)} for kind in kinds}


@pytest.mark.parametrize("seed", range(scaled(10, 200)))
def test_kill_9_loses_nothing_acknowledged_and_leaves_nothing_running(root, tmp_path, seed):
    acknowledged = kill_a_busy_session(root, tmp_path, seed)

    until(lambda: not blocks_under(root))
    for path in root.rglob("*.json"):
        json.loads(path.read_bytes())
    Session(engineer="on-call", why="the next start", runs_root=root).end()

    sessions = list(SessionRecord.each(root))
    assert [session.status for session in sessions] in (["ended"], ["ended", "interrupted"])
    assert acknowledged["note"] <= {note["text"] for session in sessions for note in session.notes}
    runs = [*RunRecord.list(root, "one"), *RunRecord.list(root, "two")]
    for run in runs:
        assert (run.status, verify_run(run).state) == ("interrupted", "intact"), verify_run(run).message
    executions = [execution for run in runs for execution in run.execution_records()]
    assert acknowledged["started"] <= {execution.id for execution in executions}
    assert acknowledged["ended"] <= {execution.id for execution in executions if execution.ended}
    events = [event for run in runs for event in run.events]
    assert acknowledged["event"] <= {
        event.get("note") or event.get("inputs", {}).get("N") for event in events
    }


def kill_a_rolling_session(root, path, lines):
    """Once its journal has that many lines, or it has ended."""

    def journal():
        return sum(each.read_bytes().count(b"\n") for each in root.glob("job/*/journal.jsonl"))

    command = [sys.executable, "-m", "tests.faults.rolling_session", root, path]
    with subprocess.Popen(command, cwd=PROJECT, stderr=subprocess.PIPE) as rolling:
        until(lambda: journal() >= lines or rolling.poll() is not None)
        rolling.kill()
        assert rolling.stderr.read() == b""


# A whole run has about 60 lines: the approval's are among the first five, and the rollback's the last 20.
@pytest.mark.parametrize("lines", scaled([3, 4, 12, 30, 50, 999], [*range(2, 64)] * 2))
def test_a_kill_in_an_approval_a_roll_or_a_rollback_leaves_a_true_record(root, tmp_path, lines):
    runbook = runbook_from(tmp_path, rolling_session.RUNBOOK, fleet(tmp_path, "web[1-6]"))
    kill_a_rolling_session(root, runbook.path, lines)
    until(lambda: not any(tmp_path / "hosts" in each.parents for each in directories_in_use()))

    with Session(engineer="next", why="the next start", runs_root=root) as session:
        (record,) = RunRecord.list(root, "job")
        assert verify_run(record).state == "intact", verify_run(record).message
        tried = {
            f"{rolling_session.WORDS[each.block_id]}:{each.target}": each
            for each in record.execution_records()
        }
        assert {name for name, each in tried.items() if each.success} <= set(ran(tmp_path)) <= tried.keys()
        assert not tried or [each.state for each in record.state.approvals] == ["approved"]
        assert not list(record.dir.glob("approvals/*.request"))
        undone = sum(name.startswith("undo") and each.success for name, each in tried.items())
        verdict = record.state.verdict.state
        assert (verdict == "rolled_back", verdict == "succeeded") == (undone == 6, False)
        assert lines < 999 or verdict == "rolled_back"
        with pytest.raises(RunError, match=r"approval|decision"):
            session.resume(runbook).execute("010-change-1", target="web1")
