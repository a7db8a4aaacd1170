"""Who is acting, and what git knows of them and of a runbook."""

import os
import subprocess
from pathlib import Path
from typing import Literal, NamedTuple, cast

from runsheets import limits
from runsheets.errors import InputError
from runsheets.record.entries import By
from runsheets.record.people import author_of, is_assistant

Via = Literal["cli", "page", "api", "mcp"]


class Operator(NamedTuple):
    name: str
    via: Via = "api"

    @classmethod
    def from_dict(cls, by: By) -> "Operator":
        return cls(by["name"], cast(Via, by["via"]))

    @property
    def is_assistant(self) -> bool:
        """Then `name` is the person whom it acts for."""
        return is_assistant(self.to_dict())

    @property
    def label(self) -> str:
        return author_of(self.to_dict())

    def to_dict(self) -> By:
        return {"name": self.name, "via": self.via}


def clean_name(text: str) -> str:
    """A colleague's name, as it goes on record."""
    name = " ".join(text.split())
    if not (name and name.isprintable() and len(name) <= limits.NAME):
        raise InputError(f"a name is needed, of up to {limits.NAME} characters that can be printed")
    return name


def _git(*arguments: str, cwd: Path | None = None) -> str | None:
    try:
        answer = subprocess.run(
            ["git", *arguments], cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return answer.stdout.decode(errors="replace").strip() or None if answer.returncode == 0 else None


def commit_of(directory: Path) -> str | None:
    if any(os.path.exists(folder / ".git") for folder in (directory, *directory.parents)):
        return _git("rev-parse", "--verify", "HEAD", cwd=directory)
    return None


def likely_engineer() -> str:
    """A name to offer when asking who is there."""
    return _git("config", "user.name") or os.environ.get("USER", "")
