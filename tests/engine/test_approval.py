"""A step that needs a second person."""

import threading

import pytest

from runsheets import ApprovalRequired, ConfirmationRequired, History, Operator, RunError, RunRecord
from runsheets.engine import Answer, Selection, make_answer
from runsheets.record import read_message
from tests.engine.support import log_of, stored, verdict_of
from tests.engine.test_walk import fence, start, until_needed
from tests.fleet import LOG, fleet, ran
from tests.support import entries, runbook_from, until

SECOND = Operator("second")
STEP, BLOCK = "010-drop", "010-drop-1"
INPUTS = "inputs: [{name: DB, default: shop}, {name: PASS, secret: true, default: hunter2-hunter2}]"


@pytest.fixture
def book(tmp_path):
    def write(*blocks, attributes="", front=INPUTS, after=""):
        body = "".join(each if each.endswith("\n") else fence(each) for each in blocks or ['touch "$DB"'])
        return runbook_from(tmp_path, f"## Drop\n<!-- approval: true{attributes} -->\n{body}{after}", front)

    return write


def approved(run):
    return run.answer_approval(run.request_approval(STEP).id, SECOND)


def refused(run, why, block=BLOCK, **options):
    before = len(run.executions)
    with pytest.raises(ApprovalRequired, match=why):
        run.execute(block, **options)
    assert len(run.executions) == before


def test_nothing_runs_until_a_second_person_has_approved(session, book, tmp_path):
    run = session.open(book())
    refused(run, "has not been asked for")
    asked = run.request_approval(STEP, "the disk is full")
    assert run.request_approval(STEP) is asked
    refused(run, "waiting")
    request = asked.request
    assert (request["why"], request["note"], request["values"]) == (
        "a test",
        "the disk is full",
        {"DB": "shop", "PASS": "[secret]"},
    )
    assert [each["code"] for each in request["blocks"]] == ['touch "$DB"\n']
    run.answer_approval(asked.id, SECOND, note="go")
    assert run.execute(BLOCK).wait().success
    assert (tmp_path / "shop").exists()
    run.mark_step(STEP)
    assert verdict_of(run) == ("succeeded", [])
    session.end()
    (answer,) = (each for each in entries(run.record) if each["type"] == "approval")
    assert (answer["by"]["name"], answer["signed"]) == ("second", False)
    assert "approved by second (not signed): go" in (run.record.dir / "run.md").read_text()
    assert History(session.root).verify("latest").message.endswith("files agree; 1 approval was not signed")
    assert b"hunter2" not in stored(session.root)


def test_no_other_way_starts_or_finishes_the_step(session, book):
    run = session.open(book(fence("true", "bash destructive"), fence("top", "bash terminal")))
    refused(run, "approval")  # And no code is given out first.
    with pytest.raises(ApprovalRequired):
        run.acknowledge("010-drop-2")
    with pytest.raises(ApprovalRequired, match="skip it"):
        run.mark_step(STEP)
    with pytest.raises(RunError, match=r"nothing was run: .*needs a second person's approval"):
        run.walk()
    approved(run)
    with pytest.raises(ConfirmationRequired):
        run.execute(BLOCK)


@pytest.mark.parametrize("name", ["on-call", "On-Call ", "on-\u200bcall", "helper", "next"])
def test_nobody_who_has_operated_can_approve(session, book, name):
    run = session.open(book())
    asked = run.request_approval(STEP)
    run.note("I am only reading", by=SECOND)
    run.reset_carried(by=Operator("helper"))
    run.hand_over("next", "waiting for approval")
    with pytest.raises(RunError, match=r"has operated this run|needs the approver's name"):
        run.answer_approval(asked.id, Operator(name))
    assert run.answer_approval(asked.id, SECOND).state == "approved"


def test_an_operator_of_the_resumed_run_cannot_approve_and_its_approval_is_gone(session, book):
    run = session.open(runbook := book("false"))
    asked = run.request_approval(STEP)
    answer = make_answer(read_message(run.request_text(asked)), "second", approve=True).text
    run.take_answer(answer)
    run.execute(BLOCK, by=Operator("helper")).wait()
    session.finish(run)
    run = session.resume(runbook)
    refused(run, "has not been asked for")
    asked = run.request_approval(STEP)
    with pytest.raises(RunError, match="no such request"):
        run.take_answer(answer)
    with pytest.raises(RunError, match="helper has operated"):
        run.answer_approval(asked.id, Operator("helper"))


def test_a_refusal_carries_a_note_and_is_in_the_verdict(session, book):
    run = session.open(book())
    asked = run.request_approval(STEP)
    with pytest.raises(RunError, match="say why it is refused"):
        run.answer_approval(asked.id, SECOND, approve=False)
    run.answer_approval(asked.id, SECOND, approve=False, note="wrong database")
    refused(run, "refused by second .*wrong database")
    with pytest.raises(RunError, match="no longer waiting"):
        run.answer_approval(asked.id, Operator("third"))
    assert (
        "the approval of step 010-drop was refused by second (not signed): wrong database"
        in verdict_of(run).reasons
    )
    approved(run)
    assert run.execute(BLOCK).wait().success


@pytest.mark.parametrize("answered", [False, True])
@pytest.mark.parametrize(
    ("change", "why"),
    [
        (
            lambda run, book: (run.change_inputs({"DB": "x"}), run.change_inputs({"DB": "shop"})),
            "DB has changed",
        ),
        (lambda run, book: run.change_inputs({"PASS": "another-secret"}), "PASS has changed"),
        (lambda run, book: (book("touch other", after=CAPTURE), run.refresh()), "has been edited"),
        (lambda run, book: (book(attributes=", cwd: /", after=CAPTURE), run.refresh()), "has been edited"),
        (lambda run, book: run.execute("020-look-1").wait(), "HOST has changed"),
        (lambda run, book: run.withdraw_approval(STEP), "withdrawn"),
        (lambda run, book: run.mark_step(STEP, "skipped"), "marked skipped"),
    ],
)
def test_any_change_voids_it(session, book, change, why, answered):
    run = session.open(book(after=CAPTURE))
    asked = approved(run) if answered else run.request_approval(STEP)
    change(run, book)
    refused(run, f"void, as .*{why}")
    with pytest.raises(RunError, match="no longer waiting"):
        run.answer_approval(asked.id, SECOND)
    assert why in RunRecord.load(run.record.dir).state.approvals[0].void
    assert run.commands_refused is None


CAPTURE = f"## Look\n{fence('echo db1', 'bash run capture=HOST')}"


def test_an_edit_elsewhere_keeps_it(session, book):
    run = session.open(book())
    approved(run)
    book(after=CAPTURE)
    run.refresh()
    assert run.execute(BLOCK).wait().success


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"## Drop\n{fence('touch other')}", "took that off"),
        (f"## Renamed\n{fence('touch other')}", "removed or rewrote it"),
        (f"## Drop\n{fence('true')}## Other\n<!-- approval: true -->\n{fence(':')}", "took that off"),
    ],
)
def test_editing_approval_out_frees_no_open_run_and_shows_after_a_resume(
    session, book, tmp_path, body, reason
):
    run = session.open(book(after=CAPTURE))
    run.execute("020-look-1").wait()
    edited = runbook_from(tmp_path, body, INPUTS)
    run.refresh()
    assert "takes approval off 'Drop'" in run.load_error
    refused(run, "has not been asked for")
    session.finish(run)
    resumed = session.resume(edited)
    assert f"step {STEP} needed approval, and an edit {reason}" in verdict_of(resumed).reasons


def test_a_step_that_was_refused_after_it_began_cannot_be_marked_done(session, book):
    run = session.open(book("true $DB", "true $DB again"))
    approved(run)
    run.execute(BLOCK).wait()
    run.change_inputs({"DB": "production"})
    run.answer_approval(run.request_approval(STEP).id, SECOND, approve=False, note="no")
    with pytest.raises(ApprovalRequired, match="refused by second"):
        run.mark_step(STEP)


def test_no_retry_starts_under_an_approval_that_is_void(session, book, tmp_path):
    run = session.open(book(fence("until [ -e go ]; do sleep 0.01; done; false", "bash run retry=3 delay=0")))
    approved(run)
    first = run.execute(BLOCK)
    run.withdraw_approval(STEP)
    (tmp_path / "go").touch()
    until(lambda: not first.active)
    assert (len(run.executions), first.notices) == (
        1,
        ["not tried again: its approval is void, as it was withdrawn"],
    )


def test_the_record_says_who_passed_an_answer_on(session, book):
    run = session.open(book())
    answer = make_answer(read_message(run.request_text(run.request_approval(STEP))), "cto", approve=True)
    with pytest.raises(RunError, match="holds more than"):
        run.take_answer(answer._replace(body=answer.body | {"more": "hunter2-hunter2"}).text)
    taken = run.take_answer(answer.text, by=Operator("helper"))
    assert taken.summary == "approved by cto (not signed, passed on by helper)"


@pytest.mark.parametrize("expires", [float("inf"), float("nan"), -1])
def test_a_request_with_an_impossible_time_is_not_read(session, book, expires):
    run = session.open(book())
    asked = read_message(run.request_text(run.request_approval(STEP)))
    with pytest.raises(RunError, match="has been changed"):
        read_message(asked._replace(body=asked.body | {"expires": expires}).text)


def test_whoever_stops_a_walk_has_operated(session, book):
    run = session.open(runbook := book(attributes="", after="## Ask\nDo it by hand."))
    walk = start(run, Selection([runbook.steps[1].slug]))
    until_needed(walk)
    walk.stop(by=SECOND)
    walk.run_to_end()
    with pytest.raises(RunError, match="second has operated"):
        approved(run)


def test_nothing_beside_a_rolling_step_leaves_it_half_done(session, book, tmp_path):
    code, front = f"{LOG}; until [ -e ../../go ]; do sleep 0.01; done", fleet(tmp_path, "web[1-3]")
    run = session.open(book(code, attributes=", on: web", front=front, after=CAPTURE))
    approved(run)
    walk = start(run, Selection([STEP]))
    (thread := threading.Thread(target=until_needed, args=[walk])).start()
    until(lambda: ran(tmp_path))
    with pytest.raises(RunError, match="is under way"):
        run.request_approval(STEP)
    run.execute("020-look-1").wait()
    (tmp_path / "go").touch()
    thread.join()
    walk.abandon()
    run.limit_to(["web[1-2]"])
    assert (run.approval(STEP).void, ran(tmp_path)) == (None, ["web1", "web2", "web3"])


def test_it_is_used_once_but_covers_its_own_captures_and_a_retry(session, book, tmp_path):
    run = session.open(book(fence("echo 7", "bash run capture=N"), "test -e go$N"))
    approved(run)
    run.execute(BLOCK).wait()
    assert run.execute("010-drop-2").wait().failure
    (tmp_path / "go7").touch()
    assert run.execute("010-drop-2").wait().success
    refused(run, "has been used")
    refused(run, "has been used", "010-drop-2")


def test_it_expires_unless_the_step_has_started(session, book):
    run = session.open(book("true", "false", "true", front="approval_expires: 1s"))
    approved(run)
    until(lambda: run.unapproved(run.runbook.blocks[BLOCK]))
    refused(run, "expired")
    approved(run)
    run.execute(BLOCK).wait()
    run.execute("010-drop-2").wait()
    until(lambda: run.unapproved(run.runbook.blocks["010-drop-2"]))
    assert run.execute("010-drop-3").wait().success
    assert [each.void for each in run.state.approvals] == ["it had expired", None]


def test_a_request_needs_every_value(session, book):
    run = session.open(book('echo "$HOST $NAME"', front="inputs: [{name: NAME}]", after=CAPTURE))
    with pytest.raises(RunError, match="blank input"):
        run.request_approval(STEP)
    run.change_inputs({"NAME": "x"})
    with pytest.raises(RunError, match="HOST has no value yet"):
        run.request_approval(STEP)
    with pytest.raises(RunError, match="needs no approval"):
        run.request_approval("020-look")
    run.execute("020-look-1").wait()
    assert run.request_approval(STEP).request["values"] == {"NAME": "x", "HOST": "db1"}


def test_no_unplanned_command_runs_anywhere_in_the_session_while_it_waits(session, book):
    run, blank = session.open(book()), session.open_blank()
    asked = run.request_approval(STEP)
    for each in (run, blank):
        with pytest.raises(RunError, match="waiting for approval"):
            each.execute_command("true")
    run.answer_approval(asked.id, SECOND)
    assert blank.execute_command("true").wait().success


def test_a_skip_is_only_a_skip(session, book):
    run = session.open(book())
    walk = start(run)
    question = until_needed(walk)
    assert question.kind == "approval"
    walk.answer(question.id, Answer("skip", "not tonight"))
    assert until_needed(walk).steps[0].outcome == "skipped"
    assert [each.state for each in run.state.approvals] == ["not answered"]
    assert "approved" not in (run.record.dir / "run.md").read_text() + log_of(session)


def test_an_override_is_for_the_owner_and_shows_in_the_verdict(session, book):
    run = session.open(book())
    with pytest.raises(RunError, match="only on-call"):
        run.override_approval(STEP, "hurry", by=Operator("helper", "page"))
    with pytest.raises(RunError, match="say why"):
        run.override_approval(STEP, " ")
    assert run.walk(override_approval="the site is down").ok
    assert verdict_of(run) == (
        "succeeded",
        ["the approval of step 010-drop was overridden by on-call: the site is down"],
    )


def answer_when_asked(run, **answer):
    def work():
        run.answer_approval(until(lambda: run.waiting)[0].id, SECOND, **answer)

    (thread := threading.Thread(target=work)).start()
    return thread


def test_an_unattended_walk_waits_and_a_refusal_or_silence_fails_it(session, book):
    run = session.open(book())
    assert "nobody approved it within" in run.walk(wait_for_approval=0.05).detail
    assert not run.waiting
    thread = answer_when_asked(run, approve=False, note="no")
    assert "refused by second" in run.walk(wait_for_approval=60).detail
    thread.join()
    thread, events = answer_when_asked(run), []
    assert run.walk(wait_for_approval=60, on_event=events.append).ok
    thread.join()
    assert [each["event"] for each in events[1:4]] == ["approval_wanted", "approval_settled", "block_started"]


def test_a_walk_takes_an_approval_that_was_given_before_it(session, book):
    run = session.open(book())
    approved(run)
    assert run.walk().ok


def test_stopping_a_walk_withdraws_its_request(session, book):
    run = session.open(book())
    until_needed(walk := start(run))
    walk.stop(by=Operator("helper"))
    assert until_needed(walk).outcome == "stopped"
    assert (entries(run.record)[-1]["by"]["name"], run.waiting) == ("helper", [])


def test_a_rolling_step_is_approved_once_and_rolls_on_past_the_hour(session, book, tmp_path):
    front = f"{fleet(tmp_path, 'web[1-3]')}\napproval_expires: 1s"
    run = session.open(
        book(f"{LOG}; until [ -e ../../go ]; do sleep 0.01; done", attributes=", on: web", front=front)
    )
    run.limit_to(["web[1-2]"])
    walk = start(run, Selection([STEP]))
    assert until_needed(walk).kind == "approval"
    (asked,) = run.waiting
    assert asked.request["targets"]["web"]["names"] == ["web1", "web2"]
    run.answer_approval(asked.id, SECOND)
    (thread := threading.Thread(target=walk.run_to_end)).start()
    until(lambda: ran(tmp_path) and asked.expires_at < asked.expires_at.now().astimezone())
    (tmp_path / "go").touch()
    thread.join()
    assert (walk.result.ok, ran(tmp_path)) == (True, ["web1", "web2"])
    run.limit_to(["all"])
    refused(run, "its targets have changed", target="web3")


def test_a_rollback_that_needs_approval_is_refused_before_an_unattended_run(session, tmp_path):
    body = f"## Go\n{fence('true')}## Rollback\n<!-- approval: true -->\n{fence('true')}"
    with pytest.raises(RunError, match="step rollback needs a second person"):
        session.open(runbook_from(tmp_path, body)).walk(rollback_on_failure=True)
