"""What one server holds beside its workspace: its people, templates and tabs, and the runbook on screen."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterator

from runsheets.engine import Session, Workspace
from runsheets.history import Index
from runsheets.web.people import People, Person
from runsheets.web.render.cache import ProseCache
from runsheets.web.render.filters import create_environment

_TAB_GRACE = 2  # Seconds that a stalled tab may hold up the end.


class ServerState:
    def __init__(self, workspace: Workspace, *, on_end: Callable[[], None]) -> None:
        self.workspace, self.on_end = workspace, on_end
        self.on_screen = None if workspace.library else workspace.runbooks()[0].slug
        self.people = People()
        self.assets = f"/static/{secrets.token_hex(4)}"  # New at each start, so a browser may cache them.
        self.templates = create_environment()
        self.prose = ProseCache()
        self.history = Index(workspace.settings.runs_dir)
        self._tabs, self._tab_left = 0, threading.Condition()

    def start(self, engineer: str, why: str) -> Session:
        session = self.workspace.start(engineer, why)
        self.people.owner.name = session.record.engineer
        return session

    @contextlib.contextmanager
    def open_tab(self, person: Person, close: Callable[[], None]) -> Iterator[None]:
        with self._tab_left:
            self._tabs += 1
        person.tabs.add(close)
        self._announce_presence()
        try:
            yield
        finally:
            person.tabs.discard(close)
            self._announce_presence()
            with self._tab_left:
                self._tabs -= 1
                self._tab_left.notify_all()

    def _announce_presence(self) -> None:
        if self.people.colleagues and self.workspace.session:
            self.workspace.session.announce()

    def wait_for_tabs(self) -> None:
        """A tab disconnects once it has been sent the digests, and the server must last that long."""
        with self._tab_left:
            self._tab_left.wait_for(lambda: not self._tabs, _TAB_GRACE)

    def redact(self, text: str) -> str:
        text, session = self.people.without_tokens(text), self.workspace.session
        return session.redact(text) if session else text

    def log(self, level: str, text: str) -> None:
        if (session := self.workspace.session) and session.log.takes(level):
            session.log.write(level, ["web"], self.redact(text))
