"""Choosing an environment at the terminal, and seeing which one it is."""

import os
import re

import pytest

from tests.cli.terminal import WHO, Terminal, fence, printed_command
from tests.support import runsheets

FRONT = """\
inputs: [{name: HOST}]
environments:
  staging: {inputs: {HOST: db1}}
  production: {protected: true, inputs: {HOST: db2}}
"""
WHICH, TYPE = r"Which environment\?.*: ", "Type its name to go on: "


@pytest.mark.parametrize("more", [(), ("--dry-run",), ("--json",)])
def test_none_is_picked_without_a_person(job, more):
    job.write(FRONT, one="touch $HOST")
    done = job.run(*more)
    assert (done.returncode, job.root.exists()) == (1, False)
    assert "give --env NAME, one of staging, production" in done.stderr
    assert ('"refused"' in done.stdout) == ("--json" in more)


@pytest.mark.parametrize(("front", "known"), [("", "none"), (FRONT, "staging, production")])
def test_an_unknown_one_is_an_error(job, front, known):
    job.write(front, one="true")
    done = job.run("--env", "prod")
    assert (done.returncode, f"has no environment prod; it has {known}" in done.stderr) == (1, True)


def test_a_protected_one_is_typed_and_then_on_every_heading_and_question(job, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    job.write(FRONT, one=fence("touch $HOST", "bash destructive"))
    with job.at_terminal() as terminal:
        terminal.answer(r"2\) production  \(PROTECTED\)\n" + WHICH, "")
        terminal.answer("no default(?s:.*)" + WHICH, "2")
        terminal.answer(TYPE, "2")
        terminal.answer(TYPE, "production")
        terminal.expect(r"Environment: production  \*\*\* PROTECTED")
        terminal.answer(r"\[PROTECTED production\] == step 1(?s:.*)\[PROTECTED production\] Step 1 of 1:.*: ")
        code = terminal.expect(r"\[PROTECTED production\] .* Type (\w+) to run it in production: ")[1]
        terminal.send(f"{code}\r")
        terminal.expect(r"\[PROTECTED production\] == summary")
        assert (terminal.status(), b"\x1b" in terminal.raw) == (0, False)
    assert (job.made("db2"), job.record.environment) == (True, "production")


@pytest.mark.parametrize(("key", "status"), [("\x03", 130), ("\x04", 1)])
def test_leaving_the_list_records_nothing(job, key, status):
    job.write(FRONT, one="true")
    with job.at_terminal() as terminal:
        terminal.expect(WHICH)
        terminal.send(key)
        assert (terminal.status(), "Traceback" in terminal.text) == (status, False)
    assert not job.root.exists()


def test_an_override_is_shown_beside_the_name_as_soon_as_it_is_made(job):
    job.write(FRONT, one="test $HOST = db9")
    with job.at_terminal("--env", "staging", "--yes") as terminal:
        terminal.answer(r"\[staging\] What now.*: ", "i")
        terminal.answer(r"\[db1\]: ", "db9")
        terminal.answer(r"\[staging, overriding HOST\] What now.*: ", "r")
        terminal.expect("Override: HOST=db9, in place of db1")
        assert terminal.status() == 0


def test_json_names_it(job):
    job.write(FRONT, one=fence("true", "bash destructive"))
    options = ("--env", "production", "--input", "HOST=db9")
    plan = job.events(*options, "--dry-run")
    (block,) = plan["step_planned"][0]["blocks"]
    assert block["confirm_any_values"] is None
    assert "If they vary" not in job.run(*options, "--dry-run").stdout
    run = job.events(*options, "--confirm", block["confirm"])
    for (event,) in (plan["plan_ended"], run["run_started"], run["run_ended"]):
        assert (event["environment"], event["protected"], event["overrides"]) == (
            "production",
            True,
            ["HOST"],
        )
    assert run["run_ended"][0]["verdict"] == "succeeded"


def test_a_resume_takes_the_runs_own(job):
    job.write(FRONT, one="test -e go && touch $HOST")
    job.run("--env", "staging")
    (job.dir / "go").touch()
    assert "cannot be taken up in production" in runsheets(*job.go_on("resume", "--env", "production")).stderr
    assert (runsheets(*job.go_on("resume")).returncode, job.made("db1")) == (0, True)


@pytest.mark.parametrize("verb", ["resume", "rollback"])
@pytest.mark.parametrize("how", ["pasted", "typed"])
def test_going_on_in_a_protected_one_takes_its_name(job, verb, how):
    job.write(FRONT, one="test -e go && touch $HOST", Rollback="touch $HOST")
    failed = job.run("--env", "production")
    (job.dir / "go").touch()
    assert "protected: give --env production" in runsheets(*job.go_on(verb)).stderr
    if how == "pasted":
        assert runsheets(*printed_command(failed.stdout, verb), *WHO).returncode == 0
    else:
        with Terminal(*job.go_on(verb, "--yes")) as terminal:
            terminal.answer(TYPE, "production")
            assert terminal.status() == 0
    assert job.made("db2")


def test_one_step_takes_it_from_the_option_and_never_from_a_pipe(job):
    job.write(FRONT, one="touch $HOST")
    assert "give --env NAME" in runsheets(*job.one_step("one"), input="1\n\n").stderr
    done = runsheets(*job.one_step("one", "--env", "production"), input="\n")
    assert (done.returncode, job.made("db2")) == (0, True)
    assert "[PROTECTED production] one [010-one]" in done.stdout
    assert "--env goes with" in runsheets("--check", str(job.path), "--env", "staging").stderr


def test_completion_offers_the_names(job):
    job.write(FRONT, one="true")
    words = {"COMP_WORDS": f"runsheets run {job.path} --env p", "COMP_CWORD": "4"}
    done = runsheets(env=os.environ | words | {"_RUNSHEETS_COMPLETE": "bash_complete"})
    assert re.findall(",(.*)", done.stdout) == ["production"]
