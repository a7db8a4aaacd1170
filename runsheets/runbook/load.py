"""Load a runbook from a file or a directory, and load it again when its files change."""

import os
import threading
from pathlib import Path

from runsheets.errors import RunbookError
from runsheets.runbook.assembly import Origin
from runsheets.runbook.build import build_runbook
from runsheets.runbook.model import Runbook
from runsheets.runbook.parsed import (
    MAIN_FILE as MAIN_FILE,
    NotARunbook as NotARunbook,
    parse_runbook,
    required_title,
)
from runsheets.runbook.source import check_name, read_source
from runsheets.runbook.stamps import Stamps


def load_runbook(path: str | os.PathLike[str], *, adopt: bool = False, slug: str | None = None) -> Runbook:
    """Load a directory runbook or a markdown file. With `adopt`, any markdown file is a runbook."""
    path = Path(os.path.abspath(path))
    if not os.path.lexists(path):
        raise RunbookError(f"no such runbook: {path}")
    single_file = not os.path.isdir(path)
    if not single_file and not os.path.lexists(path / MAIN_FILE):
        raise RunbookError(f"{path} is a directory with no {MAIN_FILE}")
    if slug is None:
        own = path.parent.name if path.name == MAIN_FILE else file_stem(path.name)
        slug = own if single_file else path.name
    if adopt and single_file:
        slug = adopted_slug(slug)
    return read_runbook(Origin(path, slug, single_file, adopt), Stamps())


def read_runbook(origin: Origin, stamps: Stamps) -> Runbook:
    """`stamps` is filled even on failure, to show when to try again."""
    path, slug, single_file, adopt = origin
    main_path = path if single_file else path / MAIN_FILE
    main = read_source(main_path, main_path.name, stamps)
    title = None if adopt and single_file else required_title(main)
    _check_slug(slug)
    outline = main.outline(main.body, main.body_line)
    if title is None:
        # Imported here because most runs do not need it.
        from runsheets.runbook.adopt.load import adopt_file, find_title, flags_a_block

        title = find_title(main, outline, file_stem(path.name))
        if not flags_a_block(outline):
            return adopt_file(origin, title, main, outline)
        main.check_front_matter()
    return build_runbook(origin, parse_runbook(path, path.name, title, main, outline))


def file_stem(name: str) -> str:
    return name.removesuffix(".md.erb") if name.endswith(".md.erb") else name.removesuffix(".md")


def adopted_slug(slug: str) -> str:
    """Adopting must not need files renamed, so the name that is kept for sessions gets a suffix."""
    first, slash, rest = slug.partition("/")
    return f"{first}{'.d' if slash else '.md'}{slash}{rest}" if first.lower() == "sessions" else slug


def _check_slug(slug: str) -> None:
    """Refuse a slug that cannot name the directory of the runbook's records."""
    parts = check_name(slug).split("/")
    if parts[0].lower() == "sessions":  # Some file systems ignore case.
        raise RunbookError(f"{slug}: the name {parts[0]} is kept for the records of sessions; rename it")
    if {"", ".", ".."}.intersection(parts):
        raise RunbookError(f"'{slug}' cannot be the name of a runbook; rename it")


class Watch:
    """A path that may hold a runbook: the last version that loaded, and why a later one did not."""

    def __init__(self, origin: Origin, environment: str | None = None) -> None:
        self.origin, self._environment = origin, environment
        self.runbook: Runbook | None = None
        self.error: str | None = None  # A plain document has neither a runbook nor an error.
        self.stamps: Stamps | None = None
        self._lock = threading.Lock()

    def refresh(self) -> bool:
        """Reload if the files have changed, and return whether they had. Safe from any thread."""
        with self._lock:
            if self.stamps and not self.stamps.changed():
                return False
            stamps = Stamps()
            try:
                runbook = read_runbook(self.origin, stamps)
                self.runbook = runbook.in_environment(self._environment) if self._environment else runbook
                self.error = None
            except RunbookError as error:
                plain = isinstance(error, NotARunbook) and self.origin.single_file and not self.runbook
                self.error = None if plain else str(error)
            self.stamps = stamps
            return True


class Reloader(Watch):
    """The newest version of one runbook that loads, in the same environment."""

    runbook: Runbook

    def __init__(self, runbook: Runbook) -> None:
        origin = Origin(runbook.path, runbook.slug, runbook.single_file, runbook.adopting)
        super().__init__(origin, runbook.environment_name)
        self.runbook, self.stamps = runbook, runbook.stamps
