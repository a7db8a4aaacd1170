"""The rules of walking, in process."""

import pytest

from runsheets import History, RunError, Session
from runsheets.engine import (
    Answer,
    Policy,
    Question,
    Running,
    Selection,
    WalkResult,
    confirmation_of,
    preflight,
)
from runsheets.engine.identity import Operator
from runsheets.engine.missing import MissingValues
from tests.engine.support import block, opened, steps
from tests.support import alive, entries, runbook_from, until, write

PAGE = Policy(attended=True, follow_edits=True)
GATE = "touch began; until [ -e go ]; do sleep 0.01; done"


def fence(code, info="bash run"):
    return f"```{info}\n{code}\n```\n"


def start(run, selection=None, policy=PAGE):
    return run.start_walk(run.plan(selection or Selection(rest=True), attended=policy.attended), policy)


def until_needed(walk):
    """Advance to the next question, or to the result."""
    while not isinstance(update := walk.advance(), Question | WalkResult):
        if isinstance(update, Running):
            walk.wait(update.timeout)
    return update


def until_running(walk, directory):
    while not isinstance(update := walk.advance(), Running):
        pass
    until((directory / "began").exists)
    return update.execution


def reply(walk, kind, choice, text=""):
    question = until_needed(walk)
    assert question.kind == kind
    walk.answer(question.id, Answer(choice, question.challenge if text == "CODE" else text))


def ran(run):
    return [(each.block_id, each.result) for each in run.executions.values()]


def outcomes(result):
    return [step.outcome for step in result.steps]


ONE = "## One\n"
UNDO = "## Rollback\n" + fence("true")
FLAKY = fence("test -e tried || { touch tried; exit 3; }")

# A body; the questions, each with its answer; the outcome; the steps' outcomes; the results of what ran.
DIALOGUES = {
    "nothing to ask": (fence("true") * 2, [], "finished", ["done"], ["ok", "ok"]),
    "manual": ("Look.\n", [("sign_off", "yes")], "finished", ["done"], []),
    "manual, skipped": ("Look.\n", [("sign_off", "skip", "no need")], "finished", ["skipped"], []),
    "manual, quit": ("Look.\n", [("sign_off", "quit")], "stopped", ["not run"], []),
    "a block that cannot run": (
        fence("true") + fence("x", "sql run"),
        [("sign_off", "yes")],
        "finished",
        ["done"],
        ["ok"],
    ),
    "by hand": (fence("top", "bash terminal"), [("by_hand", "yes")], "finished", ["done"], []),
    "not by hand": (
        fence("top", "bash terminal"),
        [("by_hand", "no"), ("failure", "quit")],
        "failed",
        ["failed"],
        [],
    ),
    "destructive": (
        fence("true", "bash destructive"),
        [("confirm", "confirm", "CODE")],
        "finished",
        ["done"],
        ["ok"],
    ),
    "a wrong code": (
        fence("true", "bash destructive"),
        [("confirm", "confirm", "nope"), ("confirm", "confirm"), ("failure", "quit")],
        "failed",
        ["failed"],
        [],
    ),
    "interactive": (
        fence("true", "bash run interactive"),
        [("interactive", "start")],
        "finished",
        ["done"],
        ["ok"],
    ),
    "retry": (fence("true") + FLAKY, [("failure", "retry")], "finished", ["done"], ["ok", "failed", "ok"]),
    "skip a failure": (
        FLAKY + fence("true"),
        [("failure", "skip", "known")],
        "finished",
        ["skipped"],
        ["failed"],
    ),
    "roll back": (
        FLAKY + UNDO,
        [("failure", "rollback"), ("start", "start")],
        "failed",
        ["failed", "done"],
        ["failed", "ok"],
    ),
    "think better of it": (
        FLAKY + UNDO,
        [("failure", "rollback"), ("start", "quit")],
        "failed",
        ["failed", "not run"],
        ["failed"],
    ),
}


@pytest.mark.parametrize(
    ("body", "dialogue", "outcome", "step_outcomes", "results"), DIALOGUES.values(), ids=DIALOGUES
)
def test_dialogues(session, tmp_path, body, dialogue, outcome, step_outcomes, results):
    run = session.open(runbook_from(tmp_path, ONE + body))
    walk = start(run)
    for exchange in dialogue:
        reply(walk, *exchange)
    result = until_needed(walk)
    assert (result.outcome, outcomes(result)) == (outcome, step_outcomes)
    assert [each for _, each in ran(run)] == results
    assert run.record.steps == ({"010-one": step_outcomes[0]} if outcome == "finished" else {})


def test_preflight_names_the_questions_that_the_walk_then_asks(session, tmp_path):
    blocks = [("bash terminal", "top"), ("bash destructive interactive", 'test "$N" = 1'), ("text", "Look.")]
    run = session.open(runbook_from(tmp_path, steps(*blocks), "inputs: [{name: N}]"))
    plan = run.plan(Selection())
    predicted = [each.kind for each in preflight(plan, MissingValues(plan, run.values, run.variables), PAGE)]
    walk, asked = start(run), []
    while isinstance(question := until_needed(walk), Question):
        asked.append(question.kind)
        run.change_inputs({"N": "1"}) if question.kind == "values" else None
        walk.answer(question.id, Answer(question.choices[0], question.challenge))
    assert asked == predicted == ["by_hand", "values", "interactive", "confirm", "sign_off"]
    assert question.ok


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Answer("retry"), "is one of yes, no, skip"),
        (Answer("skip", " "), "say why"),
        (Answer("yes", "x" * 70_000), "64 KiB"),
    ],
)
def test_a_bad_answer_leaves_the_question_open(session, tmp_path, answer, said):
    walk = start(opened(session, tmp_path, ("text", "Look.")))
    question = until_needed(walk)
    with pytest.raises(RunError, match=said):
        walk.answer(question.id, answer)
    assert until_needed(walk) is question


def test_an_answer_is_good_for_its_own_question_once(session, tmp_path):
    run = opened(session, tmp_path, ("text", "Look."), ("text", "And here."))
    first = until_needed(walk := start(run))
    walk.answer(first.id, Answer("yes"))
    until_needed(walk)
    with pytest.raises(RunError, match="no longer being asked"):
        walk.answer(first.id, Answer("yes"))
    assert run.record.steps == {"010-s1": "done"}


def test_a_run_has_one_walk_at_a_time(session, tmp_path):
    walk = start(run := opened(session, tmp_path, ("text", "Look.")))
    with pytest.raises(RunError, match="being run already"):
        start(run)
    walk.abandon()
    assert until_needed(start(run)).kind == "sign_off"


@pytest.mark.parametrize("second", ["\n## Two\n" + fence("true"), fence("true")], ids=["step", "block"])
def test_pause_lets_the_block_end_and_starts_no_other(session, tmp_path, second):
    run = session.open(runbook_from(tmp_path, ONE + fence(GATE) + second))
    until_running(walk := start(run), tmp_path)
    walk.pause()
    (tmp_path / "go").touch()
    assert (until_needed(walk).kind, ran(run)) == ("paused", [("010-one-1", "ok")])
    reply(walk, "paused", "continue")
    assert (until_needed(walk).ok, len(ran(run)), run.closing_status) == (True, 2, "completed")


@pytest.mark.parametrize("how", ["walk", "block", "session"])
def test_a_stop_ends_the_block_and_the_walk(session, tmp_path, how):
    run = opened(session, tmp_path, GATE, "true")
    execution = until_running(walk := start(run), tmp_path)
    {"walk": walk.stop, "block": execution.stop, "session": session.end}[how]()
    result = until_needed(walk)
    assert (result.outcome, outcomes(result)) == ("stopped", ["stopped", "not run"])
    assert (ran(run), run.record.steps, alive(execution.pid)) == ([(block(1), "stopped")], {}, False)


def test_a_stop_between_attempts_makes_no_more(session, tmp_path):
    run = opened(session, tmp_path, ("bash run retry=5 delay=600", "touch began; false"))
    until_running(walk := start(run), tmp_path).wait()
    result = walk.abandon()
    assert (result.outcome, outcomes(result), ran(run)) == ("stopped", ["failed"], [(block(1), "failed")])


@pytest.mark.parametrize(
    "edit", [steps(("bash run", GATE), ("bash run", "touch unseen")), None], ids=["code", "broken"]
)
def test_an_edit_stops_the_walk_before_anything_else_runs(session, tmp_path, edit):
    run = opened(session, tmp_path, GATE, "true")
    until_running(walk := start(run), tmp_path)
    runbook_from(tmp_path, edit) if edit else write(run.runbook.path, "---\ntitle: [\n---\n")
    (tmp_path / "go").touch()
    assert (until_needed(walk).detail, ran(run)) == ("the runbook was edited", [(block(1), "ok")])


def test_a_code_is_void_once_a_value_has_changed(session, tmp_path):
    run = opened(session, tmp_path, ("bash destructive", "echo $N"), front="inputs: [{name: N, default: 1}]")
    question = until_needed(walk := start(run))
    run.change_inputs({"N": "2"})
    walk.answer(question.id, Answer("confirm", question.challenge))
    assert (until_needed(walk).reason, ran(run)) == ("Something has changed.", [])


def test_a_confirmation_ahead_of_time_is_good_once(session, tmp_path):
    run = opened(session, tmp_path, ("bash destructive", "false"))
    policy = Policy(attended=True, preconfirmed=[confirmation_of(run.runbook.find_block(block(1)))])
    reply(walk := start(run, policy=policy), "failure", "retry")
    assert (until_needed(walk).kind, len(ran(run))) == ("confirm", 1)


def test_the_rest_leaves_marked_steps_alone_and_a_named_step_runs_again(session, tmp_path):
    run = opened(session, tmp_path, "true", "true", "true", "true")
    run.mark_step("030-s3", "skipped")
    assert until_needed(start(run, Selection(start="s2", rest=True))).ok
    assert until_needed(start(run, Selection(steps=["s2"]))).ok
    assert [id for id, _ in ran(run)] == [block(2), block(4), block(2)]
    assert run.record.steps == {"020-s2": "done", "030-s3": "skipped", "040-s4": "done"}


@pytest.mark.parametrize(("choice", "times"), [("keep", 1), ("run", 2)])
def test_a_block_that_has_passed_is_not_repeated_unasked(session, tmp_path, choice, times):
    run = opened(session, tmp_path, "true")
    run.execute(block(1)).wait()
    reply(walk := start(run), "again", choice)
    assert (until_needed(walk).ok, len(ran(run))) == (True, times)


def test_a_result_for_other_inputs_cannot_be_kept(session, tmp_path):
    run = opened(session, tmp_path, "echo $N", front="inputs: [{name: N, default: 1}]")
    run.execute(block(1)).wait()
    run.change_inputs({"N": "2"})
    assert until_needed(start(run)).choices == ("run",)


def test_a_block_that_is_running_already_is_waited_for_and_not_started_twice(session, tmp_path):
    run = opened(session, tmp_path, GATE)
    execution = run.execute(block(1))
    assert until_running(walk := start(run), tmp_path) is execution
    (tmp_path / "go").touch()
    assert (until_needed(walk).ok, len(ran(run))) == (True, 1)


@pytest.mark.parametrize(
    ("first", "by_hand", "outcome"),
    [
        (("text", "Look."), lambda run: run.mark_step("010-s1", "skipped", "mine"), "skipped"),
        (("bash terminal", "top"), lambda run: run.acknowledge(block(1)), "done"),
        (("bash destructive", "true"), lambda run: run.execute(block(1), run.challenge(block(1))), "done"),
        (("bash run", "test -e tried || { touch tried; false; }"), lambda run: run.execute(block(1)), "done"),
    ],
    ids=["mark", "confirmation", "code", "retry"],
)
def test_what_the_operator_does_beside_the_walk_answers_it(session, tmp_path, first, by_hand, outcome):
    run = opened(session, tmp_path, first, "true")
    until_needed(walk := start(run))
    by_hand(run)
    assert outcomes(until_needed(walk)) == [outcome, "done"]
    assert [event["step"] for event in run.record.events if event["type"] == "step"] == ["010-s1", "020-s2"]


def test_a_later_step_that_was_marked_meanwhile_is_not_run(session, tmp_path):
    run = opened(session, tmp_path, GATE, "touch made")
    until_running(walk := start(run), tmp_path)
    run.mark_step("020-s2", "skipped")
    (tmp_path / "go").touch()
    assert (outcomes(until_needed(walk)), (tmp_path / "made").exists()) == (["done", "skipped"], False)


def test_checks_go_on_after_a_failure_and_mark_nothing(session, tmp_path):
    checks = (
        "## Look\n<!-- kind: verify -->\n"
        + fence("exit 4")
        + fence("true")
        + fence("true", "bash destructive")
    )
    run = session.open(runbook_from(tmp_path, checks + "## Verify\n" + fence("true")))
    result = until_needed(start(run, Selection(checks=True), Policy(attended=True, keep_going=True)))
    assert (result.exit_status, outcomes(result), run.record.steps) == (4, ["failed", "done"], {})
    assert [each for _, each in ran(run)] == ["failed", "ok", "ok"]


def test_in_a_resumed_run_the_rest_asks_for_decisions_and_repeats_no_preamble(root, tmp_path):
    def runbook(code):
        return runbook_from(tmp_path, fence("true") + steps(("bash run", code), ("bash run", "test -e go")))

    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        assert session.open(runbook("true")).walk().outcome == "failed"
    (tmp_path / "go").touch()
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = session.resume(runbook("echo changed"))
        reply(walk := start(run), "decide", "run")
        assert (until_needed(walk).ok, [id for id, _ in ran(run)]) == (True, [block(1), block(2)])


def test_each_action_names_who_took_it(session, tmp_path):
    run = opened(session, tmp_path, "true", ("bash terminal", "top"))
    question = until_needed(walk := start(run))
    walk.answer(question.id, Answer("yes", by=Operator("second", "page")))
    until_needed(walk)
    who = [(entry["type"], *entry["by"].values()) for entry in entries(run.record) if "by" in entry]
    assert who == [
        ("open", "on-call", "api"),
        ("execute", "on-call", "api"),
        ("step", "on-call", "api"),
        ("ack", "second", "page"),
        ("step", "second", "page"),
    ]


def test_api_walk_reports_each_step_and_goes_on_from_a_failure(session, root, tmp_path):
    run = opened(
        session, tmp_path, "printf 'h\\303'; sleep 0.05; printf '\\251'", "test -e go || exit 7", "true"
    )
    events = []
    result = run.walk(on_event=events.append)
    assert (result.ok, result.outcome, result.exit_status) == (False, "failed", 7)
    assert [(step.slug, step.outcome) for step in result.steps] == [
        ("010-s1", "done"),
        ("020-s2", "failed"),
        ("030-s3", "not run"),
    ]
    assert "".join(event["text"] for event in events if event["event"] == "output") == "hé"
    (tmp_path / "go").touch()
    assert outcomes(run.walk()) == ["done", "done"]
    assert [step["state"] for step in History(root).show("latest").data["steps"]] == ["done"] * 3


@pytest.mark.parametrize(
    ("last", "options", "said"),
    [
        (("text", "Look."), {}, "step 020-s2 is manual"),
        (("bash destructive", "true"), {}, "block 020-s2-1 is destructive"),
        (("bash destructive", "true"), {"confirm": ["020-s2-1@0"]}, "is stale"),
        (("bash run", "echo $N"), {}, "block 020-s2-1 needs a value for N"),
    ],
)
def test_api_walk_refuses_before_anything_runs(session, tmp_path, last, options, said):
    run = opened(session, tmp_path, "true", last, front="inputs: [{name: N}]")
    with pytest.raises(RunError, match=said):
        run.walk(**options)
    assert run.record.events == []


def test_api_walk_takes_lists_of_names(session, tmp_path):
    with pytest.raises(TypeError, match="a list of names"):
        opened(session, tmp_path, "true").walk(steps="s1")


def test_an_error_in_on_event_stops_the_running_block(session, tmp_path):
    def on_event(event):
        if event["event"] == "output":
            raise KeyboardInterrupt

    run = opened(session, tmp_path, "echo begun; sleep 99", "true")
    with pytest.raises(KeyboardInterrupt):
        run.walk(on_event=on_event)
    assert (ran(run), run.walking) == ([(block(1), "stopped")], False)


STAGE = "inputs: [{name: STAGE, default: staging}]"


def test_the_rest_asks_about_the_steps_that_a_rollback_undid(session, tmp_path):
    run = session.open(runbook_from(tmp_path, f"{ONE}{fence(': lock')}## Two\n{FLAKY}{UNDO}"))
    run.walk()
    run.walk(steps=["rollback"])
    with pytest.raises(RunError, match="010-one needs a decision, as the rollback ran after it was done"):
        run.walk()
    reply(walk := start(run, Selection(start="two", rest=True)), "decide", "run")
    assert until_needed(walk).ok
    assert [each for each, _ in ran(run)[3:]] == ["010-one-1", "020-two-1"]
    assert run.verdict.state == "succeeded"


def test_a_marked_step_that_has_since_failed_is_run_again(session, tmp_path):
    run = opened(session, tmp_path, "test ! -e broken", "true")
    run.walk(steps=["s1"])
    (tmp_path / "broken").touch()
    run.walk(steps=["s1"])
    assert outcomes(run.walk()) == ["failed", "not run"]


def test_a_step_is_not_marked_while_a_block_that_was_run_again_has_failed(session, tmp_path):
    body = ONE + fence("test ! -e broken") + fence("true", "bash destructive")
    run = session.open(runbook_from(tmp_path, body))
    walk = start(run)
    assert until_needed(walk).kind == "confirm"
    (tmp_path / "broken").touch()
    run.execute("010-one-1").wait()
    reply(walk, "confirm", "confirm", "CODE")
    question = until_needed(walk)
    assert (question.kind, question.block.id, run.record.steps) == ("failure", "010-one-1", {})


def test_a_block_that_the_operator_ran_ahead_and_that_failed_is_not_repeated_unasked(session, tmp_path):
    run = session.open(runbook_from(tmp_path, ONE + fence(GATE) + fence("false")))
    until_running(walk := start(run), tmp_path)
    run.execute("010-one-2").wait()
    (tmp_path / "go").touch()
    assert (until_needed(walk).kind, len(ran(run))) == ("failure", 2)


def test_a_change_of_inputs_sends_the_walk_back_to_what_was_done_with_the_old_ones(session, tmp_path):
    body = f"## Backup\n{fence('echo $STAGE')}## Other\n{fence(': other')}## Drop\n{fence(': $STAGE')}{FLAKY}"
    run = session.open(runbook_from(tmp_path, body, STAGE))
    walk = start(run)
    assert until_needed(walk).kind == "failure"
    run.change_inputs({"STAGE": "production"})
    reply(walk, "failure", "retry")
    assert until_needed(walk).reason == "it was done with STAGE=staging, not STAGE=production"
    reply(walk, "decide", "run")
    assert until_needed(walk).reason.startswith("block 030-drop-1 passed, but that was with STAGE=staging")
    reply(walk, "decide", "run")
    assert outcomes(until_needed(walk)) == ["done"] * 3
    assert [each for each, _ in ran(run)[4:]] == ["010-backup-1", "030-drop-1", "030-drop-2"]
    assert run.verdict == ("succeeded", [])


def test_a_background_block_with_other_values_is_not_taken_for_this_one(session, tmp_path):
    run = opened(session, tmp_path, ("bash background", ": $STAGE; sleep 99"), front=STAGE)
    run.execute(block(1))
    run.change_inputs({"STAGE": "production"})
    question = until_needed(start(run))
    assert question.kind == "failure"
    assert "it is running, but that was with STAGE=staging" in question.reason


def test_a_confirmation_with_other_values_cannot_be_kept(session, tmp_path):
    run = opened(session, tmp_path, ("bash terminal", "ssh $STAGE"), front=STAGE)
    run.acknowledge(block(1))
    walk = start(run)
    assert until_needed(walk).choices == ("keep", "run")
    run.change_inputs({"STAGE": "production"})
    reply(walk, "again", "keep")
    assert until_needed(walk).choices == ("run",)


def test_the_note_of_a_sign_off_on_verify_is_kept(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## Verify\nLook.\n"))
    reply(walk := start(run), "sign_off", "yes", "all green")
    assert until_needed(walk).ok
    assert entries(run.record)[-1]["note"] == "confirmed verify of job done: all green"


def test_after_a_resume_the_arguments_of_walk_do_as_the_options_do(session, tmp_path):
    blocks = ("bash run capture-secret=K", "echo hush-$$"), ": $STAGE", ": $K $STAGE; test -e go"
    first = opened(session, tmp_path, *blocks, front=STAGE)
    first.walk()
    session.finish(first)
    (tmp_path / "go").touch()
    run = session.resume(first.runbook, {"STAGE": "production"})
    assert outcomes(run.walk(start="s3")) == ["carried", "skipped", "done"]


def test_a_check_that_cannot_run_is_not_passed_over(session, tmp_path):
    run = session.open(runbook_from(tmp_path, f"## Verify\n<!-- on: nowhere -->\n{fence('true')}"))
    result = until_needed(start(run, Selection(checks=True)))
    assert (result.outcome, "verify-1: cannot run" in result.detail) == ("failed", True)
