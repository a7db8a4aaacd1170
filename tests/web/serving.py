"""The real server process, for tests and benchmarks: `with serving(path, runs_dir) as server`."""

import contextlib
import copy
import json
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import httpx
from websockets.sync.client import connect

from tests.support import RUNSHEETS, until

WHO_AND_WHY = ("-e", "on-call", "-w", "a test")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, process, root, output):
        self.process, self.root, self._output = process, Path(root), output
        until(lambda: " in your browser" in self.printed() or process.poll() is not None)
        found = re.search(r"Open (https?://\S+:(\d+))/\?token=([0-9a-f]{32}) ", self.printed())
        assert found, self.printed()
        self.url, self.port, self.token = found[1], int(found[2]), found[3]
        self.link = f"{self.url}/?token={self.token}"

    def printed(self):
        """Its stdout and stderr so far."""
        return self._output.read_text(errors="replace")

    def client(self, **options):
        """A client that has no token."""
        return httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=60, **options)

    @contextlib.contextmanager
    def colleague(self, name, role):
        """The same server, as someone who has been given a link sees it."""
        made = self.http.post(
            "/links", data={"name": name, "role": role}, headers={"Accept": "application/json"}
        )
        assert made.status_code == 201, made.text
        other = copy.copy(self)
        other.id, other.link = made.json()["id"], made.json()["link"]
        other.token = other.link.rpartition("=")[2]
        with self.client(headers={"X-Runsheets-Token": other.token}) as other.http:
            yield other

    def get(self, path, **query):
        return self.http.get(path, params=query or None)

    def post(self, path, **fields):
        """A field that is a dict is sent as `name[KEY]` fields."""
        flat = {}
        for name, value in fields.items():
            flat |= (
                {f"{name}[{k}]": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
            )
        return self.http.post(path, data=flat)

    def open(self, slug="", **inputs):
        answer = self.post("/runs", slug=slug, inputs=inputs)
        assert answer.status_code == 303, answer.text

    def start(self, block_id, **fields):
        """Start a block, and give its execution's JSON."""
        answer = self.post(f"/blocks/{block_id}/execute", **fields)
        assert answer.status_code == 202, answer.text
        return answer.json()

    def wait(self, execution, condition=lambda now: now["state"] not in ("pending", "running")):
        return until(lambda: condition(now := self.get(f"/executions/{execution['id']}").json()) and now)

    def run(self, block_id, **fields):
        return self.wait(self.start(block_id, **fields))

    def version(self):
        return re.search('data-version="([^"]+)"', self.get("/").text)[1]

    def walk(self, scope, step=""):
        """Press Run step, Run the rest or Run all."""
        answer = self.post("/run/walk", scope=scope, step=step, version=self.version())
        assert answer.status_code == 202, answer.text
        return Walk(self, answer.json()["walk"])

    def end(self):
        answer = self.post("/session/end")
        assert (answer.status_code, self.process.wait(30)) == (200, 0)
        return answer

    def socket(self, **options):
        options = {"additional_headers": {"X-Runsheets-Token": self.token}} | options
        return connect(
            f"ws://127.0.0.1:{self.port}/live", proxy=None, max_size=None, close_timeout=1, **options
        )

    @contextlib.contextmanager
    def tab(self, *block_ids, regions=(), runbook=None, offsets=None):
        """A WebSocket that follows these blocks, as a page's does. Its first news is `tab.first`."""
        with self.socket() as connection:
            names = [*regions, *(f"status:{block_id}" for block_id in block_ids)]
            hello = {"regions": names, "offsets": offsets or {}} | ({"runbook": runbook} if runbook else {})
            connection.send(json.dumps(hello))
            yield Tab(connection)

    def log(self):
        """The newest session's log."""
        return max(self.root.glob("sessions/*/session.log")).read_text()

    def record(self, slug):
        """The newest `run.json` of a runbook."""
        return json.loads(max((self.root / slug).glob("*/run.json")).read_text())


class Walk:
    def __init__(self, server, id):
        self.server, self.id = server, id

    def panel(self):
        found = re.search(r'<section class="panel walk.*?</section>', self.server.get("/session").text, re.S)
        return found[0] if found else ""

    def wait(self, pattern):
        return until(lambda: re.search(pattern, panel := self.panel()) and panel)

    def post(self, action, **fields):
        return self.server.post(f"/run/walk/{action}", walk=self.id, **fields)

    def answer(self, choice, text="", **fields):
        question = re.search('data-question="([^"]+)"', self.wait("data-question"))[1]
        return self.post("answer", answer=f"{question}:{choice}", text={question: text}, **fields)


class Tab:
    def __init__(self, connection):
        self.connection = connection
        self.first = self.news()

    def output(self):
        """The next piece of output: who it is from and its offset, and its bytes."""
        while isinstance(message := self.connection.recv(30), str):
            pass
        head, _, data = message.partition(b"\n")
        return json.loads(head), data

    def news(self, condition=lambda news: True):
        while isinstance(message := self.connection.recv(30), bytes) or not condition(json.loads(message)):
            pass
        return json.loads(message)


@contextlib.contextmanager
def serving(path, root, *arguments, started=True, **popen_options):
    """`started=False` leaves the session for the start page to begin."""
    with contextlib.ExitStack() as stack:
        output = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "output"
        command = [
            *RUNSHEETS,
            path,
            "--runs-dir",
            root,
            "-p",
            0,
            *(WHO_AND_WHY if started else ()),
            *arguments,
        ]
        with output.open("wb") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = subprocess.Popen([str(word) for word in command], **streams, **popen_options)
        stack.callback(stop, process)
        server = Server(process, root, output)
        server.http = stack.enter_context(server.client(headers={"X-Runsheets-Token": server.token}))
        yield server


def stop(process):
    process.terminate()
    try:
        process.wait(30)
    finally:
        process.kill()
