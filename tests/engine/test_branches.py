"""Steps with `when` and `ask`, in a walk, by hand and across a resume."""

import pytest

from runsheets import History, RunError, Session
from runsheets.engine import Answer, Selection
from runsheets.errors import ConditionError, InputError, NotApplicable
from tests.engine.support import stored, verdict_of
from tests.engine.test_walk import fence, outcomes, ran, reply, start, until_needed
from tests.support import entries, runbook_from, write

CAUSE = "inputs:\n  - {name: CAUSE, choices: [disk, memory]}"
BRANCHES = (
    ("## Disk\n<!-- when: CAUSE == 'disk' -->\n" + fence("echo disk"))
    + "## Memory\n<!-- when: CAUSE == 'memory' -->\n"
    + fence("echo memory")
)
ASKED = "## Find out\n<!-- ask: CAUSE -->\nLook at the graph.\n" + BRANCHES
FULL = "## Clear\n<!-- when: USED|int > 90 -->\n" + fence("touch cleared")


def measure(code):
    return "## Measure\n" + fence(code, "bash run capture=USED")


def of_type(run, kind):
    return [entry for entry in entries(run.record) if entry["type"] == kind]


def test_an_untaken_branch_is_skipped_with_its_condition_and_values(session, tmp_path):
    run = session.open(runbook_from(tmp_path, BRANCHES, CAUSE), {"CAUSE": "memory"})
    assert outcomes(result := run.walk()) == ["skipped", "done"]
    assert [step.not_applicable for step in result.steps] == [True, False]
    assert ran(run) == [("020-memory-1", "ok")]
    skip = of_type(run, "step")[0]
    assert skip["when"] == {"condition": "CAUSE == 'disk'", "values": {"CAUSE": "memory"}}
    assert skip["note"] == "not applicable: CAUSE == 'disk' is false, with CAUSE=memory"
    assert [(each["step"], each["values"]) for each in of_type(run, "condition")] == [
        ("020-memory", {"CAUSE": "memory"})
    ]
    assert verdict_of(run) == ("succeeded", ["step 010-disk was not applicable"])
    assert run.state.concerns() == []


@pytest.mark.parametrize(
    ("code", "problem"),
    [("echo 93%", "USED is '93%', which is not a whole number"), ("true", "USED is '', which is not")],
)
def test_a_value_that_is_no_number_stops_the_run(session, tmp_path, code, problem):
    run = session.open(runbook_from(tmp_path, measure(code) + FULL + "## After\n" + fence("true")))
    result = run.walk()
    assert (outcomes(result), result.exit_status) == (["done", "failed", "not run"], 1)
    assert problem in result.detail
    assert run.state.mark("020-clear") is None
    assert problem in str(verdict_of(run))
    with pytest.raises(ConditionError):
        run.execute("020-clear-1")


def test_a_missing_input_is_refused_before_anything_runs(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## First\n" + fence("true") + BRANCHES, CAUSE))
    with pytest.raises(RunError, match=r"nothing was run.*CAUSE has no value"):
        run.walk()


def test_a_branch_that_is_known_to_be_untaken_needs_no_person(session, tmp_path):
    body = "## Call\n<!-- when: CAUSE == 'disk' -->\nPhone.\n"
    body += "## Wipe\n<!-- when: CAUSE == 'disk' -->\n" + fence("true", "bash destructive")
    assert session.open(runbook_from(tmp_path, body, CAUSE), {"CAUSE": "memory"}).walk().ok
    with pytest.raises(RunError, match=r"is manual.*is destructive"):
        session.open(runbook_from(tmp_path, body, CAUSE, "other"), {"CAUSE": "disk"}).walk()


def test_a_branch_may_rely_on_a_capture_of_its_own_branch(session, tmp_path):
    body = "## Measure\n<!-- when: CAUSE == 'disk' -->\n" + fence("echo 95", "bash run capture=USED")
    body += "## Clear\n<!-- when: CAUSE == 'disk' and USED|int > 90 -->\n" + fence("echo $USED")
    assert outcomes(session.open(runbook_from(tmp_path, body, CAUSE), {"CAUSE": "memory"}).walk()) == [
        "skipped",
        "skipped",
    ]


def test_nothing_is_done_in_an_untaken_branch_without_an_override(session, tmp_path):
    body = BRANCHES + "## Hand\n<!-- when: CAUSE == 'disk' -->\n" + fence("ls", "bash terminal")
    run = session.open(runbook_from(tmp_path, body, CAUSE), {"CAUSE": "memory"})
    for action, name in [
        (run.execute, "010-disk-1"),
        (run.mark_step, "010-disk"),
        (run.acknowledge, "030-hand-1"),
    ]:
        with pytest.raises(NotApplicable, match="CAUSE=memory"):
            action(name)
    with pytest.raises(InputError, match="say why"):
        run.override("010-disk", " ")
    with pytest.raises(InputError, match="nothing to override"):
        run.override("020-memory", "why not")
    run.override("010-disk", "the graph was wrong")
    assert run.execute("010-disk-1").wait().passed
    assert [each["type"] for each in entries(run.record)][1:3] == ["condition", "execute"]
    assert "the condition of step 010-disk was overridden: the graph was wrong" in verdict_of(run).reasons


def test_an_override_holds_only_for_the_values_that_it_was_made_with(session, tmp_path):
    front = "inputs: [{name: CAUSE}]"
    run = session.open(runbook_from(tmp_path, BRANCHES, front), {"CAUSE": "memory"})
    run.override("010-disk", "both")
    run.change_inputs({"CAUSE": "network"})
    with pytest.raises(NotApplicable):
        run.execute("010-disk-1")


def test_a_named_step_that_does_not_apply_offers_the_override(session, tmp_path):
    run = session.open(runbook_from(tmp_path, BRANCHES, CAUSE), {"CAUSE": "memory"})
    assert outcomes(run.walk(steps=["disk"])) == ["skipped"]
    walk = start(run, Selection(["disk"]))
    reply(walk, "not_applicable", "override", "I know better")
    assert outcomes(until_needed(walk)) == ["done"]
    assert run.state.inapplicable("010-disk") is None


def test_a_condition_that_cannot_be_decided_can_be_overridden_in_a_walk(session, tmp_path):
    walk = start(session.open(runbook_from(tmp_path, measure("echo lots") + FULL)))
    reply(walk, "failure", "override", "it is full")
    assert until_needed(walk).ok
    assert (tmp_path / "cleared").exists()


def test_a_step_goes_on_after_it_has_changed_what_its_condition_reads(session, tmp_path):
    body = measure("echo 95") + FULL + fence("echo 40", "bash run capture=USED") + fence("echo $USED")
    run = session.open(runbook_from(tmp_path, body))
    assert run.walk().ok
    assert run.latest("020-clear-3").output() == "40\n"


def test_a_later_capture_of_the_same_name_does_not_reopen_a_branch(session, tmp_path):
    body = measure("echo 10") + FULL + "## Again\n" + fence("echo 99", "bash run capture=USED")
    run = session.open(runbook_from(tmp_path, body + "## Last\n" + fence("true")))
    assert outcomes(run.walk()) == ["done", "skipped", "done", "done"]
    assert verdict_of(run).state == "succeeded"


def test_a_skip_is_out_of_date_once_its_values_change(session, tmp_path):
    write(tmp_path / "used", "10")
    run = session.open(runbook_from(tmp_path, measure("cat used") + FULL))
    run.walk()
    write(tmp_path / "used", "95")
    run.execute("010-measure-1").wait()
    assert "it did not apply with USED=10, and now there is USED=95" in str(verdict_of(run))
    assert outcomes(run.walk()) == ["done"]
    assert verdict_of(run) == ("succeeded", [])


def test_a_skip_is_out_of_date_once_its_condition_is_edited(session, tmp_path):
    run = session.open(runbook_from(tmp_path, measure("echo 50") + FULL))
    run.walk()
    runbook_from(tmp_path, measure("echo 50") + FULL.replace("90", "40"))
    run.refresh()
    assert "its condition has been edited" in str(verdict_of(run))


def test_marking_by_hand_passes_over_the_branches_that_follow(session, tmp_path):
    run = session.open(runbook_from(tmp_path, ASKED, CAUSE))
    with pytest.raises(RunError, match="asks for CAUSE"):
        run.mark_step("010-find-out")
    run.answer("CAUSE", "memory")
    run.mark_step("010-find-out")
    assert run.record.steps == {"010-find-out": "done", "020-disk": "skipped"}
    assert run.state.inapplicable("020-disk")


def test_a_block_does_not_run_on_a_default_that_its_step_has_yet_to_ask_about(session, tmp_path):
    body = "## Restart\n<!-- ask: MODE -->\n" + fence("echo $MODE")
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: MODE, default: hard}]"))
    with pytest.raises(RunError, match="asks for MODE"):
        run.execute("010-restart-1")


def test_a_condition_that_could_not_be_decided_is_no_failure_once_it_can(session, tmp_path):
    body = "## Which\n<!-- ask: CAUSE -->\n## Verify\n<!-- when: CAUSE == 'disk' -->\n" + fence("true")
    run = session.open(runbook_from(tmp_path, body, CAUSE))
    run.record_condition(run.runbook.verify)
    assert verdict_of(run).state == "failed"
    run.answer("CAUSE", "memory")
    assert verdict_of(run).state == "incomplete"
    run.mark_step("010-which")
    assert verdict_of(run) == ("succeeded", ["step verify was not applicable"])


def test_another_answer_leaves_the_steps_outside_the_branches_done(session, tmp_path):
    run = session.open(runbook_from(tmp_path, ASKED + "## Both\n" + fence("true"), CAUSE), {"CAUSE": "disk"})
    run.walk()
    run.answer("CAUSE", "memory")
    assert [bool(run.state.stale(step.slug)) for step in run.runbook.steps] == [False, True, True, False]


def test_a_condition_never_reads_a_value_that_holds_a_secret(session, tmp_path, root):
    front = "inputs: [{name: PASS, secret: true}]"
    run = session.open(runbook_from(tmp_path, measure("echo $PASS") + FULL, front), {"PASS": "91726354"})
    assert "holds a secret" in run.walk().detail
    assert b"91726354" not in stored(root)


def test_verify_can_have_a_condition(session, tmp_path):
    body = "## One\n" + fence("true") + "## Verify\n<!-- when: CAUSE == 'disk' -->\n" + fence("false")
    run = session.open(runbook_from(tmp_path, body, CAUSE), {"CAUSE": "memory"})
    assert run.walk().ok
    assert verdict_of(run) == ("succeeded", ["step verify was not applicable"])


def test_an_input_is_asked_for_when_its_step_is_reached(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## Look for CAUSE\n" + fence("true") + ASKED, CAUSE))
    walk = start(run)
    question = until_needed(walk)
    assert (question.kind, question.names, len(ran(run))) == ("ask", ["CAUSE"], 1)
    for refused in ("", "cosmic rays"):
        with pytest.raises(InputError):
            walk.answer(question.id, Answer("answer", refused))
    reply(walk, "ask", "answer", "disk")
    assert outcomes(until_needed(walk)) == ["done", "done", "done", "skipped"]
    assert verdict_of(run).state == "succeeded"


def test_an_answer_from_outside_the_walk_lets_it_go_on(session, tmp_path):
    run = session.open(runbook_from(tmp_path, ASKED, CAUSE))
    walk = start(run)
    assert until_needed(walk).kind == "ask"
    run.answer("CAUSE", "disk")
    assert until_needed(walk).ok


def test_a_default_is_offered_and_no_condition_reads_it_before(session, tmp_path):
    runbook = runbook_from(tmp_path, ASKED, "inputs: [{name: CAUSE, default: disk}]")
    run = session.open(runbook)
    assert run.applicability(runbook.steps[2]).state == "undecidable"
    walk = start(run)
    assert until_needed(walk).has_default
    walk.abandon()
    assert outcomes(run.walk()) == ["done", "done", "skipped"]


def test_with_nobody_there_an_asked_input_must_be_given(session, tmp_path):
    with pytest.raises(RunError, match=r"nothing was run: step 010-find-out asks for CAUSE$"):
        session.open(runbook_from(tmp_path, ASKED, CAUSE)).walk()
    assert session.open(runbook_from(tmp_path, ASKED, CAUSE, "given"), {"CAUSE": "disk"}).walk().ok
    assert session.open(runbook_from(tmp_path, ASKED, CAUSE, "later")).unanswered == ["CAUSE"]


def test_a_step_in_an_untaken_branch_asks_nothing(session, tmp_path):
    body = "## Which\n<!-- when: CAUSE == 'disk', ask: DEVICE -->\n" + fence("echo $DEVICE")
    run = session.open(runbook_from(tmp_path, body, CAUSE + "\n  - name: DEVICE"), {"CAUSE": "memory"})
    assert run.walk().ok


def test_an_asked_secret_is_in_no_file(session, tmp_path, root):
    body = "## Log in\n<!-- ask: CODE -->\n" + fence('echo "$CODE"')
    walk = start(session.open(runbook_from(tmp_path, body, "inputs: [{name: CODE, secret: true}]")))
    reply(walk, "ask", "answer", "otp-55103-kite")
    assert until_needed(walk).ok
    assert b"otp-55103-kite" not in stored(root)


def test_an_optional_input_may_be_blank(session, tmp_path):
    body = "## Say\n" + fence('echo "[$TICKET]"') + "## Link\n<!-- when: TICKET -->\n" + fence("true")
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: TICKET, optional: true}]"))
    assert outcomes(run.walk()) == ["done", "skipped"]
    assert run.latest("010-say-1").output() == "[]\n"
    defaulted = runbook_from(tmp_path, body, "inputs: [{name: TICKET, optional: true, default: x}]", "other")
    assert session.open(defaulted, {"TICKET": ""}).values == {"TICKET": ""}


def resumable(root, runbook, inputs):
    with Session(engineer="a", why="b", runs_root=root) as session:
        assert not session.open(runbook, inputs).walk().ok


def test_a_resumed_run_keeps_the_answer_and_the_untaken_branch(root, tmp_path):
    runbook = runbook_from(tmp_path, ASKED + "## Last\n" + fence("test -e go"), CAUSE)
    resumable(root, runbook, {"CAUSE": "memory"})
    (tmp_path / "go").touch()
    with Session(engineer="a", why="b", runs_root=root) as session:
        run = session.resume(runbook)
        assert (run.walk().ok, ran(run)) == (True, [("040-last-1", "ok")])
    step = History(root).show("latest").data["steps"][1]
    assert (step["state"], step["not_applicable"]["values"]) == ("skipped", {"CAUSE": "memory"})


def test_a_resumed_run_with_another_value_takes_the_other_branch(root, tmp_path):
    runbook = runbook_from(tmp_path, BRANCHES + "## Last\n" + fence("test -e go # $CAUSE"), CAUSE)
    resumable(root, runbook, {"CAUSE": "memory"})
    (tmp_path / "go").touch()
    with Session(engineer="a", why="b", runs_root=root) as session:
        run = session.resume(runbook, {"CAUSE": "disk"})
        assert outcomes(run.walk()) == ["done", "skipped", "done"]
        assert "step 020-memory does not apply, but had been worked on" in verdict_of(run).reasons


@pytest.mark.parametrize("format", ["md", "html"])
def test_the_exports_say_which_branch_was_taken(session, tmp_path, root, format):
    front = "inputs: [{name: CAUSE}]"
    body = BRANCHES.replace("== 'memory'", "!= 'disk'")
    session.open(runbook_from(tmp_path, body, front), {"CAUSE": "<b>ram"}).walk()
    text = History(root).export("latest", format=format)
    assert "not applicable" in text
    assert "is true, with CAUSE=&lt;b&gt;ram" in text


def test_a_refusal_does_not_print_a_value_that_looks_secret(session, tmp_path):
    body = "## Go\n<!-- when: URL|int > 1 -->\n" + fence("true")
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: URL}]"), {"URL": "pg://u:kite-7741@db"})
    with pytest.raises(RunError, match="URL holds a secret, which a condition cannot read"):
        run.walk()


IF_MADE = "## Tidy\n<!-- when: DIR is defined -->\n" + fence("true")


def test_a_value_that_was_captured_on_several_targets_is_not_taken_for_missing(session, tmp_path):
    body = '## Make\n<!-- each: "N in a, b" -->\n' + fence("echo $N", "bash run capture=DIR")
    assert "captured on several targets" in session.open(runbook_from(tmp_path, body + IF_MADE)).walk().detail


def test_a_skip_is_out_of_date_once_there_is_a_value_even_if_that_is_not_stored(session, tmp_path):
    body = "## Make\n" + fence("echo https://u:kite-7741@h/x", "bash run capture=DIR")
    run = session.open(runbook_from(tmp_path, body + IF_MADE))
    run.mark_step("020-tidy", "skipped")
    assert "holds a secret" in run.walk().detail


def test_a_default_that_was_never_asked_about_leaves_a_skip_standing(session, tmp_path):
    body = "## Ask\n<!-- ask: DIR, when: false -->\n" + IF_MADE
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: DIR, default: x}]"))
    assert (outcomes(run.walk()), verdict_of(run).state) == (["skipped", "skipped"], "succeeded")


@pytest.mark.parametrize(("fails_first", "unanswered"), [(True, ["CAUSE"]), (False, [])])
def test_a_resume_knows_an_answer_from_a_default(root, tmp_path, fails_first, unanswered):
    body = ("## Fail\n" + fence("false")) * fails_first + "## Fix\n<!-- ask: CAUSE -->\n" + fence("false")
    resumable(root, runbook_from(tmp_path, body, "inputs: [{name: CAUSE, default: disk}]"), {})
    with Session(engineer="a", why="b", runs_root=root) as session:
        run = session.resume(runbook_from(tmp_path, body, "inputs: [{name: CAUSE}]"))
        assert (run.unanswered, run.values["CAUSE"]) == (unanswered, "" if unanswered else "disk")


@pytest.mark.parametrize(
    ("condition", "is_ruled_out"),
    [("USED|int > 0 and CAUSE == 'disk'", True), ("USED|int > 0 or CAUSE == 'disk'", False)],
)
def test_the_inputs_rule_a_branch_out_wherever_they_stand_in_its_condition(
    session, tmp_path, condition, is_ruled_out
):
    body = measure("echo 5") + f"## Wipe\n<!-- when: {condition} -->\n" + fence("true", "bash destructive")
    run = session.open(runbook_from(tmp_path, body, CAUSE), {"CAUSE": "memory"})
    plan = run.plan(Selection())
    assert run.missing(plan, None).is_inapplicable(plan.steps[-1]) == is_ruled_out
