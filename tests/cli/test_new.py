"""`runsheets --new`."""

import os

import pytest

from runsheets import Runbook
from runsheets.cli.new import TEMPLATES
from tests.cli.terminal import WHO, Terminal
from tests.support import runsheets, write


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize(("shape", "name"), [("1", "job"), ("2", "job.md")])
def test_every_template_passes_the_check_and_runs(tmp_path, root, template, shape, name):
    assert runsheets("--new", tmp_path, input=f"{shape}\n{template}\njob\n").returncode == 0
    checked = runsheets("--check", "--strict", tmp_path / name)
    assert (checked.returncode, checked.stderr) == (0, "")
    runbook = Runbook.load(tmp_path / name)
    every_step = [word for slug in runbook.documents for word in ("--step", slug)]
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = runsheets("run", runbook.path, "--runs-dir", root, *WHO, *every_step, env=env)
    assert (done.returncode, "(completed)" in done.stdout) == (0, True)
    assert [step.timeout for step in runbook.steps][:1] == [10 if template == "timeouts" else 600]


def test_missing_answers_take_the_defaults(tmp_path):
    assert runsheets("--new", cwd=tmp_path).returncode == 0
    runbook = Runbook.load(tmp_path / "my-tasks")
    assert (runbook.title, runbook.single_file, runbook.verify.slug) == ("My tasks", False, "verify")


def test_answers_stay_text(tmp_path):
    texts = ['Fix: "é" #1 [now]', "1.10", "--- *yes*"]
    runsheets("--new", input="\n".join([str(tmp_path / "a b"), "single-file", "3", "x.md", *texts, "y"]))
    runbook = Runbook.load(tmp_path / "a b" / "x.md")
    assert [runbook.title, runbook.when_to_use, runbook.escalation] == texts
    assert runbook.rollback


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ("3\n", '"3" is not one of directory, single-file'),
        ("1\nnope\n", '"nope" is not one of checks'),
        ("1\n1\n../up\n", "cannot be a name"),
        ("1\n1\nsessions\n", "pick another name"),
        ("1\n1\nold\n", "old.md already exists"),
        ("1\n1\nx\n\x1b[A\n", "control character"),
        ("1\n1\nx\n\n\n\nn\n", "Nothing was written"),
    ],
)
def test_a_bad_answer_or_a_no_writes_nothing(tmp_path, answers, said):
    old = write(tmp_path / "old.md", "mine")
    done = runsheets("--new", tmp_path, input=answers)
    assert (done.returncode, said in done.stdout + done.stderr) == (1, True)
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "mine")


def test_at_a_terminal_it_asks_again_and_ctrl_c_writes_nothing(tmp_path):
    with Terminal("--new", tmp_path) as terminal:
        terminal.answer(r"Shape \[directory\]: ", "9")
        terminal.answer(r"Shape \[directory\]: ", "2")
        terminal.expect(r"Template \[tasks\]: ")
        terminal.send("\x03")
        assert (terminal.status(), list(tmp_path.iterdir())) == (130, [])
