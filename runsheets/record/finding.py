"""The runs of one runbook file, whatever slug each was recorded under, and which of them resumes which."""

import contextlib
import json
import os
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from runsheets import clock, limits
from runsheets.errors import RecordError
from runsheets.record import layout
from runsheets.record.files import closing, open_stored, read_json
from runsheets.record.run import RunRecord
from runsheets.runbook import Runbook

_DAMAGE = (OSError, RecordError, ValueError, LookupError, TypeError, AttributeError, RecursionError)
_CLOCK_SKEW = 24 * 60 * 60  # Seconds by which a file server's clock may differ from ours.
_FIRST_SPAN = 60 * 60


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


class Listing:
    """Finds recent runs without opening old ones: no run began after its directory was last modified.

    Each question lists the directories again, and so sees a new run, but looks at each only once.
    So it is for one task, and not to be kept.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._modified: dict[str, dict[str, float]] = {}  # By slug and name.
        self._openings: dict[tuple[str, str], Found] = {}

    def since(self, slugs: Iterable[str], time: datetime) -> list[Found]:
        """Every run that began at `time` or later, and some that began before."""
        return self._take(self._list(slugs), time.timestamp())

    def newest_first(self, slugs: Iterable[str]) -> Iterator[Found]:
        unread, waiting, span = self._list(slugs), list[Found](), _FIRST_SPAN
        while newest := [max(times.values()) for times in unread.values() if times]:
            since, span = max(newest) - span, span * 4
            waiting = sorted([*waiting, *self._take(unread, since)], key=_order)
            while waiting and waiting[-1].began.timestamp() >= since:
                yield waiting.pop()
        yield from reversed(waiting)

    def _list(self, slugs: Iterable[str]) -> dict[str, dict[str, float]]:
        listed = {}
        for slug in slugs:
            parent = layout.runbook_dir(self.root, slug)
            times = _modified(parent, self._modified.get(slug, {})) if parent else {}
            self._modified[slug], listed[slug] = times, times.copy()
        return listed

    def _take(self, unread: dict[str, dict[str, float]], since: float) -> list[Found]:
        """Read those that may have begun at `since` or later, and take them out of `unread`."""
        since -= _CLOCK_SKEW
        # A name is a time too, and it outlasts a copy that sets the directory's time back.
        id = f"{datetime.fromtimestamp(min(max(since, 0), clock.now().timestamp())):%Y%m%dT%H%M%S}"
        found = []
        for slug, times in unread.items():
            for name in sorted([name for name, time in times.items() if time >= since or name >= id]):
                del times[name]
                found.append(self._read(slug, name))
        return [*filter(None, found)]

    def _read(self, slug: str, name: str) -> Found | None:
        found = self._openings.get((slug, name)) or read_opening(self.root / slug / name, slug)
        if found and found.path:  # The first line of a journal never changes.
            self._openings[slug, name] = found
        return found


def _modified(parent: Path, known: dict[str, float]) -> dict[str, float]:
    """When each real directory in `parent` was last modified, by name."""
    times = {}
    with contextlib.suppress(OSError), closing(os.open(parent, os.O_RDONLY | os.O_DIRECTORY)) as fd:
        names = os.listdir(fd)
        if names == list(known):
            return known
        for name in names:
            try:
                if name in known:
                    times[name] = known[name]
                elif stat.S_ISDIR((status := os.lstat(name, dir_fd=fd)).st_mode):
                    times[name] = status.st_mtime
            except OSError:
                continue
    return times


def _order(found: Found) -> tuple[datetime, str]:
    return found.began, found.dir.name


def find_run(root: Path, runbook: Runbook, run_id: str) -> Found | None:
    """One session's runs can share an id, so a run of this very file comes before a namesake's."""
    found = (
        read_opening(each, slug) for slug in slugs_of(runbook) if (each := _directory(root, slug, run_id))
    )
    return max(filter(None, found), key=lambda each: each.is_of(runbook), default=None)


def _directory(root: Path, slug: str, run_id: str) -> Path | None:
    return layout.runbook_dir(root, f"{slug}/{run_id}") if layout.is_plain_name(run_id) else None


def last_worked(runs: Listing, runbook: Runbook, but: Path | None = None) -> RunRecord | None:
    """The file's newest run that did anything. Raise RecordError rather than pass over a damaged one."""
    for found in runs.newest_first(slugs_of(runbook)):
        if found.dir != but and found.counts_for(runbook):
            try:
                record = RunRecord.load(found.dir)
                if record.did_anything or record.resumes or record.damage():
                    return record
            except RecordError as error:
                raise RecordError(f"what run {found.dir.name} did is unknown: {error}") from error
    return None


def last_to_resume(runs: Listing, runbook: Runbook, record: RunRecord) -> Found | None:
    """The newest run that goes on from this one. Raise RecordError if a damaged one may have."""
    later = runs.since(slugs_of(runbook), record.started_at)
    for found in later:
        if not found.readable and found.began > record.started_at and found.is_of(runbook):
            raise RecordError(f"what run {found.dir.name} did is unknown: its journal cannot be read")
    successors = _successors(later, record)
    return successors[-1] if successors else None


def begun_after(runs: Listing, runbook: Runbook, record: RunRecord) -> list[Found]:
    """The later runs of the same file, in the same environment."""
    later = runs.since(slugs_of(runbook), record.started_at)
    return [each for each in later if each.began > record.started_at and each.counts_for(runbook)]


def resumed_by(record: RunRecord) -> list[Found]:
    """The runs that go on from this one, each from the one before. Its runbook need not be there."""
    slugs = [record.runbook]
    if record.opening:
        with contextlib.suppress(ValueError):  # A forged path may hold a NUL.
            path = Path(record.opening["path"])
            slugs = _slugs(record.runbook, path, single_file=not os.path.isdir(path))
    return _successors(Listing(record.root).since(slugs, record.started_at), record)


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
    runs = sorted(runs, key=_order, reverse=True)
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
