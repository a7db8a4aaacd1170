"""However the client goes away, no block runs on and the record says what happened."""

import contextlib
import json
import signal
import subprocess

import pytest

from runsheets import History, Session
from tests.mcp.client import RUNNING, connected
from tests.support import RUNSHEETS, alive, until
from tests.web.serving import Server, stop


@pytest.fixture
def block_pid(job, tmp_path):
    """A function that waits for the runbook's long block to start."""
    job(f"## Go\n```bash run\necho $$ > {tmp_path}/pid; sleep 600\n```\n")
    path = tmp_path / "pid"
    return lambda: int(until(lambda: path.exists() and path.read_text()))


def test_the_client_disconnects(block_pid, library, root):
    with connected(library, root, *RUNNING) as assistant:
        assistant.walk(wait=0)
        pid, page = block_pid(), assistant.page()
    assert not alive(pid)
    assert "ended (the assistant disconnected)" in page.log()
    shown = History(root).show("latest").data
    assert (shown["status"], shown["executions"][0]["result"]) == ("partial", "stopped")
    assert History(root).verify("latest").state == "intact"


@contextlib.contextmanager
def in_a_long_call(library, root, errors):
    """By hand, since the official client gives no access to its process."""
    command = [*RUNSHEETS, "mcp", library, "--runs-dir", root, *RUNNING]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with errors.open("w") as file, subprocess.Popen(command, stderr=file, **pipes) as process:

        def send(method, id=None, **params):
            message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
            process.stdin.write(f"{json.dumps(message)}\n".encode())

        try:
            client = {"name": "test", "version": "1"}
            send("initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
            process.stdout.readline()
            send("notifications/initialized")
            send("tools/call", 2, name="open_run", arguments={"runbook": "job", "why": "INC-1"})
            opened = json.loads(json.loads(process.stdout.readline())["result"]["content"][0]["text"])
            arguments = {"runbook": "job", "version": opened["version"], "wait": 50}
            send("tools/call", 3, name="walk_run", arguments=arguments)
            yield process
        finally:
            stop(process)


@pytest.mark.parametrize("how", ["closed input", "closed both", "signal", "page"])
def test_it_ends_during_a_call(block_pid, library, root, tmp_path, how):
    with in_a_long_call(library, root, errors := tmp_path / "stderr") as process:
        pid = block_pid()
        if how == "signal":
            process.send_signal(signal.SIGTERM)
        elif how == "page":
            page = Server(process, root, errors)
            with page.client(headers={"X-Runsheets-Token": page.token}) as http:
                assert http.post("/session/end").status_code == 200
        else:
            if how == "closed both":
                process.stdout.close()
            process.stdin.close()
        assert process.wait(20) == 0, errors.read_text()
    assert not alive(pid)
    assert [line.split()[0] for line in errors.read_text().splitlines()] == ["Open", "Record:", "Digest:"]
    assert History(root).verify("latest").state == "intact"


def test_it_is_killed(block_pid, library, root, tmp_path):
    with in_a_long_call(library, root, tmp_path / "stderr") as process:
        pid = block_pid()
        process.kill()
    until(lambda: not alive(pid))
    Session.close_interrupted(root)
    assert History(root).find("latest").status == "interrupted"
