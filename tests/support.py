"""Helpers that tests of every layer share."""

import importlib.util
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil

from runsheets import Runbook
from runsheets.record.journal import read_journal

PROJECT = Path(__file__).parent.parent
GEM = PROJECT / "tests" / "data" / "gem"
EXAMPLES = PROJECT / "examples"
RUNSHEETS = [sys.executable, "-m", "runsheets"]
WEB_STACK = {"jinja2", "nh3", "pygments", "runsheets.web", "starlette", "uvicorn"}


def write(path, text):
    """Write dedented text, making the folders on the way."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def until(condition, timeout=30):
    """Wait for a condition to hold, and give its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout}s: {condition}"
        time.sleep(0.01)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def runbook_from(directory, body, front="", name="job"):
    """Load a single-file runbook with this body, and these lines of front matter beside its title."""
    front = textwrap.dedent(front).strip()
    path = write(directory / f"{name}.md", f"---\ntitle: Job\n{front}\n---\n\n{textwrap.dedent(body)}")
    return Runbook.load(path)


def runsheets(*arguments, **options):
    """Run the real program to its end."""
    options = {"stdin": subprocess.DEVNULL, **options} if "input" not in options else options
    return subprocess.run([*RUNSHEETS, *map(str, arguments)], capture_output=True, text=True, **options)


def imported_by(code, modules):
    """Which of these modules a new Python has imported once it has run the code."""
    # A module that was renamed would never be among them, whatever the code did.
    assert [name for name in modules if not importlib.util.find_spec(name)] == []
    script = f"{code}\nimport sys; print(*sys.modules)"
    return set(modules) & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def entries(record):
    """A run's journal as it is on disk now."""
    return read_journal(record.dir).entries
