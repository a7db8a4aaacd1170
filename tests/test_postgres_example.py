"""examples/postgres, run by the real program against real servers."""

import json
import subprocess
import threading
from contextlib import contextmanager

import pytest

from runsheets import Runbook
from tests.cli.terminal import WHO, Terminal
from tests.hosts import need
from tests.postgres import practice_servers
from tests.support import EXAMPLES, RUNSHEETS, runsheets, until, write

SWITCHOVER = EXAMPLES / "postgres" / "switchover.md"
DESTRUCTIVE = [block for block in Runbook.load(SWITCHOVER).blocks.values() if block.kind == "destructive"]
CONFIRM = [f"--confirm={block.id}@{block.digest}" for block in DESTRUCTIVE]
DECIDE, END, WAIT = (
    f"050-stop-writes--{name}"
    for name in ("decide-about-open-sessions", "end-open-sessions", "wait-until-none-is-left")
)
SHUT_DOWN, LAST_CHECKPOINT = "060-shut-down-the-primary", "070-wait-for-the-last-checkpoint"


@pytest.fixture(autouse=True)
def settings(root, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_RUNS_DIR", str(root))
    monkeypatch.delenv("PGPASSWORD", raising=False)


@pytest.fixture
def servers():
    with practice_servers() as servers:
        yield servers


class Unattended:
    """One command, to its end. `on` maps (event, block or step) to what to do when that first comes."""

    def __init__(self, *arguments, on=()):
        on, self.events = dict(on), []
        command = [*RUNSHEETS, *map(str, arguments), "--env=practice", "--json", *WHO]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as process:
            for event in map(json.loads, process.stdout):
                self.events.append(event)
                on.pop((event["event"], event.get("block") or event.get("step")), lambda: None)()
        assert not on, self.events[-1]
        self.status, self.end = process.returncode, self.events[-1]
        self.verdict = self.end.get("verdict", self.end)
        self.steps = {each["step"]: each["outcome"] for each in self.events if each["event"] == "step_ended"}
        self.output = "".join(each["text"] for each in self.events if each["event"] == "output")

    def results(self, block):
        ended = [each for each in self.events if each["event"] == "block_ended"]
        return [each["result"] for each in ended if each["block"] == block]


def switch(servers, *arguments, on=()):
    return Unattended("run", servers.runbook, *CONFIRM, *arguments, on=on)


def assert_switched(servers, primary="db2", standby="db1"):
    assert dict(zip(("db1", "db2"), servers.roles(), strict=True)) == {primary: "primary", standby: "standby"}
    row = servers.order(primary)
    assert row
    until(lambda: row in servers.orders(standby))
    assert servers.silenced() == []


def assert_as_before(servers):
    assert_switched(servers, primary="db1", standby="db2")


@contextmanager
def busy_application(servers):
    """Write over one session until that is ended. Give the ids of the rows that it committed."""
    committed = []
    with servers.application("db1") as session:
        session.stdin.write("INSERT INTO orders DEFAULT VALUES RETURNING id \\watch 0.01\n")
        session.stdin.close()
        reader = threading.Thread(
            target=lambda: committed.extend(line.strip() for line in session.stdout if line.strip().isdigit())
        )
        reader.start()
        try:
            until(lambda: committed)
            yield committed
        finally:
            end = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'"
            servers.sql("db1", end, check=False)
            reader.join()


def switch_with_a_stall(servers, *arguments, on=()):
    """An open session holds the run up while the standby stops replaying. It then writes a last row."""
    with servers.application("db1") as session:

        def stall():
            servers.pause_replay()
            session.stdin.write("INSERT INTO orders DEFAULT VALUES;\n\\q\n")

        return switch(servers, *arguments, on={("step_started", WAIT): stall, **dict(on)})


def test_a_switchover_under_load_loses_no_row_and_records_no_password(servers, root):
    with busy_application(servers) as committed:
        run = switch(servers, "--input=SESSIONS=end")
    assert (run.status, run.verdict, run.steps[END]) == (0, "succeeded", "done")
    assert set(committed) <= set(servers.orders("db2"))
    assert_switched(servers)

    password = servers.call("password").stdout.strip()
    records = {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert any(b"./password.sh" in data for data in records.values())
    assert [path for path, data in records.items() if password.encode() in data] == []
    assert password not in json.dumps(run.events)
    # The server that the runbook started outlives it, and must not keep the password either.
    environment = servers.shell("db1", 'ps eww -p "$(head -n 1 data/postmaster.pid)"').stdout
    assert ("PGDATA=" in environment, password in environment) == (True, False)


def test_with_no_session_open_the_branch_is_on_record_as_untaken_and_it_switches_back(servers):
    run = switch(servers)
    assert (run.verdict, [run.steps[step] for step in (DECIDE, END, WAIT)]) == ("succeeded", ["skipped"] * 3)
    assert "OPEN|int > 0 is false, with OPEN=0" in runsheets("history", "show", "latest").stdout
    assert_switched(servers)

    assert switch(servers, "--input=PRIMARY=db2", "--input=STANDBY=db1").verdict == "succeeded"
    assert_as_before(servers)


def test_at_a_terminal_it_asks_about_open_sessions_and_nothing_else(servers):
    arguments = ["run", str(servers.runbook), "--env=practice", "--yes", *WHO, *CONFIRM]
    with servers.application("db1"), Terminal(*arguments) as terminal:
        terminal.answer(r"SESSIONS, one of wait, end.*: ", "end")
        assert terminal.status() == 0
    assert_switched(servers)


def test_it_waits_for_a_standby_that_lags(servers):
    wait = f"{LAST_CHECKPOINT}-1"
    run = switch_with_a_stall(servers, on={("block_ended", wait): servers.resume_replay})
    assert (run.verdict, run.steps[END], run.steps[WAIT]) == ("succeeded", "skipped", "done")
    assert (run.results(wait)[0], run.results(wait)[-1]) == ("mismatch", "ok")
    assert servers.orders("db2") == ["1"]
    assert_switched(servers)


def test_a_failure_before_the_promotion_rolls_back_to_the_old_primary(servers):
    servers.shorten_wait(servers.runbook)
    run = switch_with_a_stall(servers, "--rollback-on-failure")
    assert (run.status, run.verdict, run.steps[LAST_CHECKPOINT]) == (1, "rolled_back", "failed")
    servers.resume_replay()
    assert_as_before(servers)
    assert servers.orders("db1")[0] == "1"

    # The old primary has moved on, so the checkpoint that the run noted proves nothing now.
    late = Unattended("resume", "latest", "--from=promote", *CONFIRM)
    assert (late.steps["080-promote"], late.results("080-promote-2")) == ("failed", [])
    assert_as_before(servers)


def test_the_rollback_leaves_out_what_had_not_started(servers):
    servers.shorten_wait(servers.dir / "stop-writes.md")
    with servers.application("db1") as session:
        run = switch(servers, "--rollback-on-failure")
        session.stdin.write("SELECT 'still connected';\n")
        assert session.stdout.readline() == "still connected\n"
    assert (run.verdict, run.steps[WAIT]) == ("rolled_back", "failed")
    assert (run.results("rollback-1"), run.results("rollback-2")) == ([], [])
    assert f"step {SHUT_DOWN} had not started" in " ".join(run.end["reasons"])
    assert_as_before(servers)


def test_a_run_that_stopped_short_of_the_promotion_is_resumed(servers):
    servers.shorten_wait(servers.runbook)
    run = switch_with_a_stall(servers)
    assert (run.verdict, servers.roles(), servers.silenced()) == ("failed", ["down", "standby"], [])
    servers.resume_replay()
    resumed = Unattended("resume", "latest", f"--from={LAST_CHECKPOINT}", *CONFIRM)
    assert (resumed.status, resumed.verdict, servers.orders("db2")) == (0, "succeeded", ["1"])
    assert_switched(servers)


def test_the_rollback_refuses_if_somebody_has_promoted_the_standby(servers):
    servers.shorten_wait(servers.runbook)
    switch_with_a_stall(servers)
    servers.sql("db2", "SELECT pg_promote()")
    rollback = Unattended("rollback", "latest")
    assert (rollback.status, "db2 has been promoted" in rollback.output) == (1, True)
    assert servers.roles() == ["down", "primary"]


def test_once_the_promotion_has_begun_the_rollback_refuses_though_it_failed(servers):
    servers.shell("db2", "chmod 500 data")  # The server asks itself to promote by writing a file there.
    try:
        run = switch(servers, "--rollback-on-failure")
    finally:
        servers.shell("db2", "chmod 700 data")
    assert (run.steps["080-promote"], "The promotion has begun" in run.output) == ("failed", True)
    assert servers.roles() == ["down", "standby"]
    assert Unattended("resume", "latest", "--from=promote", *CONFIRM).status == 0
    assert_switched(servers)


def test_after_the_promotion_the_rollback_refuses_and_a_resume_finishes(servers):
    # A server cannot start without its log, and the first to need this one is the old primary.
    servers.shell("db1", "chmod 400 postgres.log")
    run = switch(servers, "--rollback-on-failure")
    assert (run.steps["100-reattach-the-old-primary"], run.steps["rollback"]) == ("failed", "failed")
    assert (run.verdict, "Do not roll back" in run.output) == ("failed", True)
    assert (servers.roles(), servers.silenced()) == (["down", "primary"], [])
    row = servers.order("db2")

    # Even if it is started by hand, or by a reboot, it is no second primary.
    servers.shell("db1", "chmod 600 postgres.log && pg_ctl start --log postgres.log")
    assert servers.roles() == ["standby", "primary"]
    resumed = Unattended("resume", "latest", "--from=reattach-the-old-primary")
    assert (resumed.status, row in servers.orders("db1")) == (0, True)
    assert_switched(servers)


def test_with_the_hosts_the_wrong_way_round_nothing_is_changed(servers):
    run = switch(servers, "--input=PRIMARY=db2", "--input=STANDBY=db1", "--rollback-on-failure")
    assert (run.status != 0, run.steps["020-identify-the-primary"]) == (True, "failed")
    assert_as_before(servers)


def test_a_wrong_or_unfetchable_password_stops_it_before_any_change(servers, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD", "not-the-password")
        run = switch(servers)
    assert (run.steps["010-check-replication"], "password authentication failed" in run.output) == (
        "failed",
        True,
    )

    servers.shell("db1", "rm ../password")
    done = runsheets("run", servers.runbook, "--env=practice", *WHO, *CONFIRM)
    assert (done.returncode, "No such file" in done.stderr, "== step" in done.stdout) == (1, True, False)
    assert_as_before(servers)


def test_the_checks_pass_on_an_ordinary_day_and_notice_a_standby_that_is_down(servers):
    def checks():
        done = runsheets("test", servers.dir, "--env=practice", "--json")
        return done.returncode, json.loads(done.stdout)["checks"]

    assert checks() == (0, {"passed": 3, "failed": 0, "skipped": 0})
    assert_as_before(servers)
    servers.shell("db2", "pg_ctl stop")
    assert checks() == (1, {"passed": 0, "failed": 3, "skipped": 0})


@pytest.fixture
def no_postgres(tmp_path, monkeypatch):
    """A PATH with no PostgreSQL. Its `ssh` and `pass` reach nothing, and leave a file if they are called."""
    for name in ("ssh", "pass"):
        write(tmp_path / "bin" / name, f"#!/bin/sh\n: > {tmp_path}/called\nexit 1\n").chmod(0o755)
    for name in ("bash", "sh", "shellcheck"):
        (tmp_path / "bin" / name).symlink_to(need(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    yield
    assert not (tmp_path / "called").exists()


def test_lint_does_not_need_the_server(no_postgres):
    done = runsheets("--check", "--strict", SWITCHOVER.parent)
    assert (done.returncode, done.stderr) == (0, "")


def test_production_is_never_picked_and_takes_no_confirmation_of_code_alone(no_postgres, root):
    plan = runsheets("run", SWITCHOVER, "--env=production", "--dry-run")
    assert (plan.returncode, "PROTECTED" in plan.stdout, "db1.example.com" in plan.stdout) == (0, True, True)
    unnamed = runsheets("run", SWITCHOVER, *WHO, *CONFIRM)
    assert (unnamed.returncode, "--env" in unnamed.stderr) == (1, True)
    refused = runsheets("run", SWITCHOVER, "--env=production", *WHO, *CONFIRM)
    assert (refused.returncode, "protected" in refused.stderr, root.exists()) == (1, True, False)


def test_the_scripts_pass_shellcheck():
    subprocess.run([need("shellcheck"), *SWITCHOVER.parent.glob("*.sh")], check=True)
