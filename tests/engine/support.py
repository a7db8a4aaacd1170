"""Shortcuts for driving a session."""

import json
import shutil

from runsheets import RunRecord
from tests.support import runbook_from


def steps(*blocks):
    """Markdown with one step, titled S1, S2 and so on, for each (info string, code)."""
    return "".join(f"## S{n}\n\n```{info}\n{code}\n```\n\n" for n, (info, code) in enumerate(blocks, 1))


def block(n, index=1):
    return f"{n * 10:03}-s{n}-{index}"


def opened(session, directory, *blocks, front="", inputs=None):
    """A run of a runbook made by `steps`. A bare string is a `bash run` block."""
    pairs = [("bash run", each) if isinstance(each, str) else each for each in blocks]
    return session.open(runbook_from(directory, steps(*pairs), front), inputs)


def said(run, n):
    """Run step n's block to its end, and give its output."""
    return run.execute(block(n)).wait().output()


def log_of(session):
    return (session.dir / "session.log").read_text()


def stored(root):
    """The bytes of every file under a directory, together."""
    files = [path for path in root.rglob("*") if path.is_file()]
    assert files, f"nothing is stored under {root}, so no search of it could fail"
    return b"\n".join(path.read_bytes() for path in files)


def edit_session(directory, **changes):
    path = directory / "session.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def killed(session, to):
    """A runs directory as it would be if this session's process had been killed just now."""
    with session._context.lock:
        shutil.copytree(session.root, to)
    edit_session(to / "sessions" / session.id, pid=0)
    return to


def verdict_of(run):
    """The live run's verdict, once it is seen to be what a reader of its files would make of it."""
    stored = RunRecord.load(run.record.dir).state
    stored.run.live = run.state.run.live
    assert stored.verdict == run.verdict
    return run.verdict
