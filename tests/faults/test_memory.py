"""Under a cap on memory, each limit is a refusal that names it, and output of any size gets through."""

import subprocess
import sys

import pytest

from tests.faults.support import scaled
from tests.support import runbook_from, write

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (200 * 2**20,) * 2)
from runsheets import *
root, path = sys.argv[1:]
def session():
    return Session(engineer="on-call", why="a test", runs_root=root)
try:
    {}
except Error as error:
    print(error)
"""


def capped(root, path, statement):
    command = [sys.executable, "-c", CAPPED.format(statement), root, path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def sparse(path):
    with open(path, "wb") as file:
        file.truncate(2**32)
    return path


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("---\ntitle: Job\nnotes: " + "x" * 300_000 + "\n---\n", "256 KiB"),
        ("---\ntitle: Job\nnotes: " + "[" * 100_000 + "\n---\n", "50 levels"),
        ("---\ntitle: Job\n---\n" + ">" * 1_000_000, "50 levels"),
        ("---\ntitle: Job\n---\n" + "- " * 1_000_000 + "x", "50 levels"),
    ],
    ids=["front matter", "nested YAML", "nested quotes", "nested lists"],
)
def test_a_runbook_past_a_limit(root, tmp_path, text, limit):
    assert limit in capped(root, write(tmp_path / "job.md", text), "Runbook.load(path)")


def test_a_huge_markdown_file(root, tmp_path):
    assert "8 MiB" in capped(root, sparse(tmp_path / "job.md"), "Runbook.load(path)")


@pytest.mark.parametrize("name", ["run.json", "record.jsonl"])
def test_a_huge_record(root, tmp_path, name):
    assert "64 MiB" in capped(root, sparse(tmp_path / name).parent, "RunRecord.load(path)")


def test_a_huge_session_file_is_passed_over(root):
    (root / "sessions" / "1").mkdir(parents=True)
    sparse(root / "sessions" / "1" / "session.json")
    assert capped(root, "", "with session() as s: print(s.status)") == "running\n"


@pytest.mark.parametrize("action", ["s.note('x' * 2**25)", "s.open(Runbook.load(path), {'A': 'x' * 2**25})"])
def test_a_huge_note_or_input(root, tmp_path, action):
    path = runbook_from(tmp_path, "## One", "inputs: [{name: A}]").path
    assert "64 KiB" in capped(root, path, f"with session() as s: {action}")


@pytest.mark.parametrize("flags", ["", "capture=V", "capture-secret=V"])
def test_output_larger_than_memory_as_one_line(root, tmp_path, flags):
    size = scaled(220, 2000) * 10**6
    body = f"## One\n```bash run {flags}\nhead -c {size} /dev/zero\n```\n```text expect\nx\n```\n"
    path = runbook_from(tmp_path, body, "inputs: [{name: KEY, secret: true, default: swordfish}]").path
    execute = "s.open(Runbook.load(path)).execute('010-one-1').wait()"
    statement = f"with session() as s: e = {execute}; print(e.exit_status, e.output_size, e.details.problem)"
    status, stored, problem = capped(root, path, statement).split(" ", 2)
    assert (status, int(stored)) == ("0", 0 if "secret" in flags else size)
    assert ("64 KiB" in problem) == bool(flags)
    for file in [*root.rglob("*.out"), *root.rglob("*.log")]:
        file.unlink()
