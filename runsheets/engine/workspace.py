"""A runbook or library that is kept up to date with its files, and the session that works on it."""

import threading
from pathlib import Path

from runsheets.config import Settings
from runsheets.engine.identity import Operator, Via
from runsheets.engine.plan import Selection
from runsheets.engine.questions import Policy
from runsheets.engine.run import Run
from runsheets.engine.session import Session, start_session
from runsheets.engine.walk import Walk
from runsheets.errors import RunError
from runsheets.runbook import BLANK, Library, Reloader, Runbook, blank_runbook

_RELOAD = "this page loaded; reload the page"


class Workspace:
    """For a front end that stays up, and answers many requests at once."""

    def __init__(self, served: Runbook | Library, settings: Settings, *, via: Via, echo: int | None) -> None:
        self.settings = settings
        self.dir: Path = served.dir
        self.library = served if isinstance(served, Library) else None
        self.session: Session | None = None
        self._only = Reloader(served) if isinstance(served, Runbook) else None
        self._via, self._echo, self._directory = via, echo, Path.cwd()
        self._starting = threading.Lock()
        self._closed = False
        self._wanted: dict[str, tuple[Runbook, int]] = {}  # Each with the number of runs at the time.

    @property
    def ended(self) -> bool:
        return self.session is not None and self.session.status == "ended"

    @property
    def blank(self) -> Runbook:
        """What a run with no runbook has in its place. A runbook of the library may have the usual slug."""
        slug = BLANK
        while self.library and self.library.find(slug):
            slug += "-run"
        return blank_runbook(self._directory, slug=slug)

    def start(self, engineer: str, why: str) -> Session:
        """Start the session, unless another request just has."""
        with self._starting:
            if self._closed:
                raise RunError("runsheets is stopping")
            served = self._only.runbook if self._only else self.library
            self.session = self.session or start_session(
                self.settings, engineer, why, served, self._via, self._echo, commands=self.settings.commands
            )
            return self.session

    def end(self, how: str) -> None:
        with self._starting:
            self._closed = True
        if self.session:
            self.session.end(how)

    def walk(self, run: Run, selection: Selection, version: str, by: Operator | None = None) -> Walk:
        """Start a walk on a thread of its own. `version` is the runbook as the operator saw it."""
        run.refuse_after_broken_edit()
        plan = run.plan(selection, attended=True)
        if plan.runbook.version != version:
            since = "it was read; read it again" if by and by.is_assistant else _RELOAD
            raise RunError(f"the runbook changed on disk since {since}")
        if all(planned.only_text for planned in plan.steps):
            raise RunError("there is nothing left to run from here")
        policy = Policy(attended=True, keep_going=selection.checks, follow_edits=True)
        walk = run.start_walk(plan, policy, by=by)
        threading.Thread(target=walk.run_to_end, name="runsheets-walk", daemon=True).start()
        return walk

    def ask_to_open(self, runbook: Runbook) -> None:
        """For an assistant: ask the person to open a run of the runbook, in its environment."""
        assert self.session
        self._wanted = self._wanted | {runbook.slug: (runbook, len(self.session.runs))}
        self._log("info", f"the assistant asks for a run of {runbook.slug} in {runbook.environment_name}")
        self.session.announce()

    @property
    def wanted(self) -> list[Runbook]:
        """Those that an assistant has asked for, and that nobody has opened since."""
        opened = [run.slug for run in self.session.runs] if self.session else []
        return [runbook for slug, (runbook, since) in self._wanted.items() if slug not in opened[since:]]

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
                continue  # An open run logs its own reloads.
            if error:
                self._log("error", f"{slug} no longer loads: {error}")
            else:
                self._log("debug", f"reloaded {slug}: its files changed")

    def find(self, slug: str, *, fresh: bool = True) -> tuple[Runbook | None, str | None]:
        """The last version of a runbook that loaded, and why its files do not load now, if they do not."""
        if run := self.run_for(slug):
            if fresh:
                run.refresh()
            return run.runbook, run.load_error
        if fresh:
            self.refresh()
        if self.library and (entry := self.library.find(slug)):
            return entry.runbook, entry.error
        if self.library and slug.startswith(BLANK) and slug == self.blank.slug:
            return self.blank, None
        if self._only and self._only.runbook.slug == slug:
            return self._only.runbook, self._only.error
        return None, None

    def _log(self, level: str, text: str) -> None:
        if self.session:
            self.session.log.write(level, ["session"], self.session.redact(text))
