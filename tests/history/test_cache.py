"""The cache behind `history stats` and `list --failed` never changes an answer."""

import os
import shutil
import subprocess
import sys

import pytest

from runsheets import History, Session
from runsheets.history import cache
from tests.history.support import edit_json, killed_run, make_run, one_block, rewrite_journal, snapshot
from tests.many_runs import fill, five_steps, real_run
from tests.support import GEM, PROJECT, runsheets, until


@pytest.fixture
def folder(home):
    return home / ".cache" / "runsheets"


@pytest.fixture
def runbook(root, tmp_path, monkeypatch):
    """With ten runs, for which the cache is used at once."""
    monkeypatch.setattr(cache, "FEWEST_RUNS", 1)
    monkeypatch.setattr(cache, "SETTLING_NS", 0)
    fill(root, runbook := five_steps(tmp_path), 10)
    return runbook


def answers(root):
    history = History(root)
    lists = history.list(failed=True), history.list(verdict="succeeded"), history.list(verdict="unknown")
    return history.stats(), *([row["run"] for row in each.data] for each in lists)


def uncached(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "FEWEST_RUNS", sys.maxsize)
        return answers(root)


def replayed(root):
    """How many runs the reports have to work out afresh."""
    runs = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "_is_final", lambda run: runs.append(run.name))
        found = answers(root)
    assert found == uncached(root)
    return len(set(runs))


def oldest_pass(root):
    return sorted(root.glob("job/*"))[1]


def test_the_second_report_replays_nothing_and_the_records_are_untouched(root, runbook, folder):
    before = snapshot(root)
    assert replayed(root) == 10
    answers(root)
    assert replayed(root) == 0
    History(root).stats("job")
    assert (replayed(root), snapshot(root)) == (0, before)
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0, 0]


def edit_keeping_size_and_time(run):
    before = (path := run / "run.json").stat()
    with open(path, "r+b") as file:
        file.write(path.read_bytes().replace(b'"exit_status": 0', b'"exit_status": 1'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        edit_keeping_size_and_time,
        shutil.rmtree,
        lambda run: (run / "record.jsonl").unlink(),
        lambda run: (run / "run.json").write_text("{"),
        lambda run: rewrite_journal(run, lambda entries: entries.pop(-2)),
        lambda run: shutil.copytree(run, f"{run}-2"),
        lambda run: shutil.copytree(GEM / "runs", run.parent.parent, dirs_exist_ok=True),
    ],
)
def test_a_change_behind_its_back(root, runbook, change):
    before = answers(root)
    change(oldest_pass(root))
    assert before != answers(root) == uncached(root) == answers(root)


def test_a_resumed_run_depends_on_the_one_before(root, runbook):
    first = real_run(root, runbook, steps=4)
    with Session(engineer="ann", why="again", runs_root=root) as session:
        run = session.resume(runbook)
        run.execute(runbook.steps[4].blocks[0].id).wait()
        run.mark_step(runbook.steps[4].slug)
    before = answers(root)
    assert replayed(root) == 0
    first.dir.rename(aside := root.with_name("aside"))
    assert before != answers(root) == uncached(root)
    aside.rename(first.dir)
    assert answers(root) == before
    edit_keeping_size_and_time(first.dir)
    assert before != answers(root) == uncached(root)


def test_a_run_of_the_gems_depends_on_its_code_files(root, runbook):
    (run := oldest_pass(root)).joinpath("record.jsonl").unlink()
    shutil.rmtree(run / "runbook")
    answers(root)
    assert replayed(root) == 0
    next(run.glob("blocks/*.cmd")).write_text("other code\n")
    assert replayed(root) == 1


def test_steps_follow_an_edit_of_the_runbook(root, runbook):
    answers(root)
    runbook.path.write_text(runbook.path.read_text().replace("## Part 0", "## New\nLook.\n## Part 0"))
    real_run(root, type(runbook).load(runbook.path), steps=0)
    assert answers(root) == uncached(root)
    assert [row["runs"] for row in History(root).stats().data["steps"]][:2] == [0, 10]


def test_open_runs_are_not_kept(root, runbook, session):
    run = session.open(runbook)
    killed_run(root)
    answers(root)
    assert replayed(root) == 2
    edit_json(oldest_pass(root) / "run.json", status="running")
    run.execute(runbook.steps[0].blocks[0].id).wait()
    assert answers(root) == uncached(root)


def test_a_run_that_has_just_changed_is_not_kept(root, runbook, monkeypatch):
    monkeypatch.setattr(cache, "SETTLING_NS", 3600 * 10**9)
    answers(root)
    assert replayed(root) == 10


def give_away(path):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(path, 65534, 65534)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"failed"', b'"succeeded"')),
        lambda path: path.chmod(0o666),
        lambda path: (path.unlink(), os.mkfifo(path)),
        give_away,
    ],
)
def test_a_cache_that_cannot_be_trusted_is_made_again(root, runbook, folder, spoil):
    answers(root)
    for path in list(folder.iterdir()):
        spoil(path)
    assert replayed(root) == 10
    answers(root)
    assert replayed(root) == 0


def test_a_cache_that_cannot_be_written(root, runbook, folder):
    answers(root)
    for path in (paths := list(folder.iterdir())):
        path.unlink()
        path.mkdir()
    assert (answers(root), set(folder.iterdir())) == (uncached(root), set(paths))
    shutil.rmtree(folder)
    folder.touch()
    assert answers(root) == uncached(root)


def test_nothing_is_made_in_the_home_of_another_account(root, runbook, home):
    give_away(home)
    assert (answers(root), list(home.iterdir())) == (uncached(root), [])


def test_a_missing_home_is_not_made(root, runbook, home, monkeypatch):
    monkeypatch.setenv("HOME", str(home / "absent"))
    assert answers(root) == uncached(root)
    assert not (home / "absent").exists()


def test_a_relative_cache_home_is_ignored(root, runbook, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    answers(root)
    assert (bool(snapshot(folder)), (tmp_path / "relative").exists()) == (True, False)


def test_it_holds_no_value_code_or_output(root, runbook, folder):
    make_run(root, one_block('echo "printed for $WHO"; false'), name="other", inputs={"WHO": "planted"})
    answers(root)
    held = b"".join(snapshot(folder).values())
    assert b"010-only" in held
    assert [word for word in (b"planted", b"printed", b"INC-42", b"remark", b"on-call") if word in held] == []


def test_a_few_runs_get_no_cache(root, tmp_path, home):
    make_run(root)
    assert (answers(root)[1] != [], list(home.iterdir())) == (True, [])


def test_a_corrected_rule_corrects_cached_runs(root, tmp_path, folder):
    fill(root, five_steps(tmp_path), cache.FEWEST_RUNS)
    arguments = "history", "list", "--verdict", "unknown", "--runs-dir", root
    until(lambda: "No match" in runsheets(*arguments).stdout and snapshot(folder))
    shutil.copytree(PROJECT / "runsheets", (later := tmp_path / "later") / "runsheets")
    with open(later / "runsheets" / "record" / "verdict.py", "a") as file:
        file.write("verdict_of = lambda tracker, status: Verdict('unknown', [])\n")
    listed = subprocess.check_output(
        [sys.executable, "-m", "runsheets", *arguments, "-n", "1000"], cwd=later, text=True
    )
    assert listed.count(" unknown ") == cache.FEWEST_RUNS
