"""Where things are under a runs directory, and finding the runs in it."""

import contextlib
import json
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from runsheets import clock, humanize, limits
from runsheets.errors import RecordError, cause
from runsheets.record.files import closing, open_stored, read_json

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
APPROVALS = "approvals"  # Requests to send, and answers that the run has yet to take in.
REMOVING = ".runsheets-removing"  # Where `store` moves a directory before it deletes it.

_ID = re.compile(r"[0-9]{8}T[0-9]{6}(?=-|$)")
_RECORDS = (RUN_JSON, JOURNAL)
_DEEPEST = 32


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


def session_dirs(root: Path, wanted: Callable[[str, int], bool] | None = None) -> list[Path]:
    """Every start looks at every session, so `wanted` can pass over most before they cost a `Path`.

    It gets a name, and a descriptor of the directory that holds it.
    """
    parent = runbook_dir(root, SESSIONS)
    if wanted is None or parent is None:
        return subdirectories(parent)
    try:
        with closing(os.open(parent, os.O_RDONLY | os.O_DIRECTORY)) as fd:
            paths = [parent / name for name in sorted(name for name in os.listdir(fd) if wanted(name, fd))]
    except OSError:
        return []
    return [path for path in paths if os.path.isdir(path) and not os.path.islink(path)]


class RunLocation(NamedTuple):
    slug: str
    id: str
    dir: Path

    @property
    def name(self) -> str:
        return f"{self.slug}/{self.id}"


def require_root(root: Path) -> None:
    try:
        os.scandir(root).close()
    except FileNotFoundError as error:
        raise RecordError(f"no such directory: {root}; is --runs-dir right?") from error
    except OSError as error:
        raise RecordError(f"cannot read the runs directory: {cause(error)}") from error


def has_record(directory: str | Path) -> bool:
    return any(os.path.lexists(f"{directory}/{name}") for name in _RECORDS)


def all_runs(root: Path) -> list[RunLocation]:
    require_root(root)
    found = []
    tops = [top for top in subdirectories(root) if top.name not in (SESSIONS, REMOVING)]
    folders = [(top.name, top) for top in tops]
    while folders:
        slug, folder = folders.pop()
        for directory in subdirectories(folder):
            # A runbook may be named like a run, or have a slug that goes on from another's.
            inside = _names(directory)
            holds_runs = any(_ID.match(name) and has_record(f"{directory}/{name}") for name in inside)
            is_run = not inside.isdisjoint(_RECORDS) or (_ID.match(directory.name) and not holds_runs)
            if is_run:
                found.append(RunLocation(slug, directory.name, directory))
            if (holds_runs or not is_run) and slug.count("/") < _DEEPEST:
                folders.append((f"{slug}/{directory.name}", directory))
    return found


def _names(directory: Path) -> set[str]:
    try:
        return set(os.listdir(directory))
    except OSError:
        return set()


def runs_of(root: Path, runbook: str | None, places: list[RunLocation]) -> list[RunLocation]:
    """Those of `places` that are of a runbook, or of a folder of them; never none for one that is named."""
    if runbook is None:
        return places
    slug = runbook.rstrip("/")
    exact = [place for place in places if place.slug == slug]
    if found := exact or [place for place in places if place.slug.startswith(f"{slug}/")]:
        return found
    known = f"; there are runs of {humanize.some(sorted({place.slug for place in places}))}" if places else ""
    raise RecordError(f"no runs of {runbook} in {root}{known}")


def time_in_id(id: str) -> datetime:
    with contextlib.suppress(ValueError):
        return clock.parse(id[:15])
    return datetime.fromtimestamp(0, UTC)


def began(directory: Path) -> tuple[datetime, str]:
    """A key to order runs by, even damaged ones. An edit of run.json cannot move a run that has a journal."""
    damage = (OSError, RecordError, ValueError, LookupError, TypeError, RecursionError)
    with contextlib.suppress(*damage), open_stored(directory / JOURNAL) as file:
        return clock.parse(json.loads(file.readline(limits.RECORD_FILE))["at"]), directory.name
    with contextlib.suppress(*damage):
        return clock.parse(read_json(directory / RUN_JSON)["started_at"]), directory.name
    return time_in_id(directory.name), directory.name
