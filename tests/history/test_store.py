import os
import shutil
import subprocess
import sys

import pytest

from runsheets import History, RecordError, Session, Store
from runsheets.record import SessionRecord
from tests.history.support import cli, edit_json, killed_run, make_run, one_block, refused, snapshot
from tests.support import RUNSHEETS, runbook_from

LOUD = one_block("seq 50000")
DIES_AT = """
import os, signal, sys
from runsheets import Store
plan, left = Store().compact() if sys.argv[1] == "compact" else Store().remove(sys.argv[1]), int(sys.argv[2])
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove") and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
plan.apply()
"""


def size(directory):
    return sum(map(len, snapshot(directory).values()))


def test_usage_adds_up(gem):
    answer = cli("store", "--json").json
    assert answer["summary"]["size"] == sum(row["size"] for row in answer["data"]["sessions"]) == size(gem)
    assert {"runbook": "net/archive", "runs": 2, "size": size(gem / "net/archive")} in answer["data"][
        "runbooks"
    ]


@pytest.mark.parametrize("answer", [None, "\n", "no\n", "yep\n"])
@pytest.mark.parametrize("command", ["rm", "sweep", "compact"])
def test_the_default_is_no(root, command, answer):
    run = make_run(root, LOUD)
    before = snapshot(root)
    result = cli(
        "store", command, *{"rm": [run.record.id], "sweep": ["2999-01-01"]}.get(command, []), input=answer
    )
    assert (result.status, snapshot(root)) == (1, before)
    assert str(run.record.dir) in result.out


def test_rm_takes_one_session_and_not_its_neighbours_of_the_same_second(gem):
    before = snapshot(gem)
    result = cli("store", "rm", "20261225T052223", input="y\n")
    after = snapshot(gem)
    assert after == {path: data for path, data in before.items() if "20261225T052223" not in path.parts}
    assert f"({sum(map(len, before.values())) - size(gem):,} bytes)" in result.out


@pytest.mark.parametrize("name", ["", "..", "../endings", "20261225T0522", "/"])
def test_rm_needs_a_whole_id(gem, name):
    refused(cli("store", "rm", name, "--yes"), "no such session")


def test_a_live_session_is_untouched_whatever_its_record_says(root, session, tmp_path):
    session.open(runbook_from(tmp_path, LOUD)).execute("010-only-1").wait()
    for text in ((session.dir / "session.json").read_text().replace("running", "ended"), "{"):
        (session.dir / "session.json").write_text(text)
        before = snapshot(root)
        refused(cli("store", "rm", session.id, "--yes"), "it is live")
        assert "it is live" in cli("store", "sweep", "2999-01-01", "--yes").out
        assert "it is live" in cli("store", "compact", "--yes").out
        assert snapshot(root) == before


def test_sweep_goes_by_the_date_and_keeps_what_can_be_resumed_or_not_be_read(root):
    killed_run(root)
    resumable = killed_run(root)
    (damaged := make_run(root, name="damaged").record.dir).joinpath("run.json").write_text("{")
    make_run(root)
    recent = SessionRecord.find(root, make_run(root).record.session)
    result = cli("store", "sweep", recent.started_at.isoformat(), "--yes")
    assert f"killed/{resumable.name} was interrupted and can be resumed" in result.out
    assert {row["id"] for row in History(root).list().data} == {resumable.name, damaged.name, recent.id}


def test_a_progress_bar_is_drawn_only_on_a_terminal(root):
    first, _ = make_run(root), make_run(root)
    assert cli("store", "rm", first.record.id, "--yes").err == ""
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([*RUNSHEETS, "store", "sweep", "2999-01-01", "--yes"], stderr=terminal, check=True)
        drawn = b""
        while b"2/2" not in drawn:
            drawn += screen.read(1024)
    assert b"1/2" in drawn
    assert sorted(path.name for path in root.rglob("*")) == ["job", "sessions"]


def test_nothing_outside_is_touched(root, tmp_path):
    run = make_run(root, LOUD)
    outside = shutil.copytree(root, tmp_path / "outside")
    lies = [("../outside/job", outside / "job" / run.record.id), ("linked", outside)]
    runs = [{"runbook": slug, "dir": str(path), "status": "completed"} for slug, path in lies]
    session = root / "sessions" / run.record.id
    edit_json(session / "session.json", runs=runs, log=str(next(outside.rglob("session.log"))), id="../..")
    (root / "linked").symlink_to(outside / "job")
    (root / "sessions" / "20200101T000000").symlink_to(outside / "sessions" / run.record.id)
    (run.record.dir / "inner").symlink_to(outside)
    (run.record.dir / "blocks" / "linked.out").symlink_to(next(outside.rglob("*.out")))
    before = snapshot(outside)
    assert cli("store", "compact", "--yes").status == cli("store", "sweep", "2999-01-01", "--yes").status == 0
    assert snapshot(outside) == before
    assert not run.record.dir.exists()
    assert not session.exists()


def test_a_link_that_appears_after_the_preview_stops_it(run, root, tmp_path):
    plan = Store(root).remove(run.record.id)
    (root / "job").symlink_to((root / "job").rename(tmp_path / "moved"))
    with pytest.raises(RecordError, match="symbolic link"):
        plan.apply()
    assert (tmp_path / "moved" / run.record.id / "run.json").exists()


def test_a_run_stored_inside_another_is_not_lost_with_it(root):
    outer, inner = make_run(root), make_run(root)
    inner.record.dir.rename(outer.record.dir / inner.record.id)
    refused(cli("store", "rm", outer.record.id, "--yes"), "is stored inside")


def test_compacted_records_read_and_verify_as_before(root):
    run = make_run(root, LOUD)
    questions = [["output", "--raw"], ["output"], ["log"], ["grep", "49999"], ["verify"], ["export"]]
    answers, before = [cli("history", *each, "latest") for each in questions], size(root)
    result = cli("store", "compact", "--yes")
    assert f"({before - size(root):,} bytes)" in result.out
    assert "gem cannot read" in result.err
    assert {path.name for path in root.rglob("*.gz")} == {"010-only-1.1.out.gz", "session.log.gz"}
    assert {path.stat().st_mode & 0o777 for path in root.rglob("*.gz")} == {0o600}
    assert [cli("history", *each, "latest") for each in questions] == answers
    assert cli("store", "compact").out == "Nothing to compact.\n"
    (packed := next(run.record.dir.rglob("*.gz"))).write_bytes(packed.read_bytes()[:-100])
    refused(cli("history", "output", "latest", "--raw"), "Damaged gzip")


def test_what_would_not_shrink_stays_as_it_is(root):
    run = make_run(root, one_block("head -c 100000 /dev/urandom"))
    Store(root).compact().apply()
    assert sorted(os.listdir(run.record.dir / "blocks")) == ["010-only-1.1.cmd", "010-only-1.1.out"]


def test_a_crashed_session_is_compacted_only_once_it_is_closed(root):
    killed_run(root, code="seq 50000")
    assert Store(root).compact().items == []
    Session.close_interrupted(root)
    assert Store(root).compact().apply() > 0
    assert History(root).verify("latest").state == "intact"


@pytest.mark.parametrize("moment", [1, 2, 3, 4])
def test_a_kill_during_compaction_loses_nothing(root, moment):
    run = make_run(root, LOUD)
    log = History(root).log("latest", page=19)
    assert subprocess.run([sys.executable, "-c", DIES_AT, "compact", str(moment)]).returncode == -9
    for _ in range(2):
        assert History(root).verify("latest", run.digest).state == "intact"
        assert History(root).log("latest", page=19) == log
        Store(root).compact().apply()
    assert list(root.rglob("*.tmp")) == list(root.rglob("*.out")) == []


def test_a_kill_during_removal_leaves_no_half_record_and_can_be_finished(root):
    doomed, kept = make_run(root), make_run(root)
    assert subprocess.run([sys.executable, "-c", DIES_AT, doomed.record.id, "4"]).returncode == -9
    assert [row["id"] for row in History(root).list().data] == [kept.record.id]
    assert "cut short" in cli("store").err
    assert cli("store", "rm", doomed.record.id, "--yes").status == 0
    assert all(kept.record.id in path.parts for path in snapshot(root))
    assert History(root).verify("latest").state == "intact"
