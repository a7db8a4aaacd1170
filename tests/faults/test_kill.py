import json
import random
import subprocess
import sys
import time

import pytest

from runsheets import RunRecord, Session
from runsheets.history import verify_run
from runsheets.record.session import SessionRecord
from tests.faults.busy_session import RUNBOOK
from tests.faults.support import blocks_under, scaled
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
