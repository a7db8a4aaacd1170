"""The runs of one runbook file, whatever slug each was recorded under, and which of them resumes which."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from runsheets import clock, limits
from runsheets.errors import RecordError
from runsheets.record import layout
from runsheets.record.files import open_stored, read_json
from runsheets.record.run import RunRecord
from runsheets.runbook import Runbook

_DAMAGE = (OSError, RecordError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
_CLOCK_SKEW = 24 * 60 * 60  # Seconds by which a file server's clock may differ from ours.


class Found(NamedTuple):
    """What the first line of a run's journal says, which is quick to read and outlives damage to the rest."""

    began: datetime
    dir: Path
    slug: str
    path: str | None = None  # The gem records none.
    resumes: tuple[str, str] | None = None
    readable: bool = True
    environment: str | None = None
    is_test: bool = False

    @property
    def name(self) -> str:
        return f"{self.slug}/{self.dir.name}"

    def is_of(self, runbook: Runbook) -> bool:
        """A runbook that has moved is known by its slug, if nothing is left at its old path."""
        with contextlib.suppress(OSError, ValueError):
            if self.path:
                return os.path.samefile(self.path, runbook.path)
        return self.slug == runbook.slug

    def counts_for(self, runbook: Runbook) -> bool:
        """Whether it is a real run of this file, in this environment. One that cannot be read may be."""
        is_alike = not self.is_test and self.environment == runbook.environment_name
        return (is_alike or not self.readable) and self.is_of(runbook)


def slugs_of(runbook: Runbook) -> list[str]:
    return _slugs(runbook.slug, runbook.path, single_file=runbook.single_file)


def _slugs(own: str, where: Path, *, single_file: bool) -> list[str]:
    """A runbook's own slug, and the one that it would have in a library at each folder above it."""
    slugs = [own]
    for path in (where, Path(os.path.realpath(where))):
        *folders, name = path.parts[1:] or ("",)
        name = name.removesuffix(".erb").removesuffix(".md") if single_file else name
        slugs += ["/".join([*folders[start:], name]) for start in range(len(folders) + 1)]
    return [slug for slug in dict.fromkeys(slugs) if slug.partition("/")[0] != layout.SESSIONS]


def read_opening(directory: Path, slug: str) -> Found | None:
    """None for a directory that holds no run, or none as yet."""
    with contextlib.suppress(*_DAMAGE), open_stored(directory / layout.JOURNAL) as file:
        entry = json.loads(file.readline(limits.RECORD_FILE))
        resumed = str(entry.get("resumes_runbook", slug)), str(entry.get("resumes"))
        resumes = resumed if "resumes" in entry else None
        found = Found(clock.parse(entry["at"]), directory, slug, str(entry["path"]), resumes)
        environment = str(entry["environment"]) if "environment" in entry else None
        return found._replace(environment=environment, is_test=bool(entry.get("test")))
    with contextlib.suppress(*_DAMAGE):
        began = clock.parse(read_json(directory / layout.RUN_JSON)["started_at"])
        return Found(began, directory, slug, readable=not os.path.lexists(directory / layout.VERSIONS))
    with contextlib.suppress(OSError):
        if os.path.lexists(directory / layout.RUN_JSON) or any((directory / layout.BLOCKS).glob("*.cmd")):
            # Not by its name, which is a time in a zone that we do not know.
            return Found(
                datetime.fromtimestamp(directory.stat().st_mtime).astimezone(),
                directory,
                slug,
                readable=False,
            )
    return None


def _directories(root: Path, slugs: Iterable[str]) -> Iterator[tuple[Path, str]]:
    for slug in slugs:
        yield from ((each, slug) for each in layout.subdirectories(layout.runbook_dir(root, slug)))


def runs_under_its_slugs(root: Path, runbook: Runbook) -> list[Found]:
    """Newest first. Some may be of another file with the same name."""
    found = (read_opening(directory, slug) for directory, slug in _directories(root, slugs_of(runbook)))
    return sorted(filter(None, found), key=lambda each: (each.began, each.dir.name), reverse=True)


def find_run(root: Path, runbook: Runbook, run_id: str) -> Found | None:
    """One session's runs can share an id, so a run of this very file comes before a namesake's."""
    found = (
        read_opening(each, slug) for slug in slugs_of(runbook) if (each := _directory(root, slug, run_id))
    )
    return max(filter(None, found), key=lambda each: each.is_of(runbook), default=None)


def _directory(root: Path, slug: str, run_id: str) -> Path | None:
    return layout.runbook_dir(root, f"{slug}/{run_id}") if layout.is_plain_name(run_id) else None


def last_worked(root: Path, runbook: Runbook, but: Path | None = None) -> RunRecord | None:
    """The file's newest run that did anything. Raise RecordError rather than pass over a damaged one."""
    for found in runs_under_its_slugs(root, runbook):
        if found.dir != but and found.counts_for(runbook):
            try:
                record = RunRecord.load(found.dir)
                if record.did_anything or record.resumes or record.damage():
                    return record
            except RecordError as error:
                raise RecordError(f"what run {found.dir.name} did is unknown: {error}") from error
    return None


def last_to_resume(root: Path, runbook: Runbook, record: RunRecord) -> Found | None:
    """The newest run that goes on from this one. Raise RecordError if a damaged one may have."""
    later = _active_since(root, slugs_of(runbook), record.started_at)
    for found in later:
        if not found.readable and found.began > record.started_at and found.is_of(runbook):
            raise RecordError(f"what run {found.dir.name} did is unknown: its journal cannot be read")
    successors = _successors(later, record)
    return successors[-1] if successors else None


def begun_after(root: Path, runbook: Runbook, record: RunRecord) -> list[Found]:
    """The later runs of the same file, in the same environment."""
    later = _active_since(root, slugs_of(runbook), record.started_at)
    return [each for each in later if each.began > record.started_at and each.counts_for(runbook)]


def resumed_by(record: RunRecord) -> list[Found]:
    """The runs that go on from this one, each from the one before. Its runbook need not be there."""
    slugs = [record.runbook]
    if record.opening:
        with contextlib.suppress(ValueError):  # A forged path may hold a NUL.
            path = Path(record.opening["path"])
            slugs = _slugs(record.runbook, path, single_file=not os.path.isdir(path))
    return _successors(_active_since(record.root, slugs, record.started_at), record)


def _active_since(root: Path, slugs: Iterable[str], time: datetime) -> list[Found]:
    since, later = time.timestamp() - _CLOCK_SKEW, []
    for directory, slug in _directories(root, slugs):
        with contextlib.suppress(OSError):
            if directory.stat().st_mtime >= since and (found := read_opening(directory, slug)):
                later.append(found)
    return later


def _successors(runs: Iterable[Found], record: RunRecord) -> list[Found]:
    by_resumed, chain = {found.resumes: found for found in runs}, []
    name = record.runbook, record.id
    while found := by_resumed.pop(name, None):
        chain.append(found)
        name = found.slug, found.dir.name
    return chain


def by_file_and_environment(runs: Iterable[Found]) -> list[list[Found]]:
    """Like `by_file`, with each environment's runs apart, and no tests."""
    groups = defaultdict(list)
    for number, of_file in enumerate(by_file(runs)):
        for each in (each for each in of_file if not each.is_test):
            groups[number, each.environment].append(each)
    return [*groups.values()]


def by_file(runs: Iterable[Found]) -> list[list[Found]]:
    """The runs of each runbook file, newest first. As in `Found.is_of`, a slug stands for a lost file."""
    runs = sorted(runs, key=lambda each: (each.began, each.dir.name), reverse=True)
    paths = {each.path for each in runs if each.path}
    real = {path: Path(os.path.realpath(path)) for path in paths if os.path.exists(path)}
    newest = {each.slug: real[each.path] for each in reversed(runs) if each.path in real}
    lost: dict[str, Path | str] = {}
    groups = defaultdict(list)
    for each in runs:
        key: Path | str = newest.get(each.slug, each.slug)
        if each.path:
            key = real.get(each.path) or lost.setdefault(each.path, key)
        groups[key].append(each)
    return [*groups.values()]
