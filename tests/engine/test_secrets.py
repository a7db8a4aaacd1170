"""Secrets that nobody declared, and secrets that masking cannot hide."""

import pytest

from runsheets import Runbook
from tests.engine.support import block, log_of, opened, stored
from tests.support import until, write

WEAK = "is very short or a plain word, so masking it in other text can give it away"


@pytest.mark.parametrize(
    ("value", "weak"), [("test", True), ("postgres", True), ("42", True), ("Zq8vK2m", False)]
)
def test_a_common_word_as_a_secret_is_warned_of_once(session, tmp_path, value, weak):
    run = opened(session, tmp_path, ":", front="inputs: [{name: S, secret: true}]", inputs={"S": value})
    assert [run.execute(block(1)).wait().notices for _ in range(2)] == [[f"S {WEAK}"] * weak, []]
    assert (WEAK in log_of(session)) is weak


def test_so_is_a_captured_one(session, tmp_path):
    run = opened(session, tmp_path, ("bash run capture-secret=S", "echo admin"))
    assert run.execute(block(1)).wait().notices == [f"S {WEAK}"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("export GITHUB_TOKEN=<your token here>; v=$GITHUB_TOKEN", "YOUR_TOKEN_HERE"),
        ("API_TOKEN=<value>; v=$API_TOKEN", "VALUE"),
        ("v=<secret key>", "SECRET_KEY"),
        ("v=<password>", "PASSWORD"),
    ],
)
def test_a_secret_placeholder_is_in_no_file(session, root, tmp_path, text, name):
    runbook = Runbook.load(write(tmp_path / "job.md", f"## S1\n```sh\n{text}; echo $v\n```\n"), adopt=True)
    run = session.open(runbook)
    run.fill({name: "Zq8vK2m"})
    assert run.execute(block(1), review="here").wait().output() == f"[redacted {name}]\n"
    session.end()
    assert b"Zq8vK2m" not in stored(root)


@pytest.mark.parametrize(
    ("names", "typed"),
    [("phrase", "Tr0ub\\4dor-bravo"), ("phrase", " Tr0u\\b "), ("first rest", "Tr0ub x-4dor")],
)
def test_what_read_makes_of_a_hidden_answer_is_in_no_file(session, root, tmp_path, names, typed):
    code = f'read -s -p "Phrase: " {names}; echo "$phrase"'
    run = opened(session, tmp_path, ("bash run interactive", code), front="carry: true")
    execution = run.execute(block(1))
    until(lambda: "Phrase" in execution.output())
    execution.send(f"{typed}\n".encode())
    assert execution.wait().success
    assert "Tr0u" not in str(run.variables.describe())
    session.end()
    assert b"Tr0u" not in stored(root)
    assert b"4dor" not in stored(root)
