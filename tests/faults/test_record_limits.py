"""A record that is too large, cannot be sealed, or is shared with the gem."""

import errno
import fcntl
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from runsheets import History, RunError, RunRecord, limits
from runsheets.record.session import SessionRecord
from tests.cli.terminal import WHO, Job
from tests.engine.support import block, opened, said
from tests.faults.support import scaled
from tests.support import runsheets, until
from tests.web.serving import serving

NAMES = [f"V{number}" for number in range(16)]
INPUTS = f"inputs: [{', '.join(f'{{name: {name}}}' for name in NAMES)}]"
TEXT = "x" * scaled(2000, 62_000)
NOTE = "\x01" * scaled(6000, 62_000)  # Six times as long in JSON.


@pytest.fixture
def low_limit(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_FILE", scaled(limits.MIB, limits.RECORD_FILE))
    monkeypatch.setattr(limits, "RECORD_RESERVE", limits.RECORD_FILE // 64)


def until_refused(action, name):
    with pytest.raises(RunError, match=rf"take {name} over its limit of \d+ MiB, so nothing was done"):  # noqa: PT012
        for _ in range(5000):
            action()


def assert_closes_and_reads(session, run):
    session.end()
    assert SessionRecord.load(session.dir).status == "ended"
    assert RunRecord.load(run.record.dir).events == run.record.events
    assert History(session.root).verify("latest").state == "intact"


ACTIONS = {
    "inputs": lambda run: run.change_inputs(dict.fromkeys(NAMES, TEXT)),
    "mark": lambda run: run.mark_step("010-s1", note=NOTE),
    "confirmation": lambda run: run.acknowledge(block(2), NOTE),
    "execution": lambda run: run.execute(block(3)).wait(),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_no_action_makes_run_json_too_large_to_read(session, tmp_path, low_limit, action):
    front = f"{INPUTS}\ninterpreters: {{long: 'true {'x' * 40_000}'}}"
    blocks = ("bash background", "sleep 99"), ("bash terminal", "true"), ("long run", "")
    run = opened(session, tmp_path, *blocks, front=front)
    run.execute(block(1))
    until_refused(lambda: ACTIONS[action](run), "run.json")
    until(
        lambda: (run.record.dir / "run.json").stat().st_size > 0.8 * limits.RECORD_FILE or scaled(False, True)
    )
    assert_closes_and_reads(session, run)


def test_edits_that_change_the_inputs_cannot_either(session, tmp_path, low_limit):
    run = opened(session, tmp_path, "true", front=INPUTS, inputs=dict.fromkeys(NAMES, TEXT))
    path, text = run.runbook.main_path, run.runbook.main_path.read_text()
    for number in range(80):
        path.write_text(text.replace("inputs: [", f"inputs: [{{name: N{'0' * number}}}, "))
        run.refresh()
    until_refused(lambda: said(run, 1), "run.json")
    assert run.record.executions == []
    assert_closes_and_reads(session, run)


def test_notes_do_not_make_session_json_too_large_to_read(session, tmp_path, low_limit):
    run = opened(session, tmp_path, "true")
    until_refused(lambda: session.note(NOTE), "session.json")
    assert_closes_and_reads(session, run)


def test_a_run_whose_inputs_are_too_large_is_not_opened(session, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_FILE", 2 * limits.MIB)
    with pytest.raises(RunError, match="over its limit of 2 MiB"):
        opened(session, tmp_path, "true", front=INPUTS, inputs=dict.fromkeys(NAMES, "\x01" * 62_000))
    assert os.listdir(session.root / "job") == []


def test_carried_state_too_large_for_a_journal_line_stays_in_memory(session, tmp_path):
    code = "for i in $(seq 80); do printf -v A$i %60000s x; done"
    run = opened(session, tmp_path, code, "echo ${#A80}", front="carry: true")
    assert (said(run, 1), said(run, 2)) == ("", "60000\n")
    assert (run.record.dir / "record.jsonl").stat().st_size < limits.MIB


@pytest.fixture
def job(tmp_path, root):
    """Its journal fits in 8 KiB, and its `run.md` does not."""
    job = Job(tmp_path / "book", root)
    job.write(Print="printf %8000s x")
    return job


def with_files_up_to_8_kib():
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))


def assert_says_unsealed(status, stdout, stderr):
    assert status == 1
    assert "runsheets: the record could not be sealed" in stderr
    assert "File too large" in stderr
    assert "(completed)" not in stdout


@pytest.mark.parametrize("how", ["run", "--json", "--run"])
def test_a_record_that_cannot_be_sealed_fails_the_command(job, how):
    step = ["--run", "print", job.path, "--runs-dir", job.root, *WHO]
    arguments = {"run": job.arguments(), "--json": job.arguments("--json"), "--run": step}[how]
    done = runsheets(*arguments, preexec_fn=with_files_up_to_8_kib)
    assert_says_unsealed(done.returncode, done.stdout, done.stderr)
    if how == "--json":
        ended = json.loads(done.stdout.splitlines()[-1])
        assert [ended[key] for key in ("outcome", "exit_status", "status")] == ["error", 1, "running"]
    first = job.record.dir
    assert job.run().returncode == 0
    assert RunRecord.load(first).status == "interrupted"  # As the message said.


def test_a_record_that_cannot_be_sealed_fails_the_server(job):
    with serving(job.path, job.root, "--quiet") as server:
        if not hasattr(resource, "prlimit"):
            pytest.skip("only Linux can limit a process that is already running")
        server.open()
        server.run("010-print-1")
        server.post("/steps/010-print/mark", status="done")
        limit = (job.record.dir / "run.md").stat().st_size - 100
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        assert "could not be sealed" in server.post("/session/end").text
        assert_says_unsealed(server.process.wait(30), server.printed(), server.printed())


def test_a_failed_block_keeps_its_exit_status_when_the_record_cannot_be_sealed(job):
    job.write(Print="printf %8000s x; exit 7")
    done = job.run(preexec_fn=with_files_up_to_8_kib)
    assert (done.returncode, "could not be sealed" in done.stdout) == (7, True)


def test_the_journal_is_flushed_from_the_drives_cache_where_that_takes_a_call_of_its_own(
    session, tmp_path, monkeypatch
):
    run, calls = opened(session, tmp_path, "true"), []
    journal = (run.record.dir / "record.jsonl").stat()

    def full_sync(fd, command):
        calls.append((command, os.path.samestat(os.fstat(fd), journal)))
        if len(calls) > 1:
            raise OSError(errno.ENOTSUP, "as on an SMB share")

    with monkeypatch.context() as patch:
        patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        patch.setattr(fcntl, "fcntl", full_sync)
        patch.setattr(os, "fsync", lambda fd: calls.append("fsync"))
        run.mark_step("010-s1")
        run.mark_step("010-s1")
    assert calls == [(51, True), (51, True), "fsync"]


AS_A_TEAM_MEMBER = """
import os, sys
from runsheets import Runbook, RunError, Session
runbook = Runbook.load(sys.argv[2])
if os.geteuid() == 0:
    os.seteuid(65534)
try:
    with Session(engineer="on-call", why="a test", runs_root=sys.argv[1], max_output="1MiB") as session:
        session.open(runbook)
except RunError as error:
    print(error)
"""


@pytest.mark.parametrize("name", ["sessions", "job"])
def test_a_shared_directory_that_the_gem_made_at_umask_022(job, name):
    with tempfile.TemporaryDirectory() as shared:  # Another account cannot enter `tmp_path`.
        os.chmod(shared, 0o2770)
        made = Path(shared, name)
        made.mkdir()
        made.chmod(0o2755 if os.geteuid() == 0 else 0o2555)
        said = subprocess.check_output([sys.executable, "-c", AS_A_TEAM_MEMBER, shared, job.path], text=True)
    assert f"{made} is not group-writable" in said
    assert f"umask 022: have its owner run `chmod -R g+w {made}` and start the gem with umask 002" in said
