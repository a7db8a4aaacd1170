"""A library: find the runbooks under a directory, and keep them loaded."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from runsheets.errors import RunbookError, cause
from runsheets.runbook.assembly import Origin
from runsheets.runbook.load import MAIN_FILE, Watch, adopted_slug, file_stem, load_runbook
from runsheets.runbook.model import Runbook
from runsheets.runbook.search import Result, search_runbooks

MAX_DEPTH = 16


@dataclass(frozen=True)
class Entry:
    """A runbook of a library. When `error` is set, `runbook` is the last version that loaded, if any."""

    slug: str
    path: Path
    single_file: bool
    runbook: Runbook | None
    error: str | None

    @property
    def name(self) -> str:
        return self.slug.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.slug.rpartition("/")[0]

    @property
    def title(self) -> str:
        return self.runbook.title if self.runbook else self.name


@dataclass(frozen=True)
class Folder:
    slug: str  # Empty for the library itself.
    name: str
    readme: Path | None
    entries: tuple[Entry, ...]
    folders: tuple[Folder, ...]

    def walk(self) -> Iterator[Folder]:
        """This folder and all those under it."""
        yield self
        for folder in self.folders:
            yield from folder.walk()


@dataclass
class _Listing:
    """One directory of a library."""

    path: str
    name: str
    is_runbook: bool = False  # A directory runbook is not searched further.
    error: str | None = None
    readme: str | None = None
    files: list[str] = field(default_factory=list)
    directories: list[_Listing] = field(default_factory=list)


class Library:
    """Safe to share between threads: a refresh replaces `tree` and `entries`, and never alters them."""

    def __init__(self, directory: Path, *, adopt: bool = False) -> None:
        self.dir = directory
        self.adopt = adopt
        self._lock = threading.Lock()
        self._watches: dict[tuple[str, str], Watch] = {}
        self._listing = _discover(str(directory), adopt=adopt)
        if self._listing.error:
            raise RunbookError(self._listing.error)
        self._read()

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, adopt: bool = False) -> Library:
        return cls(Path(os.path.abspath(path)), adopt=adopt)

    def find(self, slug: str) -> Entry | None:
        return self._by_slug.get(slug)

    def folder(self, slug: str) -> Folder | None:
        return next((folder for folder in self.tree.walk() if folder.slug == slug), None)

    def search(self, query: str) -> list[Result]:
        return search_runbooks((entry.runbook for entry in self.entries if entry.runbook), query)

    def refresh(self) -> list[Entry]:
        """Reload what has changed, and return those entries. One with an `error` did not load."""
        with self._lock:
            listing = _discover(str(self.dir), adopt=self.adopt)
            # If the directory is unreadable, keep the old listing, so that each runbook reports an error.
            if not listing.error:
                self._listing = listing
            return self._read()

    def _read(self) -> list[Entry]:
        scan = _Scan(self._watches, self.adopt)
        tree = scan.folder(self._listing, "")
        entries = [entry for folder in tree.walk() for entry in folder.entries]
        # When a file and a directory share a slug, the directory sorts last and so wins below.
        entries.sort(key=lambda entry: (entry.slug, not entry.single_file))
        self._by_slug: dict[str, Entry] = {entry.slug: entry for entry in entries}
        self._watches, self.tree, self.entries = scan.watches, tree, entries
        return scan.changed


class _Scan:
    """One pass over a library, which loads only what is new or edited."""

    def __init__(self, earlier: dict[tuple[str, str], Watch], adopt: bool) -> None:
        self._earlier, self._adopt = earlier, adopt
        self.watches: dict[tuple[str, str], Watch] = {}
        self.changed: list[Entry] = []

    def folder(self, listing: _Listing, slug: str) -> Folder:
        prefix = f"{slug}/" if slug else ""
        entries, folders = [], []
        for child in listing.directories:
            own = prefix + child.name
            if self._adopt and not child.is_runbook:
                own = adopted_slug(f"{own}/").removesuffix("/")
            if child.error:
                entries.append(Entry(_printable(own), Path(child.path), False, None, child.error))
            elif child.is_runbook:
                entries.append(self._entry(child.path, own, single_file=False))
            elif (folder := self.folder(child, own)).entries or folder.folders:
                folders.append(folder)
        taken = {each.name for each in entries} | {each.name for each in folders}
        for name in listing.files:
            # Adopting must not need files renamed, so an adopted file whose name clashes keeps its suffix.
            stem = name if self._adopt and file_stem(name) in taken else file_stem(name)
            stem = adopted_slug(stem) if self._adopt and not prefix else stem
            entry = self._entry(
                os.path.join(listing.path, name), prefix + stem, single_file=True, clash=stem in taken
            )
            if entry.runbook or entry.error:
                entries.append(entry)
                taken.add(stem)
        entries.sort(key=lambda entry: (entry.title.lower(), entry.name))
        folders.sort(key=lambda folder: (folder.name.lower(), folder.name))
        readme = Path(listing.readme) if listing.readme else None
        return Folder(_printable(slug), _printable(listing.name), readme, tuple(entries), tuple(folders))

    def _entry(self, path: str, slug: str, *, single_file: bool, clash: bool = False) -> Entry:
        watch = self._earlier.get((path, slug))
        if not watch or watch.origin.single_file != single_file:
            watch = Watch(Origin(Path(path), slug, single_file, self._adopt))
        self.watches[path, slug] = watch
        changed = watch.refresh()
        runbook, error = watch.runbook, watch.error
        if clash and (runbook or error):
            runbook, error = None, f"another runbook or a folder here already has the name {slug}; rename one"
        entry = Entry(_printable(slug), watch.origin.path, single_file, runbook, error and _printable(error))
        if changed and (runbook or error):
            self.changed.append(entry)
        return entry


def _printable(text: str) -> str:
    """Replace bytes that are not UTF-8, so that one bad name cannot break the page that lists it."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def load_path(path: str | os.PathLike[str], *, adopt: bool = False) -> Runbook | Library:
    """What a path on the command line means: a runbook, or else a library that holds at least one."""
    if not os.path.isdir(path) or _is_directory_runbook(os.fspath(path), adopt=adopt):
        return load_runbook(path, adopt=adopt)
    library = Library.load(path, adopt=adopt)
    if not library.entries:
        advice = (
            "it holds no markdown" if adopt else "a runbook needs front matter with a title, or use --adopt"
        )
        raise RunbookError(f"no runbooks found in {library.dir}: {advice}")
    return library


def _discover(root: str, *, adopt: bool) -> _Listing:
    return _list(_Listing(root, os.path.basename(root)), (os.path.realpath(root),), adopt)


def _is_directory_runbook(path: str, *, adopt: bool) -> bool:
    """With `adopt`, a `runbook.md` with no `steps` directory beside it is an ordinary file."""
    if not os.path.lexists(os.path.join(path, MAIN_FILE)):
        return False
    return not adopt or os.path.isdir(os.path.join(path, "steps"))


def is_record(has: Callable[[str], bool]) -> bool:
    """Whether a directory is a run's or a session's, by the files that it has."""
    pairs = ("run.json", "run.md"), ("session.json", "session.log")
    return has("record.jsonl") or any(all(map(has, pair)) for pair in pairs)


def _list(listing: _Listing, ancestors: tuple[str, ...], adopt: bool) -> _Listing:
    """`ancestors` are real paths, ending with the listing's own."""
    try:
        with os.scandir(listing.path) as scan:
            found = {item.name: item for item in scan if not item.name.startswith(".")}
    except OSError as error:
        listing.error = f"the folder cannot be read: {cause(error)}"
        return listing
    if is_record(found.__contains__):
        return listing  # A run's record holds copies of a runbook.
    if adopt:
        found.pop("node_modules", None)  # It holds thousands of third-party READMEs.
    for name, item in sorted(found.items()):
        if _is_directory(item):
            real = os.path.realpath(item.path) if item.is_symlink() else os.path.join(ancestors[-1], name)
            if _is_directory_runbook(item.path, adopt=adopt):
                listing.directories.append(_Listing(item.path, name, is_runbook=True))
            elif real not in ancestors and len(ancestors) <= MAX_DEPTH:
                listing.directories.append(_list(_Listing(item.path, name), (*ancestors, real), adopt))
            continue
        is_readme = name.lower() == "readme.md"
        if is_readme and not listing.readme:
            listing.readme = item.path
        if name.endswith((".md", ".md.erb")) if adopt else name.endswith(".md") and not is_readme:
            listing.files.append(name)
    return listing


def _is_directory(item: os.DirEntry[str]) -> bool:
    try:
        return item.is_dir()
    except OSError:  # A link to itself, or into a directory that we may not read.
        return False
