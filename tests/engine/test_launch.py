"""A launch's fingerprint, and who may answer ahead of time."""

import pytest

from runsheets import ConfirmationRequired, Runbook, RunError, Session
from runsheets.engine.identity import Operator
from tests.engine.support import block, opened
from tests.support import entries, write

INPUTS = "inputs: [{name: N, default: 1}, {name: KEY, secret: true}]"
VISITOR = Operator("second", "page")


def fingerprint(root, directory, code="true", front=INPUTS, **inputs):
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = opened(session, directory, code, front=front, inputs=inputs)
        run.execute(block(1)).wait()
    return next(entry["fingerprint"] for entry in entries(run.record) if entry["type"] == "execute")


def test_the_fingerprint_covers_what_runs_and_no_secret(root, tmp_path):
    usual = fingerprint(root, tmp_path)
    assert fingerprint(root, tmp_path, KEY="hush-hush-1") == usual
    others = [
        fingerprint(root, tmp_path, "true # edited"),
        fingerprint(root, tmp_path, N="2"),
        fingerprint(root, tmp_path / "elsewhere"),
        fingerprint(root, tmp_path, front=INPUTS + "\ninterpreters: {bash: bash -e}"),
    ]
    assert len({usual, *others}) == 5


def test_whoever_has_only_a_link_cannot_answer_ahead_of_time(session, tmp_path):
    run = opened(session, tmp_path, ("bash destructive", "true"))
    with pytest.raises(ConfirmationRequired):
        run.execute(block(1), preconfirmed=run.runbook.find_block(block(1)).digest, by=VISITOR)
    adopted = session.open(Runbook.load(write(tmp_path / "plain.md", "# P\n```sh\ntrue\n```\n"), adopt=True))
    with pytest.raises(RunError, match="review its script first"):
        adopted.execute("010-p-1", review="waived", by=VISITOR)
    assert adopted.execute("010-p-1", review="waived").wait().passed


def test_a_password_is_not_sent_to_a_prompt_that_would_echo_it(session, tmp_path):
    execution = opened(session, tmp_path, ("bash run interactive", "read x; echo $x")).execute(block(1))
    with pytest.raises(RunError, match="no longer asking for a hidden answer"):
        execution.send("hush-hush-1\n", hidden=True)
    execution.send("plain\n")
    assert execution.wait().output().split() == ["plain", "plain"]
