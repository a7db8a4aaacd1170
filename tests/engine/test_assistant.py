"""The engine itself refuses an assistant, whichever front end asks."""

import pytest

from runsheets import ConfirmationRequired, Operator, RunError
from runsheets.engine import IN_ORDER, Answer, Policy, Question, Selection
from runsheets.errors import PersonRequired
from tests.support import entries, runbook_from

ASSISTANT = Operator("on-call", "mcp")

BODY = """
    ## Delete
    ```bash destructive
    true
    ```
    ## By hand
    ```bash terminal
    true
    ```
    ## Approved
    <!-- approval: true -->
    ```bash run
    true
    ```
    ## Branch
    <!-- when: WORD == 'x' -->
    ```bash run
    true
    ```
    ## Ask
    <!-- ask: SURE -->
    ## Prompt
    ```bash run interactive
    read line
    ```
"""
FRONT = (
    "inputs: [{name: WORD, default: a}, {name: SURE}, {name: KEY, secret: true}, {name: GOT, fetch: echo 1}]"
)

REFUSED = {
    "a code": lambda run, by: run.execute("010-delete-1", run.challenge("010-delete-1"), by=by),
    "being told a code": lambda run, by: run.execute("010-delete-1", by=by),
    "a terminal block": lambda run, by: run.acknowledge("020-by-hand-1", by=by),
    "a block that prompts": lambda run, by: run.execute("060-prompt-1", by=by),
    "a mark": lambda run, by: run.mark_step("020-by-hand", by=by),
    "a skip": lambda run, by: run.mark_step("030-approved", "skipped", "why not", by=by),
    "a sign-off": lambda run, by: run.sign_off(run.runbook.landing.slug, "done", None, by=by),
    "an override": lambda run, by: run.override("040-branch", "why not", by=by),
    "an answer": lambda run, by: run.answer("SURE", "yes", by=by),
    "inputs": lambda run, by: run.change_inputs({"WORD": "x"}, by=by),
    "a command": lambda run, by: run.execute_command("true", by=by),
    "a handover": lambda run, by: run.hand_over("dba", "yours", by=by),
    "a request": lambda run, by: run.request_approval("030-approved", by=by),
    "chosen steps": lambda run, by: run.start_walk(run.plan(Selection(["branch"])), Policy(), by=by),
}


@pytest.fixture
def runbook(tmp_path):
    return runbook_from(tmp_path, BODY, FRONT)


@pytest.mark.parametrize("action", REFUSED)
def test_only_a_person_can(session, runbook, action):
    run = session.open(runbook, by=ASSISTANT)
    before = entries(run.record)
    with pytest.raises(PersonRequired) as refused:
        REFUSED[action](run, ASSISTANT)
    assert not isinstance(refused.value, ConfirmationRequired)
    assert entries(run.record) == before


@pytest.mark.parametrize("name", ["SURE", "KEY", "GOT"])
def test_it_gives_only_plain_inputs(session, runbook, name):
    with pytest.raises(PersonRequired, match=f"give {name}"):
        session.open(runbook, {name: "x"}, by=ASSISTANT)
    assert session.runs == []


def test_its_walk_has_its_own_policy_and_takes_no_answer_from_it(session, runbook):
    run = session.open(runbook, by=ASSISTANT)
    policy = Policy(preconfirmed=[f"010-delete-1@{runbook.blocks['010-delete-1'].digest}"])
    walk = run.start_walk(run.plan(IN_ORDER, attended=True), policy, by=ASSISTANT)
    question = next(each for each in iter(walk.advance, None) if isinstance(each, Question))
    with pytest.raises(PersonRequired):
        walk.answer(question.id, Answer("confirm", question.challenge, ASSISTANT))
    assert (question.kind, run.executions) == ("confirm", {})


def test_it_never_approves_and_its_note_makes_its_person_an_operator(session, runbook):
    run, helper = session.open(runbook), Operator("dba", "mcp")
    request = run.request_approval("030-approved")
    with pytest.raises(PersonRequired):
        run.answer_approval(request.id, helper)
    with pytest.raises(RunError, match="can override"):
        run.override_approval("030-approved", "an emergency", by=ASSISTANT)
    run.note("looks fine", by=helper)
    with pytest.raises(RunError, match="dba"):
        run.answer_approval(request.id, Operator("dba"))
    assert request.state == "waiting"


def test_it_runs_nothing_in_a_protected_environment(session, tmp_path):
    runbook = runbook_from(
        tmp_path, "## Go\n```bash run\ntrue\n```\n", "environments: {live: {protected: true}}"
    )
    with pytest.raises(PersonRequired):
        session.open(runbook, environment="live", by=ASSISTANT)
    with pytest.raises(PersonRequired):
        session.open(runbook, environment="live").execute("010-go-1", by=ASSISTANT)
