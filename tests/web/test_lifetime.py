import contextlib
import json
import os
import signal
import socket
import subprocess

import pytest

from tests.support import EXAMPLES, RUNSHEETS, alive, runsheets, until, write
from tests.web.serving import WHO_AND_WHY, free_port, stop

SLEEPER = "## Go\n```bash run\nsleep 300 & echo $$ $!; wait\n```"


def start_sleeper(server):
    started = server.wait(server.start("010-go-1"), lambda now: "\n" in now["output"])
    return [int(pid) for pid in started["output"].split()]


def session_statuses(root):
    return [json.loads(path.read_text())["status"] for path in sorted(root.glob("sessions/*/session.json"))]


def test_the_banner_and_the_echo(serve, root):
    server = serve(EXAMPLES / "hello")
    for line in (
        "runsheets ",
        "Runbook: Hello, runsheets",
        f"Runs:    {root}",
        "Config:  none",
        "Session: 2",
    ):
        assert f"\n{line}" in server.printed()
    assert f"Open {server.link} in your browser" in server.printed()
    assert "note: a test" in server.printed()
    quiet = serve(EXAMPLES, "-q").printed()
    assert f"Library: {EXAMPLES}" in quiet
    assert "note: a test" not in quiet
    assert "warning" not in quiet


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_ends_the_session_with_tabs_open(job, root, number):
    server = job(SLEEPER, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    pids = start_sleeper(server)
    with server.tab("010-go-1") as tab, server.socket():
        server.process.send_signal(number)
        told = tab.news(lambda news: news["ended"])
        server.process.send_signal(number)
        assert server.process.wait(30) == 0
    assert not any(map(alive, pids))
    assert session_statuses(root) == ["ended"]
    assert server.record("job")["executions"][0]["state"] == "stopped"
    assert "ended (runsheets stopped)" in server.log()
    assert server.printed().partition("Digest: ")[2].strip() in told["ended"]
    assert "Traceback" not in server.printed()


def test_under_nohup_a_hangup_is_ignored(job):
    server = job(
        "## Go\n```bash run\ntrue\n```", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    server.process.send_signal(signal.SIGHUP)
    assert server.run("010-go-1")["success"]
    server.end()
    assert "ended (from the page)" in server.log()


def test_a_signal_before_the_session_records_nothing(serve, root):
    server = serve(EXAMPLES, started=False)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(30) == 0
    assert not root.exists()


def test_after_kill_9_no_block_is_left_and_the_next_start_closes_the_session(job, root):
    server = job(SLEEPER)
    pids = start_sleeper(server)
    server.process.kill()
    server.process.wait()
    until(lambda: not any(map(alive, pids)))
    assert session_statuses(root) == ["running"]
    second = job(SLEEPER, opened=False)
    assert session_statuses(root) == ["interrupted", "running"]
    record = second.record("job")
    assert (record["status"], record["executions"][0]["state"]) == ("interrupted", "running")
    assert "closed it as interrupted" in second.log()
    assert "outcome unknown" in second.get("/run").text


def test_a_taken_port_records_no_session(root):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = runsheets("--runs-dir", root, "-p", port, *WHO_AND_WHY)
    assert result.returncode == 1
    assert (
        result.stderr == f"runsheets: port {port} on 127.0.0.1 is already in use; pick another with --port\n"
    )
    assert not root.exists()


def test_a_runs_directory_that_cannot_be_made_is_one_line(tmp_path):
    result = runsheets("--runs-dir", write(tmp_path / "file", "") / "runs", "-p", free_port(), *WHO_AND_WHY)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "--runs-dir" in result.stderr


def test_a_wildcard_bind_warns_and_answers_any_host(serve):
    server = serve(EXAMPLES / "hello", "--bind", "0.0.0.0")
    assert "runsheets: warning: serving on 0.0.0.0" in server.printed()
    assert server.http.get("/", headers={"Host": "box.invalid"}).status_code == 200


def test_open_hands_the_link_to_a_browser(serve, tmp_path, monkeypatch):
    browser = write(tmp_path / "browser", f'#!/bin/sh\necho "$1" > {tmp_path}/link\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    server, link = serve(EXAMPLES / "hello", "--open"), tmp_path / "link"
    until(lambda: link.exists() and link.read_text() == f"{server.link}\n")


@pytest.mark.parametrize("stdout", ["closed", "broken", "stalled"])
def test_a_useless_stdout_stops_neither_the_start_nor_the_end(root, stdout):
    reading, writing = os.pipe()
    with contextlib.ExitStack() as stack:
        reader, _ = (stack.enter_context(open(fd, mode)) for fd, mode in ((reading, "rb"), (writing, "wb")))
        if stdout == "broken":
            reader.close()
        if stdout == "stalled":
            os.set_blocking(writing, False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(writing, b"x" * 512)
            os.set_blocking(writing, True)
        process = subprocess.Popen(
            [*RUNSHEETS, "--runs-dir", str(root), "-p", str(free_port()), *WHO_AND_WHY],
            stdout=writing,
            preexec_fn=(lambda: os.close(1)) if stdout == "closed" else None,
        )
        stack.callback(stop, process)
        until(lambda: session_statuses(root))
        process.terminate()
        assert process.wait(30) == 0
    assert session_statuses(root) == ["ended"]
    assert not [path for path in root.rglob("*") if path.is_file() and b"token=" in path.read_bytes()]
