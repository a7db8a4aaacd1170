import json
import os
import shutil
import subprocess
import sys
from datetime import datetime, timedelta

import pytest

from runsheets import RunRecord, Session
from runsheets.record.journal import read_journal
from runsheets.record.session import host_name
from tests.engine.support import edit_session, log_of, stored
from tests.support import GEM, runbook_from

KILLED = "20261225T052224"

DIES = """
import os, sys
from runsheets import Runbook, Session
session = Session(engineer="on-call", why="a test", runs_root=sys.argv[1])
run = session.open(Runbook.load(sys.argv[2]))
run.execute("010-one-1").wait()
run.mark_step("010-one")
{last}
os._exit(0)
"""


def die(root, tmp_path, last=""):
    runbook = runbook_from(tmp_path, "## One\n```bash run\necho hi\n```\n")
    subprocess.run([sys.executable, "-c", DIES.format(last=last), root, runbook.path], check=True)
    (directory,) = (root / "job").iterdir()
    return directory


def test_a_torn_line_is_trimmed_and_the_views_catch_up(root, tmp_path):
    directory = die(root, tmp_path)
    with open(directory / "record.jsonl", "ab") as journal:
        journal.write(b'{"seq":6,"at":"20')
    (directory / "run.json").write_bytes(b"")
    with Session(engineer="on-call", why="next", runs_root=root) as session:
        assert f"WARN  [session] earlier session {directory.name} was left running" in log_of(session)
    journal = read_journal(directory)
    assert (journal.closing["type"], journal.torn, journal.broken_at) == ("interrupted", False, None)
    view = json.loads((directory / "run.json").read_text())
    assert (view["status"], view["steps"]) == ("interrupted", {"010-one": "done"})


def test_a_death_between_the_seal_and_the_views_keeps_the_seal(root, tmp_path):
    directory = die(root, tmp_path, "os.replace = lambda *paths: os._exit(0); session.end()")
    sealed = read_journal(directory)
    assert Session.close_interrupted(root) == [directory.name]
    assert read_journal(directory) == sealed
    assert json.loads((directory / "run.json").read_text())["status"] == "completed"
    assert RunRecord.load(directory).transcript() == (directory / "run.md").read_text()


def test_a_held_lock_keeps_a_session_live_whatever_the_clock_or_host_says(session):
    edit_session(session.dir, host="another", started_at="2001-01-01T00:00:00.000+00:00")
    assert Session.close_interrupted(session.root) == []


@pytest.mark.parametrize(
    ("host", "offset", "closed"),
    [(host_name(), 60, False), (host_name(), -86400 * 365, True), ("another", 60, True)],
    ids=["alive", "reused pid", "another host"],
)
def test_without_a_lock_the_pid_decides(root, host, offset, closed):
    shutil.copytree(GEM / "killed" / "before", root)
    started = (datetime.now().astimezone() + timedelta(seconds=offset)).isoformat()
    edit_session(root / "sessions" / KILLED, host=host, pid=os.getpid(), started_at=started)
    assert Session.close_interrupted(root) == ([KILLED] if closed else [])


def test_nothing_outside_the_root_is_touched(root, tmp_path):
    shutil.copytree(GEM / "killed" / "before", root)
    outside = shutil.move(root / "net", tmp_path / "outside")
    (root / "net").symlink_to(outside)
    runs = [
        {"runbook": slug, "dir": str(outside / "archive" / KILLED), "status": "running"}
        for slug in ("../outside/archive", "net/archive", str(outside / "archive"))
    ]
    edit_session(root / "sessions" / KILLED, runs=runs)
    before = stored(outside)
    assert Session.close_interrupted(root) == [KILLED]
    assert stored(outside) == before


def test_a_damaged_session_does_not_stop_a_start(root):
    (root / "sessions" / "1").mkdir(parents=True)
    (root / "sessions" / "1" / "session.json").write_text('{"status": "running"}')
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        assert session.status == "running"
