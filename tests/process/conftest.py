import os
import threading
from contextlib import suppress
from itertools import count

import psutil
import pytest

from runsheets.process import Target, resolve
from runsheets.process.request import Request
from runsheets.process.supervisor import Supervisor
from runsheets.targets import TargetSet
from tests.support import until


class Block:
    """A listener that keeps everything it hears."""

    def __init__(self):
        self.out = bytearray()
        self.split = bytearray()
        self.notices = []
        self.echo_changes = 0
        self.outcomes = []
        self.over = threading.Event()

    def output(self, data):
        self.out += data

    def stdout(self, data):
        self.split += data

    def echo_changed(self):
        self.echo_changes += 1

    def notice(self, text):
        self.notices.append(text)

    def ended(self, outcome):
        self.outcomes.append(outcome)
        self.over.set()

    def wait(self):
        assert self.over.wait(60)
        return self

    def shows(self, text):
        until(lambda: text in self.text)
        return self

    @property
    def text(self):
        return os.fsdecode(bytes(self.out))

    @property
    def outcome(self):
        (outcome,) = self.wait().outcomes
        return outcome


@pytest.fixture
def supervisor():
    supervisor = Supervisor()
    yield supervisor
    supervisor.close()


@pytest.fixture
def start(supervisor, tmp_path):
    numbers = count(1)

    def start(code, block=None, *, command=("bash",), cwd=tmp_path, env=(), **options):
        block = block or Block()
        block.script = tmp_path / f"{next(numbers)}.cmd"
        block.script.write_bytes(os.fsencode(code))
        request = Request(command, block.script, cwd, {**os.environ, **dict(env)}, **options)
        block.child = supervisor.start(request, block)
        return block

    return start


@pytest.fixture
def reach(supervisor, tmp_path):
    """Starts a block on a target. It is an ssh host unless the set's fields say otherwise."""
    numbers = count(1)

    def reach(code, name="web1", block=None, *, on=(), command=("sh",), cwd=None, env=(), **options):
        targets = TargetSet(**{"text": "set", "kind": "ssh", "names": (name,), **dict(on)})
        target = Target(name, targets, resolve(targets, {}, tmp_path), {}, tmp_path)
        block = block or Block()
        script = tmp_path / f"remote-{next(numbers)}.cmd"
        script.write_bytes(os.fsencode(code))
        block.child = supervisor.start(Request(command, script, cwd, dict(env), **options), block, target)
        return block

    return reach


@pytest.fixture
def run(start):
    return lambda *args, **options: start(*args, **options).wait()


@pytest.fixture
def pid_in(tmp_path):
    """Waits for a block to write a pid to a file. That process is killed when the test ends."""
    processes = []

    def pid_in(name):
        path = tmp_path / name
        pid = int(until(lambda: path.exists() and path.read_text().strip()))
        with suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(pid))
        return pid

    yield pid_in
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
