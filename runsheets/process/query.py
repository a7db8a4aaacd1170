"""Ask a program a question, and wait a limited time for the answer."""

import json
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from runsheets import humanize
from runsheets.errors import TargetError, cause

TIME_LIMIT = 60.0


def ask(argv: list[str], directory: Path, env: Mapping[str, str] | None = None) -> str:
    """Return its stdout. It has no stdin and no terminal, so it cannot wait at a prompt."""
    try:
        process = subprocess.Popen(
            argv,
            cwd=directory,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise TargetError(f"cannot run {argv[0]} ({cause(error)})") from error
    with process:
        try:
            out, err = process.communicate(timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            raise TargetError(f"{argv[0]} gave no answer in {TIME_LIMIT:g}s") from None
        finally:
            if process.returncode is None:  # Not reaped, so the group is still its own.
                with suppress(OSError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise TargetError(f"{argv[0]} failed: {_reason(err) or f'status {process.returncode}'}")
    return out


@contextmanager
def ask_json(argv: list[str], directory: Path, env: Mapping[str, str] | None = None) -> Iterator[Any]:
    """Read the answer inside the `with`, where one of the wrong shape becomes a TargetError."""
    text = ask(argv, directory, env)
    try:
        yield json.loads(text)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise TargetError(f"the answer from {argv[0]} is not in its usual form") from None


def _reason(stderr: str) -> str:
    """One line only: Ansible goes on to quote the inventory, which may hold a password."""
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    errors = [line for line in lines if line.lower().lstrip("[").startswith("error")]
    return humanize.clip((errors or lines or [""])[-1], 400)
