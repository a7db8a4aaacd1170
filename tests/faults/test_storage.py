import os
import shutil
import subprocess
import sys

import pytest

from runsheets import RunError, RunRecord, Session
from runsheets.history import verify_run
from runsheets.limits import KIB, MIB
from runsheets.record.session import SessionRecord
from tests.engine.support import block, edit_session, log_of, opened, said
from tests.faults.support import files_limited_to
from tests.support import runbook_from

WAITS = "until [ -e go ]; do sleep 0.01; done"


@pytest.fixture
def small_disk(request, tmp_path):
    """A real file system, of 1 MiB unless the test says otherwise, where this user may mount one."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={getattr(request, 'param', '1m')}", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs; the tests with a file size limit stand in")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(2**21))


def test_a_block_that_cannot_be_recorded_is_not_started(session, tmp_path):
    run = opened(session, tmp_path, "touch ran")
    size = (run.record.dir / "record.jsonl").stat().st_size
    with files_limited_to(size + 20), pytest.raises(RunError, match="--runs-dir"):
        run.execute(block(1))
    assert (run.record.executions, os.listdir(run.record.dir / "blocks")) == ([], [])
    assert not (tmp_path / "ran").exists()
    assert run.execute(block(1)).wait().success
    session.end()
    assert verify_run(run.record).state == "intact"


def test_a_running_block_keeps_its_exit_status_and_is_recorded_once_there_is_room(session, tmp_path):
    run = opened(session, tmp_path, f"{WAITS}; seq 100000; exit 7", "echo room")
    execution = run.execute(block(1))
    with files_limited_to(100):
        (tmp_path / "go").touch()
        assert execution.wait().exit_status == 7
        with pytest.raises(RunError, match="--runs-dir"):
            run.mark_step("010-s1")
        with pytest.raises(RunError, match="--runs-dir"):
            session.note("lost")
    assert said(run, 2) == "room\n"
    session.end()
    record = RunRecord.load(run.record.dir)
    assert ([each["exit_status"] for each in record.executions], record.steps) == ([7, 0], {})
    assert "This record is incomplete: 588,795 bytes" in (record.dir / "run.md").read_text()
    assert execution.read(500_000).data.endswith(b"\n100000\n")  # The operator could still follow it.
    assert log_of(session).count("may be missing: they could not be written") == 1
    assert verify_run(record).state == "intact"


def test_a_session_ends_though_nothing_can_be_written(session, tmp_path):
    run = opened(session, tmp_path, ("bash background", "sleep 99"))
    execution = run.execute(block(1))
    with files_limited_to(0):
        session.end()
    assert (session.status, execution.state, run.digest) == ("ended", "stopped", None)
    assert "could not be sealed" in session.seal_error
    edit_session(session.dir, pid=None)  # As if this process had now exited.
    assert Session.close_interrupted(session.root) == [session.id]
    assert RunRecord.load(run.record.dir).status == "interrupted"


def test_a_disk_that_stays_full_still_gets_the_outcome_and_the_seal(small_disk, tmp_path):
    with (
        open(tmp_path / "terminal", "wb") as terminal,
        Session(
            engineer="on-call", why="a test", runs_root=small_disk / "runs", echo=terminal.fileno()
        ) as session,
    ):
        run = opened(session, tmp_path, f"{WAITS}; seq 5000; exit 7", "touch ran")
        execution = run.execute(block(1))
        fill(small_disk)
        (tmp_path / "go").touch()
        execution.wait()
        with pytest.raises(RunError, match="No space left"):
            run.execute(block(2))
    record = RunRecord.load(run.record.dir)
    assert (record.status, record.executions[0]["exit_status"]) == ("partial", 7)
    assert (verify_run(record).state, SessionRecord.load(session.dir).status) == ("intact", "ended")
    assert (tmp_path / "terminal").read_text().count("the record is incomplete") == 1


@pytest.mark.parametrize(
    ("small_disk", "least"), [("264m", 6 * MIB), ("1m", 128 * KIB)], indirect=["small_disk"]
)
def test_a_runaway_block_cannot_fill_the_disk(small_disk, least, tmp_path):
    with Session(engineer="on-call", why="a test", runs_root=small_disk / "runs") as session:
        run = opened(session, tmp_path, "echo first; yes | head -c 20000000; echo last", "echo short")
        execution = run.execute(block(1)).wait()
        assert said(run, 2) == "short\n"
    kept = execution.out_path.read_bytes()
    assert (execution.passed, kept[:6], kept[-5:]) == (True, b"first\n", b"last\n")
    assert least < len(kept) < least + 2 * MIB
    assert shutil.disk_usage(small_disk).free > min(255 * MIB, shutil.disk_usage(small_disk).total // 2)
    assert ["has under 256 MiB free" in notice for notice in execution.notices] == [True]
    assert (session.storage_warning, verify_run(run.record).state) == (None, "intact")


@pytest.mark.parametrize("small_disk", ["1m"], indirect=True)
def test_short_lines_cannot_fill_the_disk_through_the_log(small_disk, tmp_path):
    with Session(engineer="on-call", why="a test", runs_root=small_disk / "runs") as session:
        output = said(opened(session, tmp_path, "yes | head -c 60000"), 1)  # 1.6 MB with the log's prefixes.
    assert (len(output), session.storage_warning) == (60000, None)
    assert (session.dir / "session.log").stat().st_size < 70 * KIB


def test_a_read_only_runs_directory(small_disk):
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    with pytest.raises(RunError, match=r"Read-only file system.*--runs-dir"):
        Session(engineer="on-call", why="a test", runs_root=small_disk)


def test_a_failed_start_removes_only_what_it_made(root):
    (root / "sessions" / "older").mkdir(parents=True)
    with files_limited_to(0), pytest.raises(RunError, match="--runs-dir"):
        Session(engineer="on-call", why="a test", runs_root=root)
    assert list(root.rglob("*")) == [root / "sessions", root / "sessions" / "older"]


def test_a_run_that_could_not_open_leaves_nothing_and_can_be_opened_later(session, tmp_path):
    runbook = runbook_from(tmp_path, "## One\n" + "words " * 1000)
    with files_limited_to(2000), pytest.raises(RunError, match="--runs-dir"):
        session.open(runbook)
    assert os.listdir(session.root / "job") == []
    assert session.open(runbook).record.id == session.id


def test_a_vanished_runs_directory(session, tmp_path):
    run = opened(session, tmp_path, f"{WAITS}; exit 7", "touch ran")
    execution = run.execute(block(1))
    shutil.rmtree(session.root)
    (tmp_path / "go").touch()
    assert execution.wait().exit_status == 7
    for action in (lambda: run.execute(block(2)), lambda: run.mark_step("010-s1"), lambda: session.note("x")):
        with pytest.raises(RunError, match="--runs-dir"):
            action()
    session.end()
    assert "the record could not be sealed" in session.storage_warning
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["sessions", "job"])
def test_nothing_is_recorded_through_a_link(root, tmp_path, name):
    for directory in (root, tmp_path / "outside"):
        directory.mkdir()
    (root / name).symlink_to(tmp_path / "outside")
    with (
        pytest.raises(RunError, match="symbolic link"),
        Session(engineer="on-call", why="a test", runs_root=root) as session,
    ):
        opened(session, tmp_path, ":")
    assert os.listdir(tmp_path / "outside") == []
