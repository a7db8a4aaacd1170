import pytest

from runsheets import RunError, limits
from runsheets.record.backups import backup_paths
from tests.support import entries, runbook_from


def backed_up(session, tmp_path, paths, code):
    body = f"## S1\n<!-- backup: {paths} -->\n```bash run\n{code}\n```\n"
    return session.open(runbook_from(tmp_path, body, "inputs: [{name: N, default: app}, {name: BLANK}]"))


def test_files_are_copied_before_and_described_after(session, tmp_path):
    (tmp_path / "app.conf").write_text("old")
    (tmp_path / "app.conf").chmod(0o640)
    run = backed_up(session, tmp_path, '["${N}.conf", made]', "echo new > app.conf; touch made")
    run.execute("010-s1-1").wait()
    _, execute, _, finished = entries(run.record)
    conf, made = execute["before"]
    assert ((run.record.dir / "backups" / conf["sha256"]).read_text(), conf["mode"]) == ("old", 0o640)
    assert (made["exists"], finished["after"][1]["exists"]) == (False, True)
    assert finished["after"][0]["sha256"] not in (None, conf["sha256"])


@pytest.mark.parametrize(
    ("path", "why"),
    [("huge", "256 MiB"), (".", "not a regular file"), ("$BLANK/x", "BLANK has no value")],
)
def test_without_a_copy_the_block_does_not_run(session, tmp_path, path, why):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(limits.BACKUP_FILE + 1)
    run = backed_up(session, tmp_path, f'["{path}"]', "touch ran")
    with pytest.raises(RunError, match=why):
        run.execute("010-s1-1")
    assert (run.record.executions, (tmp_path / "ran").exists()) == ([], False)


def test_a_path_may_use_a_carried_variable_that_is_not_exported(session, tmp_path):
    body = "## S1\n```bash run\nF=app.conf\n```\n## S2\n<!-- backup: $F -->\n```bash run\n:\n```\n"
    run = session.open(runbook_from(tmp_path, body, "carry: true"))
    for block in run.runbook.blocks:
        run.execute(block).wait()
    assert [each["path"] for each in entries(run.record)[-1]["after"]] == [str(tmp_path / "app.conf")]


def test_a_path_that_the_locale_cannot_encode_is_refused(tmp_path):
    with pytest.raises(RunError, match="not a file name on this system"):
        backup_paths(["\ud800"], tmp_path, {}.get)
