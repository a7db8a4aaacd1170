"""What git knows, where there is a git."""

import os
import subprocess
from pathlib import Path


def _ask(*arguments: str, cwd: Path | None = None) -> str | None:
    try:
        answer = subprocess.run(
            ["git", *arguments], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return answer.stdout.decode(errors="replace").strip() or None if answer.returncode == 0 else None


def commit_of(directory: Path) -> str | None:
    if any(os.path.exists(folder / ".git") for folder in (directory, *directory.parents)):
        return _ask("rev-parse", "--verify", "HEAD", cwd=directory)
    return None


def likely_engineer() -> str:
    """A name to offer when asking who is there."""
    return _ask("config", "user.name") or os.environ.get("USER", "")
