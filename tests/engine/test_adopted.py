import pytest

from runsheets import ConfirmationRequired, Runbook, RunError
from runsheets.errors import ReviewRequired, ValuesNeeded
from tests.engine.support import stored
from tests.support import entries, write


def adopted(session, tmp_path, code):
    runbook = Runbook.load(write(tmp_path / "notes.md", f"# Notes\n\n```console\n{code}\n```\n"), adopt=True)
    return session.open(runbook), next(iter(runbook.blocks))


def test_nothing_runs_before_review(session, tmp_path):
    run, block = adopted(session, tmp_path, "$ echo hi\nhi")
    with pytest.raises(ReviewRequired):
        run.execute(block)
    execution = run.execute(block, review="agreed").wait()
    assert (execution.code(), execution.output()) == ("echo hi\n", "hi\n")
    assert entries(run.record)[1]["fence"] == "$ echo hi\nhi\n"
    assert run.record.drift(run.runbook) == []


def test_a_placeholder_never_comes_from_the_environment(session, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_VALUE_PATH", "planted")
    run, block = adopted(session, tmp_path, "$ echo <path>")
    with pytest.raises(ValuesNeeded, match="<path>"):
        run.execute(block, review="agreed")
    with pytest.raises(RunError, match="no placeholder OTHER"):
        run.fill({"OTHER": "x"})
    run.fill({"PATH": "a  $(id) *"})
    assert run.execute(block, review="agreed").wait().output() == "a  $(id) *\n"


def test_a_secret_named_placeholder_is_not_stored(session, tmp_path):
    run, block = adopted(session, tmp_path, "$ echo <admin password>")
    run.fill({"ADMIN_PASSWORD": "swordfish"})
    assert run.execute(block, review="agreed").wait().output() == "[redacted ADMIN_PASSWORD]\n"
    assert b"swordfish" not in stored(session.root)


def test_a_block_for_another_machine_runs_only_by_explicit_choice(session, tmp_path):
    run, block = adopted(session, tmp_path, "admin@db1$ echo hi")
    for review in (None, "agreed", "waived"):
        with pytest.raises(ReviewRequired, match="your own terminal"):
            run.execute(block, review=review)
    assert run.execute(block, review="here").wait().output() == "hi\n"


def test_a_block_that_looks_destructive_asks_for_the_code(session, tmp_path):
    run, block = adopted(session, tmp_path, "$ rm -r no-such-directory")
    with pytest.raises(ConfirmationRequired):
        run.execute(block, review="waived")


def test_a_template_never_runs(session, tmp_path):
    run, block = adopted(session, tmp_path, "$ echo <%= name %>")
    with pytest.raises(RunError, match="not executable"):
        run.execute(block, review="here")


def guessed(session, tmp_path):
    text = "## Go\nSSH to the box:\n```sh\nbasename TARGET_POD\n```\nLocally:\n```\necho new\n```\n"
    return session.open(Runbook.load(write(tmp_path / "notes.md", text), adopt=True))


def test_a_waived_review_goes_by_no_guess(session, tmp_path):
    run = guessed(session, tmp_path)
    assert run.execute("010-go-1", review="waived").wait().output() == "TARGET_POD\n"
    with pytest.raises(ReviewRequired):
        run.execute("010-go-2", review="waived")
    assert run.execute("010-go-2", review="agreed").wait().output() == "new\n"


def test_nor_does_a_walk_with_none(session, tmp_path):
    run = guessed(session, tmp_path)
    assert run.walk(review="waived").exit_status == 0
    assert [each.output() for each in run.executions.values()] == ["TARGET_POD\n"]
    assert [block.kind for block in run.runbook.blocks.values()] == ["terminal", "run"]
