"""All that one server holds: what it serves, its token, its session, and the runbook on screen."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from runsheets.config import Settings
from runsheets.engine.run import Run
from runsheets.engine.session import Session
from runsheets.errors import RunError
from runsheets.history.last_time import Index
from runsheets.runbook import Library, Reloader, Runbook
from runsheets.web.render.filters import create_environment

_FAREWELL = 2  # Seconds that a stalled tab may hold up the end.


class Desk:
    def __init__(
        self, served: Runbook | Library, settings: Settings, *, echo: int | None, on_end: Callable[[], None]
    ) -> None:
        self.settings, self.on_end = settings, on_end
        self.dir: Path = served.dir
        self.library = served if isinstance(served, Library) else None
        self._only = Reloader(served) if isinstance(served, Runbook) else None
        self.on_screen = served.slug if isinstance(served, Runbook) else None
        self.token = secrets.token_hex(16)
        self.assets = f"/static/{secrets.token_hex(4)}"  # New at each start, so a browser may cache them.
        self.templates = create_environment()
        self.history = Index(settings.runs_dir)
        self.session: Session | None = None
        self._echo = echo
        self._starting = threading.Lock()
        self._closed = False
        self._tabs, self._tab_left = 0, threading.Condition()

    @property
    def ended(self) -> bool:
        return self.session is not None and self.session.status == "ended"

    def start(self, engineer: str, why: str) -> Session:
        """Start the session, unless another tab just has."""
        with self._starting:
            if self._closed:
                raise RunError("runsheets is stopping")
            self.session = self.session or Session(
                engineer=engineer,
                why=why,
                runs_root=self.settings.runs_dir,
                runbook=self._only.runbook if self._only else None,
                library=self.library,
                log_level=self.settings.log_level,
                echo=self._echo,
            )
            return self.session

    def end(self, how: str) -> None:
        with self._starting:
            self._closed = True
        if self.session:
            self.session.end(how)

    @contextlib.contextmanager
    def open_tab(self) -> Iterator[None]:
        with self._tab_left:
            self._tabs += 1
        try:
            yield
        finally:
            with self._tab_left:
                self._tabs -= 1
                self._tab_left.notify_all()

    def wait_for_tabs(self) -> None:
        """A tab leaves once it has been told of the end, with its digests. The server must last that long."""
        with self._tab_left:
            self._tab_left.wait_for(lambda: not self._tabs, _FAREWELL)

    def run_for(self, slug: str | None) -> Run | None:
        return self.session.run_for(slug) if self.session and slug else None

    def runbooks(self) -> list[Runbook]:
        """Every runbook that loads, as last read."""
        if self.library:
            return [entry.runbook for entry in self.library.entries if entry.runbook]
        return [self._only.runbook] if self._only else []

    def refresh(self) -> None:
        if self.library:
            read = [(entry.slug, entry.error) for entry in self.library.refresh()]
        else:
            read = (
                [(self._only.runbook.slug, self._only.error)] if self._only and self._only.refresh() else []
            )
        for slug, error in read:
            if self.run_for(slug):
                continue  # A run tells the log of its own runbook.
            if error:
                self.log("error", f"{slug} no longer loads: {error}", "session")
            else:
                self.log("debug", f"reloaded {slug}: its files changed", "session")

    def find(self, slug: str, *, fresh: bool = True) -> tuple[Runbook | None, str | None]:
        """The last version of a runbook that loaded, and why its files do not load now, if they do not."""
        if run := self.run_for(slug):
            if fresh:
                run.refresh()
            return run.runbook, run.reloader.error
        if fresh:
            self.refresh()
        if self.library and (entry := self.library.find(slug)):
            return entry.runbook, entry.error
        if self._only and self._only.runbook.slug == slug:
            return self._only.runbook, self._only.error
        return None, None

    def redact(self, text: str) -> str:
        text = text.replace(self.token, "[token]")
        return self.session.redact(text) if self.session else text

    def log(self, level: str, text: str, tag: str = "web") -> None:
        if self.session and self.session.log.takes(level):
            self.session.log.write(level, [tag], self.redact(text))
