"""Finding the runs under a runs directory, by what is on disk and never by what a record says."""

import contextlib
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from runsheets import limits
from runsheets.errors import RecordError, cause
from runsheets.history import words
from runsheets.record import clock, layout
from runsheets.record.reading import open_stored, read_json

REMOVING = ".runsheets-removing"  # Where `store` moves a directory before it deletes it.

_ID = re.compile(r"[0-9]{8}T[0-9]{6}(?=-|$)")
_RECORDS = (layout.RUN_JSON, layout.JOURNAL)
_DEEPEST = 32


class Place(NamedTuple):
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


def all_places(root: Path) -> list[Place]:
    require_root(root)
    found = []
    tops = [top for top in layout.subdirectories(root) if top.name not in (layout.SESSIONS, REMOVING)]
    folders = [(top.name, top) for top in tops]
    while folders:
        slug, folder = folders.pop()
        for directory in layout.subdirectories(folder):
            # A runbook may be named like a run, or have a slug that goes on from another's.
            inside = _names(directory)
            holds_runs = any(_ID.match(name) and has_record(f"{directory}/{name}") for name in inside)
            is_run = not inside.isdisjoint(_RECORDS) or (_ID.match(directory.name) and not holds_runs)
            if is_run:
                found.append(Place(slug, directory.name, directory))
            if (holds_runs or not is_run) and slug.count("/") < _DEEPEST:
                folders.append((f"{slug}/{directory.name}", directory))
    return found


def _names(directory: Path) -> set[str]:
    try:
        return set(os.listdir(directory))
    except OSError:
        return set()


def places_of(root: Path, runbook: str | None) -> list[Place]:
    """A runbook's runs, or those of a folder of runbooks; never an empty list for one that is named."""
    places = all_places(root)
    if runbook is None:
        return places
    slug = runbook.rstrip("/")
    exact = [place for place in places if place.slug == slug]
    if found := exact or [place for place in places if place.slug.startswith(f"{slug}/")]:
        return found
    known = f"; there are runs of {words.some(sorted({place.slug for place in places}))}" if places else ""
    raise RecordError(f"no runs of {runbook} in {root}{known}")


def time_in_id(id: str) -> datetime:
    with contextlib.suppress(ValueError):
        return clock.parse(id[:15])
    return datetime.fromtimestamp(0, UTC)


def began(directory: Path) -> tuple[datetime, str]:
    """A key to order runs by, even damaged ones. An edit of run.json cannot move a run that has a journal."""
    damage = (OSError, RecordError, ValueError, LookupError, TypeError, RecursionError)
    with contextlib.suppress(*damage), open_stored(directory / layout.JOURNAL) as file:
        return clock.parse(json.loads(file.readline(limits.RECORD_FILE))["at"]), directory.name
    with contextlib.suppress(*damage):
        return clock.parse(read_json(directory / layout.RUN_JSON)["started_at"]), directory.name
    return time_in_id(directory.name), directory.name
