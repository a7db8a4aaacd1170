import hashlib
import json
import os

import pytest

from runsheets import RecordError, RunRecord, limits
from runsheets.record import writer
from runsheets.record.journal import read_journal
from tests.engine.support import block, opened, said
from tests.support import until


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def test_each_line_holds_the_hash_of_the_one_before_and_the_last_seals_the_files(session, tmp_path):
    run = opened(session, tmp_path, "echo hi")
    said(run, 1)
    run.mark_step("010-s1")
    session.end()
    lines = (run.record.dir / "record.jsonl").read_bytes().splitlines()
    opening, execute, _, finished, _, closing = entries = [json.loads(line) for line in lines]
    assert [entry["seq"] for entry in entries] == [1, 2, 3, 4, 5, 6]
    assert [*(entry["prev"] for entry in entries), run.digest] == [None, *map(sha256, lines)]
    assert (opening["format"], opening["engineer"], opening["why"]) == (2, "on-call", "a test")
    assert (run.record.dir / "runbook" / execute["version"] / "job.md").read_text() == (
        tmp_path / "job.md"
    ).read_text()
    assert (finished["size"], finished["sha256"]) == (3, sha256(b"hi\n"))
    assert closing["views"] == {
        name: sha256((run.record.dir / name).read_bytes()) for name in ("run.md", "run.json")
    }


def test_the_views_are_what_a_fresh_rendering_gives(session, tmp_path):
    """They are put together from kept pieces: here out of order, and past the size that is kept in memory."""
    run = opened(session, tmp_path, ("bash background", "echo first; sleep 99"), "seq 20000")
    until(run.execute(block(1)).output)
    for _ in range(70):
        said(run, 2)
    session.end()
    record = RunRecord.replay(run.record.dir, read_journal(run.record.dir))
    assert (record.dir / "run.md").stat().st_size > 4 * limits.MIB
    assert (record.dir / "run.md").read_text() == record.transcript()
    assert (record.dir / "run.json").read_text() == json.dumps(record.to_dict(), indent=2, ensure_ascii=False)


def test_in_a_very_long_run_the_views_catch_up(session, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "LAG_AFTER_EXECUTIONS", 1)
    run = opened(session, tmp_path, ":")
    for _ in range(3):
        said(run, 1)
    assert len(RunRecord.load(run.record.dir).executions) == 3
    until(lambda: (run.record.dir / "run.json").read_text().count('"state": "finished"') == 3)


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "record.jsonl").write_text('{"seq":1,"at":"2030-01-01T00:00:00Z","type":"open","format":3}\n')
    with pytest.raises(RecordError, match="newer runsheets"):
        RunRecord.load(tmp_path)


def oversized(path):
    with open(path, "wb") as file:
        file.truncate(limits.RECORD_FILE + 1)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda path: path.write_text("{"), "not valid JSON"),
        (lambda path: path.write_text("[" * 100_000), "not valid JSON"),
        (lambda path: path.write_text("[]"), "not a JSON object"),
        (lambda path: path.write_text('{"id": 1}'), "not a run record"),
        (lambda path: path.symlink_to("/etc/passwd"), "cannot read"),
        (os.mkfifo, "Not a regular file"),
        (oversized, "64 MiB"),
    ],
)
def test_an_unreadable_record_is_a_clear_error_and_is_left_out_of_lists(root, spoil, why):
    (root / "job" / "1").mkdir(parents=True)
    spoil(root / "job" / "1" / "run.json")
    with pytest.raises(RecordError, match=why):
        RunRecord.load(root / "job" / "1")
    assert RunRecord.list(root, "job") == []


def test_the_views_are_the_same_where_room_cannot_be_allocated_ahead(session, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "posix_fallocate", raising=False)  # As on macOS.
    run = opened(session, tmp_path, "echo hi")
    said(run, 1)
    assert (run.record.dir / "run.md").read_text() == run.record.transcript()
