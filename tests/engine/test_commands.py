"""Unplanned commands, and runs that have no runbook."""

import pytest

from runsheets import ConfirmationRequired, History, Operator, RunError, Session
from tests.engine.support import block, killed, log_of, opened, said, stored, verdict_of
from tests.engine.test_walk import fence
from tests.fleet import LOG, fleet, ran
from tests.support import alive, entries, runbook_from, until

INPUTS = "inputs: [{name: DB, default: shop}, {name: PASS, secret: true, default: hunter2-hunter2}]"


def code_for(call):
    with pytest.raises(ConfirmationRequired) as asked:
        call()
    return asked.value.challenge


def test_a_command_has_the_run_s_values_and_is_on_record_as_unplanned(session, tmp_path):
    run = opened(session, tmp_path, ("bash run capture=HOST", "echo db1"), front=INPUTS)
    said(run, 1)
    execution = run.execute_command('echo "$DB $HOST $PASS $PWD"', by=Operator("helper")).wait()
    assert execution.output() == f"shop db1 [redacted PASS] {tmp_path}\n"
    assert (execution.unplanned, execution.block_id, execution.timeout) == (True, "unplanned-1", 600)
    run.mark_step("010-s1")
    session.end()
    (entry,) = (each for each in entries(run.record) if each.get("unplanned"))
    assert (entries(run.record)[0]["format"], entry["by"]["name"]) == (2, "helper")
    assert "[unplanned] [by helper]" in (run.record.dir / "run.md").read_text()
    assert "execute bash via bash (unplanned) [by helper]" in log_of(session)
    assert verdict_of(run) == ("succeeded", ["1 unplanned command ran"])
    assert History(session.root).verify("latest").state == "intact"


def test_a_command_neither_fails_a_step_nor_clears_one(session, tmp_path):
    run = opened(session, tmp_path, "test -e mended")
    said(run, 1)
    run.execute_command("touch mended").wait()
    run.execute_command("test -e mended").wait()
    assert verdict_of(run).state == "failed"
    run.execute_command("grep -q nothing /dev/null").wait()
    assert run.walk().ok
    assert verdict_of(run) == ("succeeded", ["3 unplanned commands ran; not ok: unplanned-3 (exit 1)"])


def test_it_is_timed_and_stoppable(session, tmp_path):
    run = opened(session, tmp_path, "true")
    assert run.execute_command("sleep 99", timeout=1).wait().state == "timed_out"
    execution = run.execute_command("sleep 99 & echo $!; wait")
    child = int(until(execution.output))
    session.stop(execution.id, by=Operator("helper"))
    assert (execution.wait().state, alive(child)) == ("stopped", False)
    assert [each["by"]["name"] for each in entries(run.record) if each["type"] == "stop"] == ["helper"]


def test_one_that_looks_destructive_needs_a_code_that_fits_no_other(session, tmp_path):
    run = opened(session, tmp_path, "true")
    for name in "ab":
        (tmp_path / name).touch()
    code = code_for(lambda: run.execute_command("rm a"))
    code_for(lambda: run.execute_command("rm b", code))
    run.execute_command("ls").wait()
    assert run.execute_command("rm a", code).wait().success
    code_for(lambda: run.execute_command("rm a", code))
    assert ((tmp_path / "a").exists(), (tmp_path / "b").exists()) == (False, True)


@pytest.mark.parametrize("carry", ["false", "true"])
def test_a_secret_that_is_typed_reaches_the_process_and_no_file(session, tmp_path, carry):
    run = opened(session, tmp_path, "true", front=f"{INPUTS}\ncarry: {carry}")
    code = "API_TOKEN=abcdef123456 sh -c 'echo ${#API_TOKEN}'\n"
    code += 'test hunter2-hunter2 = "$PASS" && env | grep -c _CODE='
    execution = run.execute_command(code).wait()
    assert execution.output() == "12\n0\n"
    assert "test [redacted PASS] =" in execution.code()
    with pytest.raises(ConfirmationRequired) as asked:
        run.execute_command("rm hunter2-hunter2")
    session.end()
    assert "hunter2" not in str(asked.value)
    assert not [each for each in (b"hunter2", b"abcdef123456") if each in stored(session.root)]
    assert History(session.root).verify("latest").state == "intact"


def test_it_sees_carried_state_and_leaves_it_alone(session, tmp_path):
    run = opened(session, tmp_path, "cd /usr; A=1", 'echo "$PWD $A"', front="carry: true")
    said(run, 1)
    assert run.execute_command('echo "$PWD $A"; cd /; A=2').wait().output() == "/usr 1\n"
    assert said(run, 2) == "/usr 1\n"


@pytest.mark.parametrize(
    ("code", "options", "why"),
    [
        (" \n", {}, "no command"),
        ("a\0", {}, "NUL"),
        ("x" * 70_000, {}, "over the limit"),
        ("true", {"timeout": 0}, "timeout must be"),
        ('ls "/srv/$NAME"', {}, "blank input"),
    ],
    ids=range(5),
)
def test_a_bad_command_is_refused(session, tmp_path, code, options, why):
    run = opened(session, tmp_path, "true", front="inputs: [{name: NAME}]")
    with pytest.raises(RunError, match=why):
        run.execute_command(code, **options)
    assert not run.executions


def test_a_session_without_commands_refuses_them_and_keeps_to_format_1(root, tmp_path):
    with Session(engineer="ci", why="x", runs_root=root, commands=False) as session:
        run = opened(session, tmp_path, "true")
        with pytest.raises(RunError, match="are off"):
            run.execute_command("true")
    assert entries(run.record)[0]["format"] == 1


def test_it_goes_only_to_the_confirmed_targets_of_a_named_set(session, tmp_path):
    run = session.open(runbook_from(tmp_path, f"## Here\n{fence('true')}", f"{fleet(tmp_path)}\n{INPUTS}"))
    assert run.command_targets("web") == ["web1", "web2", "web3", "web4"]
    for on, names, why in (
        ("web", [], "confirm the targets"),
        ("web", ["db"], "no target db"),
        ("wbe", ["a"], "did you mean"),
    ):
        with pytest.raises(RunError, match=why):
            run.execute_command_on(on, names, LOG)
    code = code_for(lambda: run.execute_command_on("web", ["web1"], "rm -f x"))
    code_for(lambda: run.execute_command_on("web", ["web1", "web2"], "rm -f x", code))
    started = run.execute_command_on("web", ["web2", "web3"], f'{LOG}; echo "$DB" hunter2-hunter2 | wc -c')
    assert [each.wait().output().strip() for each in started] == ["21", "21"]
    assert (sorted(ran(tmp_path)), len(run.state.commands)) == (["web2", "web3"], 1)
    assert verdict_of(run).reasons[-1] == "1 unplanned command ran"
    assert b"hunter2" not in stored(session.root)


def test_a_resume_goes_on_numbering_and_repeats_no_command(session, tmp_path):
    run = opened(session, tmp_path, "true", "true")
    said(run, 1)
    run.mark_step("010-s1")
    until(run.execute_command("echo began; sleep 99").output)
    with Session(engineer="next", why="x", runs_root=killed(session, tmp_path / "after")) as later:
        resumed = later.resume(run.runbook)
        assert resumed.execute_command("true").wait().block_id == "unplanned-2"
        assert resumed.walk().ok
        assert [each.block_id for each in resumed.executions.values()] == ["unplanned-2", block(2)]
        assert verdict_of(resumed).reasons == [
            "2 unplanned commands ran; not ok: unplanned-1 (outcome unknown)"
        ]


def test_a_blank_run_is_judged_by_its_last_command_and_cannot_be_resumed(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = session.open_blank({"DB": "shop", "API_TOKEN": "abcdef123456"})
    assert verdict_of(run) == ("incomplete", ["nothing was done"])
    run.execute_command("false").wait()
    assert verdict_of(run).state == "failed"
    assert (
        run.execute_command('echo "$PWD $DB $API_TOKEN"').wait().output()
        == f"{tmp_path} shop [redacted API_TOKEN]\n"
    )
    session.finish(run)
    assert (verdict_of(run).state, run.record.inputs) == ("succeeded", {"DB": "shop"})
    with pytest.raises(RunError, match="has no runbook"):
        session.resume(run.runbook, record=run.record)


@pytest.mark.parametrize("written", ["'abcdef$123456'", r'"abcdef\$123456"', r"abcdef\$123456"])
def test_a_typed_secret_may_hold_a_dollar(session, tmp_path, written):
    run = opened(session, tmp_path, "true", front=INPUTS)
    assert run.execute_command(f'API_TOKEN={written} DB_PASSWORD="$DB" true').wait().success
    session.end()
    assert b"123456" not in stored(session.root)
    assert b'DB_PASSWORD="$DB"' in stored(session.root)
