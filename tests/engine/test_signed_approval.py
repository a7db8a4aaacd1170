"""Requests and answers that are signed with real SSH keys, and that travel as text."""

import threading

import pytest

from runsheets import ApprovalRequired, Operator, RunbookError, RunError, RunRecord
from runsheets.engine import Selection, deliver, make_answer, waiting_requests
from runsheets.record import Message, read_message, signatures
from runsheets.record.messages import as_bytes
from tests.engine.test_walk import fence, start
from tests.keys import SIGNED, agent, allow, make_key, make_keys
from tests.support import entries, runbook_from, until

STEP, BLOCK = "010-drop", "010-drop-1"
BODY = f"## Drop\n<!-- approval: true -->\n{fence('true')}"


@pytest.fixture
def keys(tmp_path):
    return make_keys(tmp_path)


@pytest.fixture
def ask(session, tmp_path, keys):
    def ask(name="job"):
        run = session.open(runbook_from(tmp_path, BODY, SIGNED, name))
        return run, read_message(run.request_text(run.request_approval(STEP, key=keys["on-call"])))

    return ask


def signed_by(key, message, **changes):
    """As by someone whose own program makes no checks."""
    body = message.body | changes
    return Message(body, signatures.sign(as_bytes(body), key, "", "")).text


def not_taken(run, text, why):
    with pytest.raises(RunError, match=why):
        run.take_answer(text)
    with pytest.raises(ApprovalRequired, match="waiting"):
        run.execute(BLOCK)


def test_two_people_sign_and_the_record_has_it_all(ask, keys, tmp_path):
    run, asked = ask()
    answer = make_answer(asked, "second", approve=True, key=keys["second"])
    mangled = "> here you go\n" + answer.text.replace("+", "+\r\n ") + "thanks"
    assert run.take_answer(mangled).summary == "approved by second (signed by second@example.org)"
    assert run.execute(BLOCK).wait().success
    request, approval = entries(run.record)[1:3]
    assert (request["signer"], approval["signed"]) == ("on-call@example.org", True)
    assert (run.record.dir / request["approvers"]).read_text() == (tmp_path / "allowed_signers").read_text()


def test_an_answer_that_is_unsigned_altered_or_of_an_unknown_key_is_not_taken(ask, keys):
    run, asked = ask()
    refusal = make_answer(asked, "second", approve=False, note="no", key=keys["second"])
    not_taken(run, Message(refusal.body | {"approved": True}).text, "not signed")
    not_taken(run, Message(refusal.body).text, "not signed")
    not_taken(run, Message(refusal.body | {"approved": True}, refusal.signature).text, "does not hold")
    not_taken(run, signed_by(keys["stranger"], refusal, approved=True), "not among the approvers")
    not_taken(run, signed_by(keys["second"], refusal, approved=True, sha256="0" * 64), "another text")
    assert len(run.waiting[0].rejected) == 5
    for damaged in (refusal.text[:60] + ":end", refusal.text[:40] + "AAAA" + refusal.text[44:]):
        not_taken(run, damaged, "changed or cut short")
    not_taken(run, refusal.text[:-6], "no whole request or answer")
    not_taken(run, asked.text, "that is the request")
    with pytest.raises(RunError, match="not among the approvers"):
        make_answer(asked, "stranger", approve=True, key=keys["stranger"])


def test_an_answer_to_a_request_that_was_changed_on_the_way_is_not_taken(session, tmp_path):
    run = session.open(runbook_from(tmp_path, BODY))
    asked = read_message(run.request_text(run.request_approval(STEP)))
    harmless = Message(asked.body | {"blocks": [asked.body["blocks"][0] | {"code": "uptime\n"}]})
    not_taken(run, make_answer(harmless, "second", approve=True).text, "another text")


def test_one_person_cannot_be_both_under_another_name_or_with_another_key(ask, keys, tmp_path):
    allow(tmp_path, "on-call@example.org", spare := make_key(tmp_path, "spare"))
    allow(tmp_path, "alias@example.org", keys["on-call"])
    run, asked = ask()
    answer = make_answer(asked, "second", approve=True, key=keys["second"])
    for key in (keys["on-call"], spare):
        not_taken(run, signed_by(key, answer), "signed the request too")
        with pytest.raises(RunError, match="signed the request too"):
            make_answer(asked, "second", approve=True, key=key)


def test_an_answer_cannot_be_replayed(ask, keys):
    (run, asked), (other, _) = ask(), ask("other")
    answer = make_answer(asked, "second", approve=True, key=keys["second"]).text
    not_taken(other, answer, "no such request")
    run.take_answer(answer)
    run.execute(BLOCK).wait()
    run.request_approval(STEP, key=keys["on-call"])
    not_taken(run, answer, "no longer waiting")


def test_an_expired_key_and_a_key_that_is_added_meanwhile_do_not_count(ask, keys, tmp_path):
    allow(tmp_path, "former", former := make_key(tmp_path, "former"), 'valid-before="20200101"')
    run, asked = ask()
    answer = make_answer(asked, "second", approve=True, key=keys["second"])
    not_taken(run, signed_by(former, answer), "not among the approvers, or is not valid")
    allow(tmp_path, "stranger", keys["stranger"])
    run.refresh()
    assert "changes who can approve" in run.load_error
    not_taken(run, signed_by(keys["stranger"], answer), "not among the approvers")


def test_an_operator_cannot_answer_with_their_own_key_under_another_name(ask, keys):
    run, asked = ask()
    answer = make_answer(asked, "cto", approve=True, key=keys["second"])
    run.hand_over("second", "yours now")
    not_taken(run, answer.text, "second has operated")


def test_a_walk_that_is_stopped_while_its_request_is_signed_leaves_none_waiting(
    session, tmp_path, keys, monkeypatch
):
    signing, go, sign = threading.Event(), threading.Event(), signatures.sign

    def slowly(data, key, *rest):
        signing.set()
        go.wait()
        return sign(data, keys["on-call"], *rest)

    monkeypatch.setattr(signatures, "sign", slowly)
    walk = start(run := session.open(runbook_from(tmp_path, BODY, SIGNED)), Selection([STEP]))
    until(lambda: walk.advance() and signing.is_set())
    assert walk.abandon().outcome == "stopped"
    go.set()
    until(lambda: run.approval(STEP) and run.approval(STEP).void)
    assert run.commands_refused is None


def test_a_misspelt_key_does_not_leave_approval_unsigned(tmp_path, keys):
    with pytest.raises(RunbookError, match="did you mean 'approvers'"):
        runbook_from(tmp_path, BODY, "approver: allowed_signers")


def test_a_request_needs_a_listed_key_and_a_typed_name_only_refuses(session, tmp_path, keys, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    run = session.open(runbook_from(tmp_path, BODY, SIGNED))
    for key, why in (
        (None, "give --key"),
        (keys["stranger"], "not among"),
        (tmp_path / "none", "cannot sign"),
    ):
        with pytest.raises(RunError, match=why):
            run.request_approval(STEP, key=key)
    assert run.state.approvals == []
    asked = run.request_approval(STEP, key=keys["on-call"])
    with pytest.raises(RunError, match="must be signed"):
        run.answer_approval(asked.id, Operator("second"))
    answered = run.answer_approval(asked.id, Operator("second"), approve=False, note="no")
    assert answered.summary == "refused by second (not signed): no"


def test_the_agent_signs_with_each_person_s_key_through_a_shared_directory(
    session, tmp_path, keys, monkeypatch
):
    with agent(monkeypatch, keys["stranger"], keys["second"], keys["on-call"]):
        run = session.open(runbook_from(tmp_path, BODY, SIGNED))
        assert run.request_approval(STEP).asked["signer"] == "on-call@example.org"
        record = RunRecord.load(run.record.dir)
        (asked,) = waiting_requests(record)
        assert deliver(record, make_answer(asked, "second", approve=True)).signer == "second@example.org"
    assert run.execute(BLOCK).wait().success
    with pytest.raises(RunError, match="waiting for no approval; the last was approved"):
        waiting_requests(RunRecord.load(run.record.dir))
    session.end()
    with pytest.raises(RunError, match="has ended"):
        waiting_requests(RunRecord.load(run.record.dir))
