import pytest

from runsheets import Undo
from tests.history.support import cli, killed_run, make_run, refused, rewrite_journal, snapshot
from tests.support import runbook_from, runsheets

EDITS = """
## First
<!-- backup: [app.conf, made.conf, gone.conf, spared.conf] -->
```bash run
echo first >> app.conf; chmod 600 app.conf; echo new > made.conf; rm gone.conf
```
## Second
<!-- backup: [app.conf] -->
```bash run
echo second >> app.conf
```
"""


@pytest.fixture
def app(tmp_path):
    for name in ("app", "gone", "spared"):
        (tmp_path / f"{name}.conf").write_text("original\n")
        (tmp_path / f"{name}.conf").chmod(0o640)
    return tmp_path / "app.conf"


@pytest.fixture
def run(app, root):
    return make_run(root, EDITS)


def test_the_whole_run_is_put_back_on_record_and_the_old_run_is_untouched(run, app, root, tmp_path):
    before = snapshot(run.record.dir)
    result = cli("undo", "latest", "-e", "second", "-w", "INC-43", input="y\n")
    assert result.status == 0
    found = {path.name: (path.read_text(), path.stat().st_mode & 0o777) for path in tmp_path.glob("*.conf")}
    assert found == dict.fromkeys(("app.conf", "gone.conf", "spared.conf"), ("original\n", 0o640))
    for answer in (
        "mode 0600 -> 0640",
        "made.conf: the run had made it",
        "spared.conf: nothing changed, because the run never wrote it",
    ):
        assert answer in result.out
    assert snapshot(run.record.dir) == before
    log = (root / "sessions" / result.out.split()[-1] / "session.log").read_text()
    assert all(text in log for text in ('engineer="second"', "INC-43", f"restored {app}"))
    assert cli("undo", "latest").out.count("already as it was") == 3


def test_the_default_is_no_and_starts_no_session(run, tmp_path):
    before = snapshot(tmp_path)
    result = cli("undo", "latest", "--diff")
    assert (result.status, snapshot(tmp_path)) == (1, before)
    assert "-second" in result.out


def test_one_file(run, app, tmp_path):
    assert cli("undo", "latest", "app.conf", "--yes").status == 0
    assert (app.read_text(), (tmp_path / "made.conf").exists()) == ("original\n", True)
    result = cli("undo", "latest", tmp_path / "job.md", "--yes")
    assert (result.status, "not known to have written it" in result.out) == (1, True)


def test_steps_are_undone_last_first(run, app):
    result = cli("undo", "latest", "--step", "first", "--yes")
    assert (result.status, "changed since, by step 020-second" in result.out) == (1, True)
    assert cli("undo", "latest", "--step", "020-second", "--yes").status == 0
    assert app.read_text() == "original\nfirst\n"
    assert cli("undo", "latest", "--step", "first", "--yes").status == 0
    assert app.read_text() == "original\n"
    refused(cli("undo", "latest", "--step", "third"), "no step is named third")


def test_an_edit_by_hand_needs_force_which_keeps_a_copy(run, app, root, tmp_path):
    app.write_text("by hand\n")
    (tmp_path / "spared.conf").write_text("also by hand\n")
    assert "changed since, by hand" in cli("undo", "latest", "--yes").out
    assert app.read_text() == "by hand\n"
    assert cli("undo", "latest", "--force", "--yes").status == 0
    assert (app.read_text(), (tmp_path / "spared.conf").read_text()) == ("original\n", "also by hand\n")
    assert [path.read_text() for path in root.glob("sessions/*/backups/*")] == ["by hand\n"]


def test_an_edit_by_hand_between_two_steps_is_not_lost(session, app, tmp_path):
    run = session.open(runbook_from(tmp_path, EDITS))
    run.execute("010-first-1").wait()
    app.write_text("by hand\n")
    run.execute("020-second-1").wait()
    refused(cli("undo", "latest", "--yes"), "session is live")
    session.end()
    assert "changed between two executions, by hand" in cli("undo", "latest", "--yes").out
    assert app.read_text() == "by hand\nsecond\n"


def test_an_edit_after_the_preview_is_not_lost(run, app, root):
    undo = Undo(root, "latest", app, force=True)
    app.write_text("just now\n")
    assert [file.action for file in undo.apply(engineer="on-call")] == ["left alone"]
    assert app.read_text() == "just now\n"


def test_a_block_that_never_ended_needs_force(app, root):
    killed_run(root, "<!-- backup: [app.conf] -->", "echo half > app.conf")
    assert "nobody knows what it left" in cli("undo", "latest", "--yes").out
    assert app.read_text() == "half\n"
    assert cli("undo", "latest", "--force", "--yes").status == 0
    assert app.read_text() == "original\n"


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_text("damaged")])
def test_a_bad_copy_is_never_put_back(run, app, root, tmp_path, harm):
    undo = Undo(root, "latest", app)
    for copy in run.record.dir.glob("backups/*"):
        harm(copy)
    assert undo.apply(engineer="on-call")[0].action == "left alone"
    result = cli("undo", "latest", app, "--force", "--yes")
    assert (result.status, "its contents were not kept" in result.out) == (1, True)
    assert (app.read_text(), list(tmp_path.glob(".*"))) == ("original\nfirst\nsecond\n", [])


def test_a_link_in_the_files_place_is_never_written_through(run, app, tmp_path):
    app.symlink_to(app.rename(tmp_path / "target"))
    assert cli("undo", "latest", app, "--yes").status == 1
    assert cli("undo", "latest", app, "--force", "--yes").status == 0
    assert not app.is_symlink()
    assert (tmp_path / "target").read_text() == "original\nfirst\nsecond\n"


@pytest.mark.parametrize(
    "lie", ["{}/link/app.conf", "{}/runs/x", "app.conf", "{}/a/../app.conf", "{}/\0", "{}"]
)
def test_a_path_that_leads_elsewhere_is_left_alone_even_by_force(run, app, tmp_path, monkeypatch, lie):
    def change(entries):
        for entry in entries:
            for key in {"before", "after"} & set(entry):
                entry[key] = [entry[key][0] | {"path": lie.format(tmp_path)}]

    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path)
    rewrite_journal(run.record.dir, change)
    result = cli("undo", "latest", "--force", "--yes")
    assert (result.status, "left alone" in result.out) == (1, True)
    assert app.read_text() == "original\nfirst\nsecond\n"


def test_another_host_and_an_altered_journal_are_refused(run):
    rewrite_journal(run.record.dir, lambda entries: entries[0].update(host="elsewhere"))
    refused(cli("undo", "latest", "--force", "--yes"), "ran on elsewhere")
    journal = run.record.dir / "record.jsonl"
    journal.write_text(journal.read_text().replace("made.conf", "spared.conf"))
    refused(cli("undo", "latest", "--force", "--yes"), "journal was altered")


def test_a_run_of_the_gems_has_nothing_to_undo(gem):
    refused(cli("undo", "latest", "--yes"), "no copy was kept")


def test_a_resumed_run_names_the_run_that_has_the_earlier_copies(app, root, tmp_path):
    walk = ("run", runbook_from(tmp_path, EDITS).path, "--runs-dir", root, "-e", "on-call", "-w", "a test")
    assert runsheets(*walk, "--step", "first").returncode == 0
    earlier = cli("history", "show", "latest", "--json").json["data"]["run"]
    assert runsheets(*walk, "--resume").returncode == 0
    refused(cli("undo", "latest", "--step", "first"), f"it resumed {earlier}")
    assert f"This run resumed {earlier}" in cli("undo", "latest", "--yes").out
    assert (cli("undo", earlier, "--yes").status, app.read_text()) == (0, "original\n")
