"""Conditions, inputs that a step asks for, and included steps, at the terminal."""

import os

import pytest

from tests.cli.terminal import Terminal, fence, step
from tests.support import runsheets, write

FRONT = "inputs: [{name: CAUSE, choices: [disk, memory]}]"
DISK = step("when: CAUSE == 'disk'", "touch disk")
FALSE = "CAUSE == 'disk' is false, with CAUSE=memory"
CAUSE, WHAT_NOW = r"\(CAUSE, one of disk, memory\).*: ", r"What now\?.*: "


@pytest.fixture
def triage(job):
    job.write(FRONT, first="true", look=step("ask: CAUSE") + "Read the graph.\n", disk=DISK)
    return job


@pytest.mark.parametrize("cause", ["disk", "memory"])
def test_an_input_is_asked_for_at_its_step(triage, cause):
    with triage.at_terminal("--yes") as terminal:
        terminal.answer("step 1 of 3(?s:.*)Read the graph(?s:.*)" + CAUSE, "cpu")
        terminal.answer("must be one of(?s:.*)" + CAUSE, cause)
        assert terminal.status() == 0
    assert triage.made("disk") == ("touch disk" in terminal.text) == (cause == "disk")
    assert (f"[030-disk]: not applicable ({FALSE})\n" in terminal.text) == (cause == "memory")
    assert (f"  not applicable 030-disk ({FALSE})\n" in terminal.text) == (cause == "memory")


def test_a_condition_that_cannot_be_decided_can_be_settled_or_overridden(job):
    job.write(FRONT, look=step("ask: CAUSE"), disk=DISK, other=DISK.replace("touch disk", "touch other"))
    with job.at_terminal("--yes") as terminal:
        terminal.answer(CAUSE)
        terminal.answer("needs a value.*: ", "s")
        terminal.answer("Why skip it.*: ", "no idea")
        terminal.answer("cannot be decided(?s:.*)" + WHAT_NOW, "o")
        terminal.answer("Why run it anyway.*: ", "it does no harm")
        terminal.answer("cannot be decided(?s:.*)" + WHAT_NOW, "i")
        terminal.answer(CAUSE, "memory")
        terminal.answer(WHAT_NOW, "r")
        assert terminal.status() == 0
    assert (job.made("disk"), job.made("other")) == (True, False)


@pytest.mark.parametrize("choice", ["", "o"])
def test_a_named_step_that_does_not_apply_can_be_overridden(triage, choice):
    with triage.at_terminal("--step", "disk", "--yes") as terminal:
        terminal.answer(CAUSE, "memory")  # At the start, since the step that asks is not in the plan.
        terminal.expect(f"does not apply: {FALSE}(?s:.*)verride.*: ")
        assert "touch disk" not in terminal.text
        terminal.send(f"{choice}\r")
        if choice:
            terminal.answer("Why run it anyway.*: ", "both")
            terminal.expect(r"overridden(?s:.*)\| touch disk")
        assert terminal.status() == 0
    assert triage.made("disk") == bool(choice)


@pytest.mark.parametrize("more", [(), ("--step", "disk")])
def test_a_refusal_names_the_option_and_the_choices(triage, more):
    done = triage.run(*more)
    assert (done.returncode, "give --input CAUSE=VALUE, one of disk, memory" in done.stderr) == (1, True)
    assert (triage.run(*more, "--input", "CAUSE=disk").returncode, triage.made("disk")) == (0, True)


def test_the_plan_says_what_is_known_of_each_condition(job):
    job.write(
        FRONT,
        used=fence("echo 95", "bash run capture=USED"),
        disk=step("when: CAUSE == 'disk'", "touch disk", "bash destructive"),
        memory=step("when: CAUSE == 'memory'", "true"),
        full=step("when: USED|int > 90", "true"),
    )
    given = ("--input", "CAUSE=memory")
    shown = job.run(*given, "--dry-run").stdout
    assert f"not applicable ({FALSE})" in shown
    assert "Condition: CAUSE == 'memory' is true" in shown
    assert "Condition: USED|int > 90 is tested when the step is reached" in shown
    assert ("--confirm" in shown, "touch disk" in shown) == (False, False)
    planned = job.events(*given, "--dry-run")["step_planned"]
    assert [each["when"]["state"] for each in planned[1:]] == ["not_applicable", "applies", "pending"]
    assert job.run(*given).returncode == 0


def test_an_input_of_an_untaken_branch_may_stay_blank(job):
    job.write("inputs: [{name: CAUSE}, {name: MOUNT}]", disk=step("when: CAUSE == 'disk'", "df $MOUNT"))
    with job.at_terminal() as terminal:
        terminal.answer(r"\(CAUSE\): ", "memory")
        terminal.answer(r"\(MOUNT\): ")
        assert terminal.status() == 0


def test_a_resume_keeps_the_answer_and_the_untaken_branch(job):
    job.write(FRONT, look=step("ask: CAUSE"), disk=DISK, last="test -e go")
    job.run("--input", "CAUSE=memory")
    (job.dir / "go").touch()
    assert "[020-disk]: not applicable" in job.run("--resume", "--dry-run").stdout
    done = job.run("--resume")
    assert (done.returncode, "  not applicable 020-disk" in done.stdout) == (0, True)


def test_an_optional_input_is_left_blank_or_emptied(job):
    job.write(
        "inputs: [{name: A, optional: true}, {name: B, optional: true, default: b}]", one='test -z "$A$B"'
    )
    with job.at_terminal("--yes") as terminal:
        terminal.answer(r"\(A, optional\): ")
        terminal.answer(WHAT_NOW, "i")
        terminal.answer(r"\(A, optional\): ")
        terminal.answer(r"\(B, or - for none\) \[b\]: ", "-")
        terminal.answer(WHAT_NOW, "r")
        assert terminal.status() == 0


@pytest.mark.parametrize(
    ("name", "piped", "status", "said"),
    [
        ("disk", "disk\n", 0, "touch disk"),
        ("disk", "memory\ny\n", 0, f"Not applicable: {FALSE}"),
        ("disk", "", 1, "CAUSE has no value"),
        ("look", "disk\n", 0, "CAUSE=disk"),
        ("look", "cpu\ndisk\n", 1, "must be one of disk, memory"),
        ("look", "\ndisk\n", 1, "CAUSE needs a value"),
        ("look", "", 1, "asks for CAUSE"),
        ("first", "", 0, "marked done"),
    ],
)
def test_one_step_with_piped_answers(triage, name, piped, status, said):
    done = runsheets(*triage.one_step(name), input=piped)
    assert (done.returncode, said in done.stdout + done.stderr) == (status, True)
    assert triage.made("disk") == (said == "touch disk")


def test_one_step_at_a_terminal_can_be_overridden(triage):
    with Terminal(*triage.one_step("disk")) as terminal:
        terminal.answer(CAUSE, "memory")
        terminal.answer(r"Run it anyway\? \[y/N\]: ", "y")
        terminal.answer("Why run it anyway.*: ", "both")
        assert (terminal.status(), triage.made("disk")) == (0, True)


@pytest.fixture
def including(job):
    shared = (
        f"---\ntitle: Shared\n---\n## Stop\nStop the traffic.\n{fence('echo stop')}## Wait\n{fence('true')}"
    )
    write(job.dir / "shared/drain.md", f"{shared}## Rollback\nLet it in again.\n{fence('echo start')}")
    include = step("include: shared/drain.md")
    job.write(drain=include, last="true", Rollback=f"{include}Tell the team.\n{fence('echo told')}")
    return job


def test_included_text_is_shown_with_its_file(including):
    for more in ((), ("--dry-run",)):
        assert "[010-drain--stop]\nIncluded from shared/drain.md\n" in including.run(*more).stdout
    shown = runsheets(*including.go_on("rollback")).stdout
    for text in (
        "Included from shared/drain.md",
        "Let it in again.",
        "| echo start",
        "Tell the team.",
        "| echo told",
    ):
        assert shown.count(text) == 1


def test_the_including_steps_name_stands_for_its_steps(including):
    including.run("--skip", "drain")
    assert including.record.steps == {
        "010-drain--stop": "skipped",
        "010-drain--wait": "skipped",
        "020-last": "done",
    }
    words = {"COMP_WORDS": f"runsheets run {including.path} --step dr", "COMP_CWORD": "4"}
    done = runsheets(env=os.environ | words | {"_RUNSHEETS_COMPLETE": "bash_complete"})
    assert "plain,drain" in done.stdout.split()
