"""Real runs to ask about, and the command without the cost of a process."""

import json
import signal
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

from click.testing import CliRunner

from runsheets import Session
from runsheets.cli.main import main
from runsheets.record.journal import line_digest
from tests.support import runbook_from, until

JOB = """
## Greet
```bash run
printf '\\033[32mhello\\033[0m %s <b>\\n' "$WHO"
```
## Break
```bash run
no-such-program
```
## Check
```bash run
echo lag 5
```
```text expect
lag 0
```
## Tell
```bash terminal
echo by hand
```
"""
INPUTS = "inputs:\n  - name: WHO\n    default: the-world"

_KILLED = """
import sys
from runsheets import Runbook, Session
runbook = Runbook.load(sys.argv[2])
run = Session(engineer="on-call", why="to be killed", runs_root=sys.argv[1]).open(runbook)
for block in runbook.blocks:
    run.execute(block).wait()
"""


class Result(NamedTuple):
    status: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def json(self):
        return json.loads(self.raw)


def cli(*arguments, input=None):
    argv = ["runsheets", *map(str, arguments)]
    with CliRunner().isolation(input) as (out, err, _), mock.patch.object(sys, "argv", argv):
        try:
            main()
        except SystemExit as ending:
            sys.stderr.flush()
            return Result(ending.code, out.getvalue(), err.getvalue().decode())
    raise AssertionError("main returned")


def refused(result, text):
    assert (result.status, result.raw, result.err.count("\n")) == (1, b"", 1), result
    assert text in result.err


def work_through(run):
    for step in run.runbook.steps:
        for block in step.blocks:
            if block.executable:
                run.execute(block.id).wait()
            elif block.kind == "terminal":
                run.acknowledge(block.id, "posted in the channel")
        run.mark_step(step.slug, note=f"remark on {step.title}")


def make_run(root, body=JOB, *, name="job", engineer="on-call", inputs=None):
    runbook = runbook_from(root.parent, body, INPUTS, name)
    with Session(engineer=engineer, why="INC-42", runs_root=root) as session:
        work_through(run := session.open(runbook, inputs))
    return run


def one_block(code):
    return f"## Only\n```bash run\n{code}\n```\n"


def killed_run(root, attributes="", code="true"):
    """The directory of a run whose process was killed during its only block."""
    body = f"## Hang\n{attributes}\n```bash run\n{code}; echo begun; sleep 99\n```\n"
    runbook = runbook_from(root.parent, body, name="killed")
    before = set(root.glob("killed/*/blocks/*.out"))
    with subprocess.Popen([sys.executable, "-c", _KILLED, root, runbook.path]) as process:
        try:
            (out,) = until(
                lambda: {p for p in root.glob("killed/*/blocks/*.out") if p.stat().st_size} - before
            )
        finally:
            process.send_signal(signal.SIGKILL)
    return out.parent.parent


def snapshot(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rewrite_journal(run_dir, change):
    """Change the entries and mend the chain, as someone who forges a whole record would."""
    path = run_dir / "record.jsonl"
    entries, previous, lines = [json.loads(line) for line in path.read_bytes().splitlines()], None, []
    change(entries)
    for seq, entry in enumerate(entries, 1):
        lines.append(json.dumps(entry | {"seq": seq, "prev": previous}).encode() + b"\n")
        previous = line_digest(lines[-1])
    path.write_bytes(b"".join(lines))
