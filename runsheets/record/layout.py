"""Where things are under a runs directory."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path

SESSIONS = "sessions"
SESSION_JSON = "session.json"
SESSION_LOG = "session.log"
SESSION_LOCK = "session.lock"
RUN_JSON = "run.json"
RUN_MD = "run.md"
JOURNAL = "record.jsonl"
BLOCKS = "blocks"
VERSIONS = "runbook"
BACKUPS = "backups"


def is_plain_name(name: object) -> bool:
    """Whether a name that a record gives can be joined to a directory without leaving it."""
    if not isinstance(name, str) or name in ("", ".", "..") or "/" in name or "\0" in name:
        return False
    try:
        return name.isascii() or bool(os.fsencode(name))
    except UnicodeEncodeError:  # JSON can spell half a surrogate pair, which no file's name holds.
        return False


def runbook_dir(root: Path, slug: str) -> Path | None:
    """Where a runbook's runs are; None for a slug that would lead elsewhere, by dots or by a link."""
    path = root
    for part in slug.split("/"):
        if not is_plain_name(part) or os.path.islink(path := path / part):
            return None
    return path


def subdirectories(path: Path | None) -> list[Path]:
    """The real directories in `path`, by name; none if it cannot be read."""
    if path is None:
        return []
    try:
        with os.scandir(path) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
    except OSError:
        return []
    return [path / name for name in names]


def session_dirs(root: Path) -> list[Path]:
    return subdirectories(runbook_dir(root, SESSIONS))


def numbered(first: str) -> Iterator[str]:
    """The ids to try, in order, until one is free."""
    yield first
    for number in itertools.count(2):
        yield f"{first}-{number}"
