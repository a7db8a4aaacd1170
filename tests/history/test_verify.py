import gzip
import shutil

import pytest

from runsheets import History, RecordError, Session
from runsheets.history import verify_run
from tests.history.support import cli, edit_json, killed_run, make_run, one_block, refused, rewrite_journal
from tests.support import runbook_from

OUT = "blocks/010-greet-1.1.out"


def test_a_sealed_run_is_intact_and_has_the_digest_that_was_printed(run):
    result = cli("history", "verify", "latest", "--digest", run.digest.upper())
    assert (result.status, result.out.split(":")[0]) == (0, "intact")
    assert verify_run(run.record).digest == run.digest


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-2]),
        lambda path: path.write_bytes(path.read_bytes() + b" "),
        lambda path: path.write_bytes(path.read_bytes().swapcase()),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
        lambda path: path.symlink_to(path.rename(path.with_name("moved"))),
    ],
)
def test_harm_to_any_file_is_named(run, tmp_path, harm):
    names = [path.relative_to(run.record.dir) for path in run.record.dir.rglob("*") if path.is_file()]
    assert len(names) == 10
    for number, name in enumerate(names):
        copy = shutil.copytree(run.record.dir, tmp_path / f"copy{number}")
        harm(copy / name)
        result = cli("history", "verify", "--dir", copy)
        assert result.status == 1
        assert result.out.startswith("altered: ")
        assert str(name) in result.out.splitlines()[0]


def test_any_line_changed_removed_or_repeated_is_seen(run):
    path = run.record.dir / "record.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    for index, line in enumerate(lines):
        for replacement in ([], [line, line], [line.replace(b'"at":"2', b'"at":"3')], [b"\n", line]):
            path.write_bytes(b"".join([*lines[:index], *replacement, *lines[index + 1 :]]))
            assert verify_run(run.record.dir).state == "altered", (index, replacement)


@pytest.mark.parametrize("status", ["running", "interrupted"])
def test_a_cut_journal_with_a_view_to_match_is_never_intact_and_fails_its_digest(run, status):
    rewrite_journal(run.record.dir, list.pop)
    edit_json(run.record.dir / "run.json", status=status)
    assert verify_run(run.record.dir).state == "unsealed"
    assert cli("history", "verify", "latest", "--digest", run.digest).status == 1


def test_a_run_dressed_up_as_the_gems_fails_its_digest(run):
    (run.record.dir / "record.jsonl").unlink()
    shutil.rmtree(run.record.dir / "runbook")
    assert verify_run(run.record.dir).state == "unsealed"
    assert verify_run(run.record.dir, run.digest).state == "altered"


def test_only_the_digest_shows_a_full_rewrite(run):
    rewrite_journal(run.record.dir, lambda entries: entries[0].update(engineer="someone else"))
    assert verify_run(run.record.dir).state == "intact"
    assert verify_run(run.record.dir, run.digest).state == "altered"


@pytest.mark.parametrize(
    "change", [{"status": "running"}, {"executions": []}, {"started_at": "1999-01-01T00:00:00Z"}, {"id": 1}]
)
def test_run_json_cannot_stop_the_check_or_send_it_to_another_run(root, change):
    make_run(root, one_block("true"))
    edit_json(make_run(root).record.dir / "run.json", **change)
    assert cli("history", "verify", "latest").out.startswith("altered: run.json has been changed")


def test_a_file_that_poses_as_the_record_is_an_alteration_and_a_blocks_own_is_not(root):
    run = make_run(root, one_block('echo x > "$RUNSHEETS_RUN_DIR/report.txt"'))
    found = verify_run(run.record)
    assert (found.state, "report.txt" in found.message) == ("intact", True)
    for name in ("blocks/010-only-1.2.out", f"runbook/{run.runbook.version}/more.md"):
        (run.record.dir / name).write_text("forged")
        assert verify_run(run.record).message == f"{name} has been added"
        (run.record.dir / name).unlink()


def test_a_journal_cannot_point_outside_the_run(run):
    rewrite_journal(run.record.dir, lambda entries: entries[0].update(files={"../../../../../job.md": "0"}))
    assert "outside the run" in verify_run(run.record.dir).message


def test_a_record_in_a_later_format_is_not_called_altered(run):
    rewrite_journal(run.record.dir, lambda entries: entries[0].update(format=3))
    with pytest.raises(RecordError, match="a newer runsheets"):
        verify_run(run.record.dir)


def test_a_compacted_file_is_checked_by_its_content(run):
    path = run.record.dir / OUT
    packed, data = path.with_suffix(".out.gz"), path.read_bytes()
    path.unlink()
    for content, state in ((data, "intact"), (data * 2, "altered")):
        packed.write_bytes(gzip.compress(content))
        assert verify_run(run.record).state == state
    packed.write_bytes(gzip.compress(data)[:-9])
    assert verify_run(run.record).state == "altered"


def test_a_live_run_is_unsealed(session, tmp_path):
    run = session.open(runbook_from(tmp_path, one_block("while echo more; do sleep 0.01; done")))
    run.execute("010-only-1")
    result = cli("history", "verify", "latest")
    assert (result.status, result.out.split(":")[0]) == (0, "unsealed")


def test_a_killed_run_is_unsealed_and_then_intact_once_we_close_it(root):
    directory = killed_run(root)
    with (directory / "record.jsonl").open("ab") as journal:
        journal.write(b'{"seq":')
    assert "torn" in verify_run(directory).message
    assert "torn" in cli("history", "show", "latest").err
    assert "torn" in cli("history", "record", "latest", "--raw").err
    (directory / "blocks" / "010-hang-1.2.cmd").write_text("killed before it was on record")
    Session.close_interrupted(root)
    assert verify_run(directory).state == "intact"
    (directory / "blocks" / "010-hang-1.1.out").write_text("BEGUN\n")
    assert verify_run(directory).state == "altered"


def test_a_run_of_ours_that_the_gem_closed_is_unsealed(root):
    directory = killed_run(root)
    edit_json(directory / "run.json", status="interrupted")
    assert verify_run(directory).state == "unsealed"


def test_a_kill_between_the_closing_line_and_the_views_is_no_alteration(run):
    view = run.record.dir / "run.json"
    shutil.copy(view, view.with_name(".run.json.tmp"))
    edit_json(view, status="running")
    assert verify_run(run.record.dir).state == "unsealed"


def test_the_gems_runs_are_unsealed(gem):
    history = History(gem)
    assert {history.verify(row["run"]).state for row in history.list().data} == {"unsealed"}


def test_a_blank_digest_is_refused_and_not_skipped(run):
    refused(cli("history", "verify", "latest", "--digest", ""), "64 hex digits")
