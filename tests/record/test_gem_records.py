import contextlib
import json
import os
import shutil
from datetime import datetime

import pytest

from runsheets import RunRecord, Session
from runsheets.record.files import Modes
from runsheets.record.session import SessionRecord
from runsheets.record.views import Views
from tests.support import GEM

RUNS = sorted(path.parent for path in (GEM / "runs").rglob("run.json"))
SUMMARIES = json.loads((GEM / "summaries.json").read_text())
KILLED = "20261225T052224"


def summaries(root, slug):
    found = [record.summary() for record in RunRecord.list(root, slug)]
    return json.loads(json.dumps(found, default=lambda time: time.isoformat(timespec="milliseconds")))


@pytest.mark.parametrize("slug", SUMMARIES)
def test_summaries_match_in_content_and_order(slug):
    assert json.dumps(summaries(GEM / "runs", slug)) == json.dumps(SUMMARIES[slug])


@pytest.mark.parametrize("original", RUNS, ids=lambda path: str(path.relative_to(GEM / "runs")))
def test_views_are_reproduced_byte_for_byte(original, tmp_path):
    copy = shutil.copytree(original, tmp_path / "run")
    record = RunRecord.load(copy)
    for name in ("run.json", "run.md"):
        (copy / name).unlink()
    with contextlib.closing(Views(record.state, Modes())) as views:
        views.save()
    for name in ("run.json", "run.md"):
        assert (copy / name).read_bytes() == (original / name).read_bytes()
    assert record.transcript().encode() == (original / "run.md").read_bytes()
    assert record.to_dict() == json.loads((original / "run.json").read_bytes())


def test_every_session_finds_its_runs_under_the_present_root():
    sessions = list(SessionRecord.each(GEM / "runs"))
    assert len(sessions) == 7
    assert sorted(run.dir for session in sessions for run in session.all_runs()) == RUNS


def test_a_killed_session_is_closed_as_the_gem_closes_it(root, time_zone):
    time_zone("UTC")
    shutil.copytree(GEM / "killed" / "before", root)
    after = GEM / "killed" / "after"
    ended = datetime.fromisoformat("2026-12-25T05:22:24.262+00:00").timestamp() + 0.0002
    os.utime(root / "sessions" / KILLED / "session.log", (ended, ended))

    assert Session.close_interrupted(root) == [KILLED]

    files = [path.relative_to(root) for path in root.rglob("*") if path.is_file()]
    assert len(files) == 10
    for name in files:
        ours, theirs = (root / name).read_text(), (after / name).read_text()
        if name.name == "run.json":
            ours, theirs = json.loads(ours), json.loads(theirs)
            assert ours.pop("duration") == pytest.approx(theirs.pop("duration"), abs=0.0011)
        assert ours == theirs
    for slug, expected in json.loads((GEM / "killed" / "summaries.json").read_text())["after"].items():
        assert summaries(root, slug) == expected
    assert Session.close_interrupted(root) == []


def test_an_older_record_loads(root):
    run = root / "old" / "20250101T000000-verify"
    run.mkdir(parents=True)
    old = {
        "runbook": "old",
        "id": run.name,
        "kind": "verify",
        "status": "abandoned",
        "started_at": "2025-01-01T00:00:00+01:00",
        "events": [{"type": "stamp", "at": "2025-01-01T00:00:01+01:00"}],
    }
    (run / "run.json").write_text(json.dumps(old))
    (record,) = RunRecord.list(root, "old")
    assert (record.summary()["kind"], record.status, record.session) == ("verify", "abandoned", None)
    assert "- Status: abandoned" in record.transcript()
    assert record.to_dict() == old
