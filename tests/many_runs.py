"""A runs directory with a long past, made by copying a few real runs."""

import json
import os
import re
from datetime import timedelta

from runsheets import Session, clock
from runsheets.record.journal import line_digest
from tests.support import runbook_from

_STEPS = "".join(f'## Part {k}\n```bash run\necho ok; test "$BREAK" != {k}\n```\n' for k in range(5))
_INPUTS = "inputs:\n  - name: BREAK\n    default: none"
_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d")


def five_steps(directory):
    return runbook_from(directory, _STEPS, _INPUTS)


def real_run(root, runbook, *, fails=False, steps=5):
    """In a session of its own. One that fails does so in its third step, and stops there."""
    with Session(engineer="ann", why="nightly", runs_root=root) as session:
        run = session.open(runbook, inputs={"BREAK": "2" if fails else "none"})
        for step in runbook.steps[: 2 if fails else steps]:
            run.execute(step.blocks[0].id).wait()
            run.mark_step(step.slug)
        if fails:
            run.execute(runbook.steps[2].blocks[0].id).wait()
    return run.record


def fill(root, runbook, count, apart=timedelta(minutes=10)):
    """Add past runs, each with its session and all its files. Every tenth failed."""
    passed, failed = (
        _Original(real_run(root.with_name(f"{root.name}-{fails}"), runbook, fails=fails))
        for fails in (False, True)
    )
    for number in range(1, count + 1):
        (passed if number % 10 else failed).copy(root, number * apart)


class _Original:
    def __init__(self, record):
        self.record = record
        paths = (path for path in sorted(record.root.rglob("*")) if path.is_file())
        self.files = {str(path.relative_to(record.root)): path.read_bytes() for path in paths}

    def copy(self, root, earlier):
        began = self.record.started_at - earlier
        old, new, directories = self.record.id, f"{began:%Y%m%dT%H%M%S}", set()

        def moved(found):
            return clock.stamp(clock.parse(found[0].decode()) - earlier).encode()

        for name, original in self.files.items():
            path = f"{root}/{name.replace(old, new)}"
            if (directory := os.path.dirname(path)) not in directories:
                os.makedirs(directory, exist_ok=True)
                directories.add(directory)
            data = _TIME.sub(moved, original.replace(old.encode(), new.encode()))
            with open(path, "wb") as file:
                file.write(_chained(data) if name.endswith(".jsonl") else data)
        for directory in directories:
            os.utime(directory, (began.timestamp(), began.timestamp()))


def _chained(journal):
    lines = []
    for line in journal.splitlines():
        previous = json.dumps(line_digest(lines[-1]) if lines else None)
        lines.append(re.sub(rb'(?<="prev":)[^,]+', previous.encode(), line, count=1) + b"\n")
    return b"".join(lines)
