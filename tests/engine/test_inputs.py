import base64

import pytest

from runsheets import RunError, Session, limits
from tests.engine.support import log_of, opened, said, steps, stored
from tests.support import entries, runbook_from

ECHO = steps(("bash run", 'printf %s "$A"'))
SECRET = "inputs: [{name: A, secret: true}]"


def test_an_input_arrives_as_data(session, tmp_path):
    run = session.open(
        runbook_from(tmp_path, ECHO, "inputs: [{name: A}]"), {"A": '5" disk\0 & $(id)', "B": "x"}
    )
    assert said(run, 1) == '5" disk & $(id)'
    assert list(run.record.inputs) == ["A"]


def test_given_then_given_earlier_then_environment_then_default(session, tmp_path, monkeypatch):
    def value(name, given=None):
        runbook = runbook_from(tmp_path, ECHO, "inputs: [{name: A, default: default}]", name)
        return session.open(runbook, {"A": given}).record.inputs["A"]

    assert value("one") == "default"
    monkeypatch.setenv("A", "environment")
    assert [value("two", ""), value("three", "given"), value("four")] == ["environment", "given", "given"]


def test_a_secret_is_not_passed_to_a_later_run(session, tmp_path):
    session.open(runbook_from(tmp_path, ECHO, SECRET, "one"), {"A": "swordfish"})
    with pytest.raises(RunError, match="blank input"):
        said(session.open(runbook_from(tmp_path, ECHO, SECRET, "two")), 1)


def test_on_a_change_a_blank_secret_stays_and_a_missing_input_falls_back(session, tmp_path):
    front = "inputs: [{name: A, secret: true}, {name: B, default: default}]"
    run = opened(session, tmp_path, 'echo "${#A} $B"', front=front, inputs={"A": "swordfish", "B": "given"})
    run.change_inputs({"A": ""})
    assert said(run, 1) == "9 default\n"
    assert entries(run.record)[0]["inputs"] == {"B": "given"}


@pytest.mark.parametrize(
    ("rule", "value", "why"),
    [
        ("choices: [red, blue]", "green", "A must be one of red, blue"),
        ("pattern: '[0-9]+'", "12\n", r"A must match the pattern \[0-9\]\+"),
        ("prompt: any", "x" * (limits.VALUE + 1), "A is over the limit of 64 KiB"),
    ],
    ids=["choices", "pattern", "size"],
)
def test_a_bad_value_is_refused_with_the_reason(session, tmp_path, rule, value, why):
    runbook = runbook_from(tmp_path, ECHO, f"inputs: [{{name: A, {rule}}}]")
    with pytest.raises(RunError, match=why):
        session.open(runbook, {"A": value})
    assert not (session.root / "job").exists()
    with pytest.raises(RunError, match=why):
        session.open(runbook).change_inputs({"A": value})


def test_a_secret_reaches_no_file(root, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "from-the-environment")
    code = 'set -x; echo "$A" "$B" "$C" "$CLOUD_TOKEN"; echo "user:$A" | base64'
    front = "inputs: [{name: A, secret: true}, {name: B}, {name: C, secret: true, default: from-a-default}]"
    with Session(
        engineer="on-call", why="from-the-environment", runs_root=root, log_level="debug"
    ) as session:
        run = opened(
            session, tmp_path, code, front=front, inputs={"A": "it's a secret", "B": "x it's a secret"}
        )
        assert "[redacted A] x [redacted A] [redacted C] [redacted CLOUD_TOKEN]\n" in said(run, 1)
        run.change_inputs({"A": "another secret"})
        run.mark_step("010-s1", note="it's a secret")
        session.note("it's a secret, and another secret")
    assert "A=[secret]" in log_of(session)
    encoded = base64.b64encode(b"user:it's a secret")[8:20]
    for secret in (b"s a secret", b"another secret", b"from-the-environment", b"from-a-default", encoded):
        assert secret not in stored(root)


def test_a_secret_in_the_reason_is_kept_out_of_the_run_that_it_is_given_to(root, tmp_path):
    with Session(engineer="on-call", why="trying swordfish", runs_root=root) as session:
        run = opened(session, tmp_path, ":", front=SECRET, inputs={"A": "swordfish"})
    assert entries(run.record)[0]["why"] == "trying [redacted A]"


def test_the_log_gives_a_retry_the_inputs_that_it_ran_with(root, tmp_path):
    with Session(engineer="on-call", why="a test", runs_root=root, log_level="debug") as session:
        wait = "until [ -e go ]; do sleep 0.01; done; echo $A; false"
        run = opened(
            session, tmp_path, ("bash run retry=2 delay=0", wait), front="inputs: [{name: A, default: a}]"
        )
        first = run.execute("010-s1-1")
        run.change_inputs({"A": "b"})
        (tmp_path / "go").touch()
        assert first.last_attempt().output() == "a\n"
    assert log_of(session).count("environment A=a ") == 2


def test_a_plain_input_that_looks_secret_is_warned_of(session, tmp_path):
    session.open(runbook_from(tmp_path, ECHO, "inputs: [{name: DB_PASSWORD}]"), {"DB_PASSWORD": "swordfish"})
    assert "WARN  [job] the input DB_PASSWORD looks secret, but is recorded" in log_of(session)
