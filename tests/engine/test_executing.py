import json
import stat

import pytest

from runsheets import ConfirmationRequired, RunError, RunRecord, Session, limits
from runsheets.process.supervisor import Supervisor
from tests.engine.support import block, log_of, opened, said, steps
from tests.support import alive, entries, runbook_from, until


def challenge(run, n=1):
    with pytest.raises(ConfirmationRequired) as asked:
        run.execute(block(n))
    return asked.value.challenge


def test_the_journal_has_the_execution_before_it_runs(session, tmp_path):
    run = opened(session, tmp_path, 'grep -c \'"type":"execute"\' "$RUNSHEETS_RUN_DIR/record.jsonl"')
    assert said(run, 1) == "1\n"


def test_exit_7(session, tmp_path):
    run = opened(session, tmp_path, "exit 7")
    assert run.execute(block(1)).wait().failure
    assert json.loads((run.record.dir / "run.json").read_text())["executions"][0]["exit_status"] == 7


def test_a_block_runs_after_one_that_printed_3_mb(session, tmp_path):
    run = opened(session, tmp_path, "head -c 3000000 /dev/zero | tr '\\0' x", "true")
    assert len(said(run, 1)) == 3_000_000
    assert run.execute(block(2)).wait().success
    lines = [line.partition("] > ")[2] for line in log_of(session).split("\n")]
    assert set(map(len, lines)) == {0, 65536}


def test_a_relative_runs_dir_and_another_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Session(engineer="on-call", why="a test", runs_root="records") as session:
        assert said(opened(session, tmp_path / "book", "pwd -P"), 1) == f"{(tmp_path / 'book').resolve()}\n"


def test_crlf_gives_the_same_output(session, tmp_path):
    run = session.open(
        runbook_from(tmp_path, steps(("bash run", "echo one\necho two")).replace("\n", "\r\n"))
    )
    assert said(run, 1) == "one\ntwo\n"


def test_a_block_that_reads_stdin_ends_at_once(session, tmp_path):
    assert opened(session, tmp_path, "cat").execute(block(1)).wait().success


def test_a_block_that_wants_a_terminal_says_so(session, tmp_path):
    execution = opened(session, tmp_path, "read x </dev/tty").execute(block(1)).wait()
    assert execution.failure
    assert "wanted a terminal" in execution.notices[0]
    assert "wanted a terminal" in log_of(session)


def test_a_leftover_is_ended_and_logged(session, tmp_path):
    assert not alive(int(said(opened(session, tmp_path, "sleep 99 & echo $!"), 1)))
    assert "leftover process" in log_of(session)


def test_a_prompt_shows_at_once_and_is_logged_by_the_end(session, tmp_path):
    front = "inputs: [{name: KEY, secret: true, default: swordfish}]"
    execution = opened(session, tmp_path, "printf 'go? '; sleep 99", front=front).execute(block(1))
    assert until(execution.output) == "go? "
    assert execution.wait(timeout=0).state == "running"
    assert session.stop(execution.id).wait().state == "stopped"
    assert "> go? \n" in log_of(session)
    assert (execution.success, execution.failure) == (False, False)


def test_the_end_stops_what_runs_and_then_closes_the_record(session, tmp_path):
    run = opened(session, tmp_path, ("bash background", "sleep 99"))
    execution = run.execute(block(1))
    session.end()
    assert not alive(execution.pid)
    assert [each["state"] for each in RunRecord.load(run.record.dir).executions] == ["stopped"]
    for late in (lambda: session.note("x"), lambda: run.change_inputs({}), lambda: run.mark_step("010-s1")):
        with pytest.raises(RunError):
            late()


def test_a_code_is_the_same_until_used_and_good_once(session, tmp_path):
    run = opened(session, tmp_path, ("bash destructive", ":"))
    code = challenge(run)
    assert challenge(run) == code
    run.execute(block(1), code).wait()
    with pytest.raises(ConfirmationRequired):
        run.execute(block(1), code)


@pytest.mark.parametrize("change", ["inputs", "edit"])
def test_a_change_voids_a_code(session, tmp_path, change):
    run = opened(session, tmp_path, ("bash destructive", ":"))
    code = challenge(run)
    if change == "inputs":
        run.change_inputs({})
    else:
        runbook_from(tmp_path, steps(("bash destructive", "echo other")))
        run.refresh()
    with pytest.raises(ConfirmationRequired):
        run.execute(block(1), code)


def test_a_confirmation_ahead_of_time_is_for_the_block_as_it_reads(session, tmp_path):
    run = opened(session, tmp_path, ("bash destructive", ":"))
    with pytest.raises(RunError, match="not the one confirmed"):
        run.execute(block(1), preconfirmed="0" * 16)
    run.execute(block(1), preconfirmed=run.runbook.find_block(block(1)).digest).wait()
    assert entries(run.record)[1]["confirmed"] == "flag"


def test_an_edit_that_the_caller_has_not_seen_never_runs(session, tmp_path):
    run = opened(session, tmp_path, "echo old")
    seen = run.runbook.fingerprint(run.runbook.find_block(block(1)))
    runbook_from(tmp_path, steps(("bash run", "echo edited")))
    assert said(run, 1) == "old\n"
    with pytest.raises(RunError, match="changed on disk"):
        run.execute(block(1), digest=seen)
    assert said(run, 1) == "edited\n"
    assert len(list((run.record.dir / "runbook").iterdir())) == 2
    assert run.record.drift(runbook_from(tmp_path, "## Other"))[0]["status"] == "missing"


def test_a_changed_interpreter_is_a_changed_block(session, tmp_path):
    run = opened(session, tmp_path, ":")
    seen = run.runbook.fingerprint(run.runbook.find_block(block(1)))
    runbook_from(tmp_path, steps(("bash run", ":")), "interpreters: {bash: sh}")
    with pytest.raises(RunError, match="changed on disk"):
        run.execute(block(1), digest=seen)


def test_each_broken_edit_refuses_one_action_of_a_caller_that_gives_a_digest(session, tmp_path):
    run = opened(session, tmp_path, "echo old")
    seen, step = run.runbook.find_block(block(1)).digest, run.runbook.steps[0]
    actions = [
        lambda: run.execute(block(1), digest=seen).wait(),
        lambda: run.mark_step(step.slug, digest=step.digest),
    ]
    for number, act in enumerate(actions):
        run.runbook.path.write_text(f"---\ntitle: [{number}\n---\n")
        with pytest.raises(RunError, match=r"no longer loads: .*job\.md"):
            act()
        assert len(run.record.events) == number
        act()
    assert run.latest(block(1)).output() == "old\n"


def test_an_unattended_job_may_delete_its_own_runbook(session, tmp_path):
    assert opened(session, tmp_path, "rm job.md", "true").walk().ok


def test_a_deleted_runbook_leaves_its_last_good_version(session, tmp_path):
    run = opened(session, tmp_path, "echo still")
    run.runbook.main_path.unlink()
    run.refresh()
    run.refresh()
    assert said(run, 1) == "still\n"
    assert log_of(session).count("ERROR [session] job no longer loads") == 1


def test_a_very_long_heading_still_has_files(session, tmp_path):
    run = session.open(runbook_from(tmp_path, f"## {'long ' * 80}\n```bash run\necho ok\n```\n"))
    assert run.execute(next(iter(run.runbook.blocks))).wait().output() == "ok\n"


def test_a_note_past_the_limit_is_refused(session):
    with pytest.raises(RunError, match="64 KiB"):
        session.note("x" * (limits.NOTE + 1))


@pytest.mark.parametrize(("mode", "file", "directory"), [(0o755, 0o600, 0o700), (0o2775, 0o660, 0o2770)])
def test_permissions(root, tmp_path, mode, file, directory):
    root.mkdir()
    root.chmod(mode)
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        said(opened(session, tmp_path, ":"), 1)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in root.rglob("*")}
    assert modes == {(False, file), (True, directory)}


def test_retry_goes_on_until_the_expect_block_matches(session, tmp_path):
    body = "## S1\n```bash run retry=5 delay=0\necho >> n; grep -c '' n\n```\n```text expect\n3\n```\n"
    run = session.open(runbook_from(tmp_path, body))
    last = run.execute(block(1)).last_attempt()
    assert (last.attempt, last.passed, len(run.record.executions)) == (3, True, 3)


def test_retry_gives_up(session, tmp_path):
    last = opened(session, tmp_path, ("bash run retry=2 delay=0", "false")).execute(block(1)).last_attempt()
    assert (last.attempt, last.exit_status) == (2, 1)


@pytest.mark.parametrize("ending", ["stop", "end"])
def test_a_series_can_be_ended_between_attempts(session, tmp_path, ending):
    run = opened(session, tmp_path, ("bash run retry=9 delay=99", "false"))
    first = run.execute(block(1)).wait()
    assert (session.active_executions(), run.step_state(run.runbook.steps[0])) == ([first], "ran")
    first.stop() if ending == "stop" else session.end()
    assert (first.last_attempt(), run.step_state(run.runbook.steps[0])) == (first, "failed")


def test_stopping_an_early_attempt_stops_the_one_that_runs(session, tmp_path):
    run = opened(
        session, tmp_path, ("bash run retry=9 delay=0", "[ -e tried ] && sleep 99; touch tried; false")
    )
    first = run.execute(block(1))
    until(lambda: first.successor)
    first.stop()
    assert (first.last_attempt().state, len(run.record.executions)) == ("stopped", 2)


def test_another_runbook_of_the_same_name_is_not_taken_for_the_open_one(session, tmp_path):
    run = opened(session, tmp_path / "staging", "echo staging")
    assert opened(session, tmp_path / "staging", "echo staging") is run
    with pytest.raises(RunError, match="already has a run of another job"):
        opened(session, tmp_path / "production", "echo production")


def test_a_block_is_on_record_as_started_no_later_than_it_ran(session, tmp_path, monkeypatch):
    def slow_to_return(*arguments, start=Supervisor.start):
        child = start(*arguments)
        until(lambda: not alive(child.pid))
        return child

    monkeypatch.setattr(Supervisor, "start", slow_to_return)
    execution = opened(session, tmp_path, "touch ran; sleep 0.1").execute(block(1)).wait()
    assert execution.started_at.timestamp() < (tmp_path / "ran").stat().st_mtime + 0.05
    assert execution.started_at <= execution.finished_at
