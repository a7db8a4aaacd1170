import shlex
import shutil

import pytest

from runsheets import History
from tests.history.support import cli, killed_run, make_run, one_block, refused
from tests.support import GEM, RUNSHEETS, runbook_from


def listed(*arguments):
    return [row["run"] for row in cli("history", "list", "--json", *arguments).json["data"]]


def test_pages_cover_every_run_once_newest_first(gem):
    everything = cli("history", "list", "--json").json["data"]
    assert len(everything) == 10
    assert [row["started_at"] for row in everything] == sorted(
        (r["started_at"] for r in everything), reverse=True
    )
    paged, more = [], []
    while True:
        page = cli("history", "list", "--json", "--limit", 3, *more).json
        paged += page["data"]
        assert page["summary"]["omitted"] == 10 - len(paged)
        if not page["summary"]["cursor"]:
            break
        more = ["--cursor", page["summary"]["cursor"]]
    assert paged == everything
    assert "7 older runs left out" in cli("history", "list", "--limit", 3).err


def test_filters(root):
    bad = f"job/{make_run(root).record.id}"
    good = f"fine/{make_run(root, one_block('true'), name='fine', engineer='Second').record.id}"
    assert listed() == listed("--since", "1h") == listed("--status", "completed") == [good, bad]
    assert listed("--failed") == listed("job") == [bad]
    assert listed("--engineer", "second") == [good]
    assert cli("history", "list", "--since", "2999-01-01").out == "No match among 2 runs.\n"
    assert "020-break-1: exit 127; block 030-check-1" in cli("history", "list").out


def test_a_folder_lists_its_runbooks(gem):
    assert listed("data") == ["data/cold/archive/20261225T052209", "data/reindex/20261225T052209"]


def test_running_crashed_and_unavailable(root, session, tmp_path):
    session.open(runbook_from(tmp_path, one_block("true"), name="live"))
    (make_run(root).record.dir / "run.json").write_text("{")
    killed_run(root)
    rows = cli("history", "list", "--json").json["data"]
    assert {row["runbook"]: row["status"] for row in rows} == {
        "live": "running",
        "killed": "crashed",
        "job": "unavailable",
    }
    assert "1 unavailable" in cli("history", "list", "--failed").err
    refused(cli("history", "show", "job"), "not valid JSON")


def test_the_gems_killed_runs():
    for moment, status in (("before", "crashed"), ("after", "interrupted")):
        assert {row["status"] for row in History(GEM / "killed" / moment).list().data} == {status}


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("20261225T052223", "net/archive/20261225T052223"),
        ("net/archive/20261225T052223", "net/archive/20261225T052223"),
        ("20261225T05221", "endings/20261225T052211"),
        ("rot", "rotate-keys/20261225T052209"),
        ("latest", "input-names/20261225T052224"),
    ],
)
def test_names(gem, name, found):
    assert History(gem).find(name).dir == gem / found


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["show", "20261225T052209"], "could be any of 3 runs: rotate-keys/20261225T052209, data/"),
        (["show", "nothing"], "no match"),
        (["show", ""], "no match"),
        (["show", "../runs/endings/20261225T052211"], "never a path"),
        (["show", "current"], "only inside a block"),
        (["show"], "which run?"),
        (["show", "latest", "more"], "unexpected argument"),
        (["show", "--dir", "/nowhere/at/all"], "no such directory"),
        (["show", "--dir", GEM], "no record"),
        (["list", "nothing"], "no runs of nothing"),
        (["list", "--runs-dir", "/nowhere/at/all"], "no such directory"),
        (["--runs-dir", "/nowhere/at/all", "list"], "no such directory"),
        (["list", "--since", "soon"], "not a date"),
        (["list", "--limit", "1001"], "from 1 to 1,000"),
        (["list", "--status", "good"], "choose from"),
        (["list", "--cursor", "x"], "not a cursor"),
        (["output", "rot", "nothing"], "no such block"),
        (["log", "rot", "--page", "2"], "from 1 to 1"),
    ],
)
def test_finding_nothing_says_which_nothing(gem, arguments, text):
    refused(cli("history", *arguments), text)


def test_a_name_that_no_file_can_have_makes_a_record_unreadable(gem):
    path = next(gem.glob("endings/*/run.json"))
    path.write_text(path.read_text().replace('.1.cmd"', '\\ud800"'))
    refused(cli("history", "export", "endings"), "not a plain file name")


def test_an_empty_directory(root):
    root.mkdir()
    assert cli("history", "list").out == cli("history", "stats").out == f"No runs in {root}\n"
    refused(cli("history", "show", "latest"), "no runs in")


def test_links_are_not_followed(root, tmp_path):
    outside = shutil.copytree(GEM / "runs" / "endings", tmp_path / "outside")
    (root / "real").mkdir(parents=True)
    (root / "linked").symlink_to(outside)
    (root / "real" / "20261225T052211").symlink_to(outside / "20261225T052211")
    assert listed() == []


def test_current_and_previous_inside_a_block(root, monkeypatch):
    monkeypatch.delenv("RUNSHEETS_RUNS_DIR")
    first = make_run(root, one_block("echo the first time"))
    make_run(root, one_block("true"), name="other")
    history = f"{shlex.join(RUNSHEETS)} history"
    second = make_run(root, one_block(f"{history} output previous; {history} show current"))
    output = second.latest("010-only-1").output()
    assert output.startswith("the first time\nVerdict: in progress")
    assert f"Run:      job/{second.record.id}\n" in output
    assert "running" in output
    monkeypatch.setenv("RUNSHEETS_RUN_DIR", str(first.record.dir))
    refused(cli("history", "show", "previous"), "no runs of this runbook before")
