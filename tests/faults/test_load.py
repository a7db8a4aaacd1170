import gc
import os
import subprocess
import sys
import threading
import tracemalloc
from datetime import timedelta

import psutil
import pytest

from runsheets import RunRecord, Session, clock
from runsheets.history import verify_run
from runsheets.record.session import SessionRecord
from tests.engine.support import block, log_of, opened, said, steps
from tests.faults.support import scaled
from tests.support import runbook_from, until

STARTS_ON_CUE = """
import sys
from runsheets import Runbook, Session
runbook = Runbook.load(sys.argv[2])
print(flush=True)
sys.stdin.read()
with Session(engineer="on-call", why="a test", runs_root=sys.argv[1]) as session:
    session.open(runbook).execute("010-s1-1").wait()
"""


def test_eight_processes_start_at_once_on_one_runs_directory(root, tmp_path):
    runbook = runbook_from(tmp_path, steps(("bash run", "echo $RUNSHEETS_SESSION_ID")))
    command = [sys.executable, "-c", STARTS_ON_CUE, root, runbook.path]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    for process in processes:
        with process:
            assert process.wait() == 0
    assert [session.status for session in SessionRecord.each(root)] == ["ended"] * 8
    runs = RunRecord.list(root, "job")
    assert [run.execution_records()[0].output() for run in runs] == [f"{run.id}\n" for run in runs]
    assert [verify_run(run).state for run in runs] == ["intact"] * 8


def test_fifty_blocks_at_once(session, tmp_path):
    codes = [f"touch up.{n}; until [ -e go ]; do sleep 0.1; done; seq {n}" for n in range(1, 51)]
    run = opened(session, tmp_path, *codes)
    executions = [run.execute(block(n)) for n in range(1, 51)]
    until(lambda: len(list(tmp_path.glob("up.*"))) == 50)
    (tmp_path / "go").touch()
    assert [execution.wait().output().count("\n") for execution in executions] == list(range(1, 51))
    session.end()
    assert verify_run(run.record).state == "intact"
    assert log_of(session).count("] > ") == sum(range(1, 51))


def test_many_executions_leak_nothing(root, tmp_path, monkeypatch):
    # The buffers of a save that is under way in the background would count as growth.
    monkeypatch.setattr("runsheets.record.writer.LAG_AFTER_EXECUTIONS", 1000)
    monkeypatch.setattr("runsheets.record.writer.LAG_AFTER_BYTES", float("inf"))

    def held():
        gc.collect()
        return psutil.Process().num_fds(), threading.active_count()

    before, count = held(), scaled(100, 5000)
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = opened(session, tmp_path, "seq 5000")  # 24 KB, which would show if it were kept.
        for _ in range(180):
            said(run, 1)
        tracemalloc.start()
        for _ in range(20):  # A buffer that is merely resized would count as new, all of it.
            said(run, 1)
        warm, (base, _) = held(), tracemalloc.get_traced_memory()
        for _ in range(count):
            said(run, 1)
        until(lambda: all(now <= then + 1 for now, then in zip(held(), warm, strict=True)))
        grown, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (grown - base) / count < 8000  # Each execution's own facts are kept, for run.json and the page.
    until(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
    assert len(RunRecord.load(run.record.dir).executions) == count + 200


@pytest.mark.parametrize("step", [timedelta(hours=-3), timedelta(hours=3)])
def test_a_clock_step_changes_no_timeout_and_no_duration(session, tmp_path, monkeypatch, step):
    run = opened(session, tmp_path, "until [ -e go ]; do sleep 0.01; done")
    execution = run.execute(block(1))
    true_time = clock.now
    monkeypatch.setattr(clock, "now", lambda: true_time() + step)
    assert Session.close_interrupted(session.root) == []
    (tmp_path / "go").touch()
    assert execution.wait().success
    session.end()
    record = RunRecord.load(run.record.dir)
    assert 0 <= execution.duration <= record.to_dict()["duration"] < 3600
    assert record.summary()["duration"] >= 0
    assert verify_run(record).state == "intact"


def test_the_end_of_daylight_saving_keeps_runs_in_order(root, tmp_path, time_zone):
    made = []
    for zone in ("SUMMER-2", "WINTER-1"):  # The clock on the wall goes back an hour.
        time_zone(zone)
        with Session(engineer="on-call", why="a test", runs_root=root) as session:
            made.append(opened(session, tmp_path, ":").record.id)
    assert made[1] < made[0]
    assert [record.id for record in RunRecord.list(root, "job")] == made[::-1]


@pytest.mark.parametrize("state", ["closed", "stalled"])
def test_the_terminal_cannot_hold_up_a_block_or_the_end(root, tmp_path, state):
    reading, writing = os.pipe()
    if state == "closed":
        os.close(reading)
    with Session(engineer="on-call", why="a test", runs_root=root, echo=writing) as session:
        assert said(opened(session, tmp_path, "seq 300000"), 1).endswith("\n300000\n")
    log = log_of(session)
    assert f"not in this log; see line {log.count('] > ') + 1} of" in log
    assert "finished exit 0" in log
    if state == "stalled":
        os.close(reading)
    until(lambda: "runsheets-echo" not in [thread.name for thread in threading.enumerate()])
    os.close(writing)
