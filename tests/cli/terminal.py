"""The real program on a real pseudo-terminal, and small runbooks to give it."""

import collections
import contextlib
import json
import os
import re
import select
import shlex
import subprocess
import sys
import termios
import time

from runsheets import RunRecord
from tests.support import RUNSHEETS, entries, runsheets, write

WHO = ("-e", "on-call", "-w", "a test")

# Makes the terminal the program's own, so that Ctrl-C and a hangup reach it as they would from a shell.
_ATTACH = "import os, sys; os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"


def fence(code, info="bash run"):
    return f"```{info}\n{code}\n```\n"


def step(attributes, code="", info="bash run"):
    return f"<!-- {attributes} -->\n{fence(code, info) if code else ''}"


def printed_command(text, verb):
    """The arguments of the first such command that the text offers."""
    return shlex.split(re.search(rf"^  runsheets ({verb} .*)$", text, re.MULTILINE)[1])


class Job:
    """A single-file runbook, and the records of its runs."""

    def __init__(self, directory, root):
        self.dir, self.root, self.path = directory, root, directory / "job.md"

    def write(self, front="", before="", **steps):
        """Each step is the code of one block, or else markdown that ends in a newline."""
        bodies = {name: text if text.endswith("\n") else fence(text) for name, text in steps.items()}
        sections = "".join(f"\n## {name}\n{body}" for name, body in bodies.items())
        write(self.path, f"---\ntitle: Job\n{front}\n---\n{before}{sections}")

    def arguments(self, *more):
        return ["run", str(self.path), "--runs-dir", str(self.root), *WHO, *map(str, more)]

    def run(self, *more, **options):
        return runsheets(*self.arguments(*more), **options)

    def events(self, *more):
        """Those of a run with `--json`, in lists by their kind."""
        found = collections.defaultdict(list)
        for event in map(json.loads, self.run("--json", *more).stdout.splitlines()):
            found[event["event"]].append(event)
        return found

    def go_on(self, verb, *more):
        """The arguments that resume or roll back the latest run."""
        return [verb, "latest", "--runs-dir", str(self.root), *WHO, *more]

    def one_step(self, name, *more):
        return ["--run", name, str(self.path), "--runs-dir", str(self.root), *WHO, *more]

    @contextlib.contextmanager
    def started(self, *more, wrapper=(), **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        with subprocess.Popen([*wrapper, *RUNSHEETS, *self.arguments(*more)], **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def at_terminal(self, *more):
        return Terminal(*self.arguments(*more))

    def made(self, name):
        return (self.dir / name).exists()

    @property
    def record(self):
        return RunRecord.list(self.root, "job")[0]

    @property
    def endings(self):
        return [(each.block_id, each.verdict) for each in self.record.execution_records()]

    @property
    def notes(self):
        return {event["step"]: event.get("note") for event in self.record.events if event["type"] == "step"}

    def entries(self, kind):
        return [entry for entry in entries(self.record) if entry["type"] == kind]

    def stored(self):
        return b"".join(path.read_bytes() for path in self.root.rglob("*") if path.is_file()).decode(
            errors="replace"
        )


class Terminal:
    def __init__(self, *arguments):
        self.master, self.slave = os.openpty()
        self.resize(30, 100)
        self.modes_before = self.modes
        self.process = subprocess.Popen(
            [sys.executable, "-c", _ATTACH, *RUNSHEETS, *map(str, arguments)],
            stdin=self.slave,
            env=os.environ | {"TERM": "xterm"},
        )
        self.raw, self._seen = b"", 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self.slave)
        self.hang_up()

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;]*m", "", self.raw.decode(errors="replace")).replace("\r\n", "\n")

    @property
    def modes(self):
        return termios.tcgetattr(self.master)

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def expect(self, pattern):
        """Wait for text that comes after whatever was last expected."""
        found = self._read_until(lambda: re.compile(pattern).search(self.text, self._seen), pattern)
        self._seen = found.end()
        return found

    def send(self, keys):
        os.write(self.master, keys.encode())

    def answer(self, pattern, line=""):
        self.expect(pattern)
        self.send(f"{line}\r")

    def status(self):
        self._read_until(lambda: self.process.poll() is not None, "the end")
        while self._read(0):
            pass
        return self.process.returncode

    def _read_until(self, condition, what):
        deadline = time.monotonic() + 30
        while not (value := condition()):
            assert time.monotonic() < deadline, f"no {what!r} in:\n{self.text}"
            self._read(0.02)
        return value

    def _read(self, timeout):
        data = b""
        if select.select([self.master], [], [], timeout)[0]:
            with contextlib.suppress(OSError):
                data = os.read(self.master, 65536)
        self.raw += data
        return data
