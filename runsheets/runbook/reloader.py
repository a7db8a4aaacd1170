"""Keeping a runbook up to date with its files."""

import threading
from pathlib import Path

from runsheets.errors import RunbookError
from runsheets.runbook.loader import NotARunbook, read_runbook
from runsheets.runbook.model import Runbook
from runsheets.runbook.stamps import Stamps


class Watch:
    """A path that may hold a runbook: the last version that loaded, and why a later one did not."""

    def __init__(self, path: Path, slug: str, *, single_file: bool, adopt: bool) -> None:
        self.runbook: Runbook | None = None
        self.error: str | None = None  # With no runbook and no error, it is a plain document.
        self.stamps: Stamps | None = None
        self.path, self._slug, self.single_file, self._adopt = path, slug, single_file, adopt

    def refresh(self) -> bool:
        if self.stamps and not self.stamps.changed():
            return False
        stamps = Stamps()
        try:
            self.runbook = read_runbook(
                self.path, self._slug, stamps, single_file=self.single_file, adopt=self._adopt
            )
            self.error = None
        except RunbookError as error:
            plain = isinstance(error, NotARunbook) and self.single_file and not self.runbook
            self.error = None if plain else str(error)
        self.stamps = stamps
        return True


class Reloader:
    """The newest version of one runbook that loads. Safe to share between threads."""

    def __init__(self, runbook: Runbook) -> None:
        self.runbook = runbook
        self.error: str | None = None  # Why the files, as they now are, do not load.
        self._watch = Watch(
            runbook.path, runbook.slug, single_file=runbook.single_file, adopt=runbook.adopting
        )
        self._watch.runbook, self._watch.stamps = runbook, runbook.stamps
        self._lock = threading.Lock()

    def refresh(self) -> bool:
        """Whether the files have changed since the last call, or the load; `error` says if they now fail."""
        with self._lock:
            changed = self._watch.refresh()
            self.runbook, self.error = self._watch.runbook or self.runbook, self._watch.error
            return changed
