"""`runsheets --run`."""

import json
import re

import pytest

from runsheets import RunRecord
from tests.cli.terminal import WHO, Terminal, fence
from tests.support import GEM, imported_by, runsheets, write

CLEAN = GEM / "runbooks" / "clean"
DIALOGUES = json.loads((GEM / "step_runner.json").read_text())


def steady(text):
    return re.sub(r"Type \w{4} |in \d+\.\d\ds", "...", text)


def arguments(job, *step):
    return ["--run", *step, job.path, "--runs-dir", job.root, *WHO]


def gem_step(root, name, step, typed):
    path = CLEAN / name if (CLEAN / name).is_dir() else CLEAN / f"{name}.md"
    return runsheets("-q", "--runs-dir", root, *WHO, "--run", *filter(None, [step]), path, input=typed)


@pytest.mark.parametrize(
    "case", [case for case in DIALOGUES if case["step"] != "in-a-comment"], ids=lambda case: case["step"]
)
def test_the_gems_dialogues(root, monkeypatch, case):
    for name in ("QUEUE", "BATCH", "TICKET", "API_KEY", "MODE"):
        monkeypatch.delenv(name, raising=False)
    done = gem_step(root, case["runbook"], case["step"], case["typed"])
    assert steady(done.stdout) == steady(case["printed"])
    if case["error"]:
        message = case["error"].partition(": ")[2].replace("/srv/ops/runbooks/clean", str(CLEAN))
        assert (done.returncode, done.stderr, root.exists()) == (1, f"runsheets: {message}\n", False)
    else:
        (record,) = RunRecord.list(root, case["runbook"])
        assert (done.returncode, record.status) == (case["status"], case["run_status"])
        assert f"Record: {record.dir}" in done.stderr


def test_unlike_the_gem_a_block_in_a_comment_does_not_run(root):
    done = gem_step(root, "syntax/fences", "in-a-comment", "")
    assert (done.returncode, RunRecord.list(root, "fences")[0].executions) == (1, [])
    assert done.stdout.endswith("Text first.\n\nDone? [y/N]: \n080-in-a-comment: not done\n")


def test_the_log_shows_the_output_in_order_with_the_dialogue(job):
    job.write(one="echo $((40 + 2)); exit 7")
    done = runsheets(*arguments(job, "one"))
    assert done.returncode == 1
    order = (
        r"run opened\none \[010-one\]\n.*> 42\n.*\n010-one-1: finished exit 7.*ended \(.*\nRecord: .*\nDigest"
    )
    assert re.search(order, done.stdout, re.S)


def test_needs_an_engineer_and_a_reason_and_refuses_a_library(job):
    job.write(one="true")
    assert "needs an engineer (-e NAME) and a reason" in runsheets("--run", "one", job.path).stderr
    assert "is a library" in runsheets("--run", "one", job.dir, *WHO).stderr
    assert "no step was chosen" in runsheets(*arguments(job)).stderr


@pytest.mark.parametrize(
    ("step", "said"), [("ask", "needs a terminal"), ("use", "block 020-give-1, which gives it")]
)
def test_refuses_a_step_that_cannot_work_alone(job, step, said):
    job.write(
        ask=fence("read x", "bash run interactive"), give=fence("id", "bash run capture=X"), use="echo $X"
    )
    done = runsheets(*arguments(job, step))
    assert (done.returncode, said in done.stderr, job.root.exists()) == (1, True, False)


def test_a_piped_value_that_is_refused_does_not_eat_the_next_answer(job):
    job.write("inputs:\n  - {name: N, pattern: '[0-9]+'}", one="echo $N")
    done = runsheets(*arguments(job, "one"), input="x\n1\n")
    assert (done.returncode, done.stderr) == (1, "runsheets: N must match the pattern [0-9]+\n")


def test_at_a_terminal_the_code_is_shown_before_it_is_confirmed(job):
    job.write(
        "inputs:\n  - {name: KEY, secret: true}", wipe=fence('echo "$KEY"; sleep 99', "bash destructive")
    )
    with Terminal(*arguments(job)) as terminal:
        terminal.answer("Which step.*: ", "wipe")
        terminal.answer(r"\(KEY\): ", "hush-hush-1")
        terminal.send(terminal.expect(r"sleep 99\n(?s:.*)Type (\w{4}) to run it: ")[1] + "\r")
        terminal.expect(r"> \[redacted KEY\]")
        terminal.send("\x03")
        assert terminal.status() == 130
    assert (job.endings, job.record.steps) == ([("010-wipe-1", "stopped")], {})
    assert "ended (runsheets stopped)" in terminal.text
    assert "hush-hush-1" not in terminal.text


def test_an_adopted_step_is_reviewed_at_a_terminal_and_nowhere_else(job):
    write(job.path, "# Job\n" + fence("touch made", "sh"))
    assert "needs review" in runsheets(*arguments(job, "job"), "--adopt", input="y\n").stderr
    with Terminal(*arguments(job, "job"), "--adopt") as terminal:
        terminal.answer(r"Run it on this machine\?.*: ", "y")
        assert (terminal.status(), job.made("made")) == (0, True)


def test_imports_only_what_a_step_needs(job):
    job.write(one="true")
    code = f"""import sys; from runsheets.cli.main import main
sys.argv[1:] = {list(map(str, arguments(job, "one")))}
try: main()
except SystemExit as end: assert end.code == 0"""
    web = ["runsheets.web", "starlette", "uvicorn", "jinja2", "pygments", "nh3", "asyncio"]
    slow = ["markdown_it", "xml", "msgspec", "runsheets.runbook.adopt", "runsheets.history"]
    assert imported_by(code, [*web, *slow, "runsheets.engine.walk"]) == {"runsheets.engine.walk"}
