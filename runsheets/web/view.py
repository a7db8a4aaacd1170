"""What a template is given: the session, any runbook and its run, and methods that render their parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial
from urllib.parse import quote, urlencode

from markupsafe import Markup

from runsheets.engine import Execution, Resumption, plan_resumption
from runsheets.errors import Error
from runsheets.history import LastTime, Past
from runsheets.runbook import Block, Runbook, Step, step_name
from runsheets.web.render import markdown
from runsheets.web.render.links import Links
from runsheets.web.state import ServerState

# Regions are the parts of a page that update themselves. Each is named `MACRO:KEY`; see templates/regions/.
_EXECUTION_REGIONS = ("status", "result")
BLOCK_REGIONS = (*_EXECUTION_REGIONS, "outdated", "needs", "facts", "copies")
_STEP_REGIONS = ("step_state", "doubts", "decision")
_RUNBOOK_REGIONS = ("steps", "progress", "inputs", "input_fields", "remembered", "checked", "unfinished")
_SESSION_REGIONS = ("alerts", "running", "notes", "runs")


def page_url(path: str, slug: str | None = None, **query: object) -> str:
    fields = ({"runbook": slug} if slug else {}) | query
    return quote(path, errors="replace") + (f"?{urlencode(fields, errors='replace')}" if fields else "")


def step_path(runbook: Runbook, slug: str) -> str:
    return "/" if slug == runbook.landing.slug else f"/steps/{slug}"


class View:
    def __init__(
        self, server: ServerState, runbook: Runbook | None = None, shown: Mapping[str, str] | None = None
    ) -> None:
        """`shown` has the fingerprint of each block on a page that is already open."""
        self.server, self.workspace, self.runbook = server, server.workspace, runbook
        self.session, self.library = self.workspace.session, self.workspace.library
        self.run = self.workspace.run_for(runbook.slug) if runbook else None
        self._shown = shown or {}

    def url(self, path: str, runbook: Runbook | None = None, **query: object) -> str:
        """In a library a link names its runbook, so that each tab stays on its own."""
        runbook = runbook or self.runbook
        return page_url(path, runbook.slug if runbook and self.library else None, **query)

    def step_url(self, slug: str, runbook: Runbook | None = None) -> str:
        runbook = runbook or self.runbook
        return self.url(step_path(runbook, slug) if runbook else "/", runbook)

    def block_url(self, block: Block, runbook: Runbook | None = None) -> str:
        return f"{self.step_url(block.step, runbook)}#rs:{quote(block.id)}"

    def shares_title(self, runbook: Runbook) -> bool:
        return self._titles[runbook.title.casefold()] > 1

    def name_of(self, runbook: Runbook) -> str:
        """The runbook's title, with its slug if another in the library has that title too."""
        return f"{runbook.title} ({runbook.slug})" if self.shares_title(runbook) else runbook.title

    @cached_property
    def _titles(self) -> Counter[str]:
        return Counter(each.title.casefold() for each in self.workspace.runbooks())

    def lasting_id(self, subject: Step | Block) -> str:
        """A name for a step or a block that stays the same when steps are renumbered, if it has one."""
        slug, id = (subject.step, subject.id) if isinstance(subject, Block) else (subject.slug, subject.slug)
        return step_name(id) if self._has_own_name(slug) else id

    def _has_own_name(self, slug: str) -> bool:
        names = [step_name(each) for each in self.runbook.documents] if self.runbook else []
        return names.count(step_name(slug)) == 1

    @property
    def stamp(self) -> str:
        """Changes when a page of this runbook has to be loaded again."""
        return f"{self.runbook.version}{'+' if self.run else ''}" if self.runbook else ""

    @property
    def load_error(self) -> str | None:
        return self.workspace.find(self.runbook.slug, fresh=False)[1] if self.runbook else None

    @property
    def next_step(self) -> Step | None:
        steps = self.runbook.steps if self.runbook else ()
        return next((step for step in steps if not (self.run and self.run.state.mark(step.slug))), None)

    def latest_of(self, blocks: list[Block]) -> list[Execution]:
        return [latest for block in blocks if self.run and (latest := self.run.latest(block.id))]

    @cached_property
    def past(self) -> Past | None:
        """The runs of the runbook's file, except the one that is open."""
        past = self.server.history.past(self.runbook) if self.runbook else None
        return past.without(self.run.record.dir) if past and self.run else past

    @property
    def resumption(self) -> Resumption | None:
        last = self.past and self.past.last_worked
        if not (self.runbook and last) or last.sketch.completed or (record := last.load()) is None:
            return None
        try:
            return plan_resumption(self.workspace.settings.runs_dir, self.runbook, record)
        except Error:
            return None

    def is_outdated(self, block_id: str) -> bool:
        """The page shows this block as it was before an edit."""
        if not self.runbook or block_id not in self._shown:
            return False
        block = self.runbook.find_block(block_id)
        return block is None or self.runbook.fingerprint(block) != self._shown[block_id]

    def last_time(self, block: Block) -> LastTime | None:
        return self.past.of_block(block) if self.past else None

    def macro(self, template: str, name: str, *arguments: object, **options: object) -> Markup:
        macro = getattr(self.server.templates.get_template(template).module, name)
        return Markup(macro(self, *arguments, **options))

    def render_region(self, name: str) -> Markup | None:
        """None if there is no such region, as when an edit has removed its step."""
        kind, _, key = name.partition(":")
        if kind in _SESSION_REGIONS:
            return self._region("session", kind, key)
        if self.runbook is None:
            return None
        if kind == "walk":
            return self._region("walk", kind, key)
        if kind in _RUNBOOK_REGIONS:
            return self._region("run", kind, key)
        if kind in _STEP_REGIONS:
            return self._region("run", kind, self.runbook.step(key))
        if kind == "outdated":
            return self._region("block", kind, key)
        block = self.runbook.find_block(key)
        if kind in _EXECUTION_REGIONS:  # An execution outlives an edit that removes its block.
            latest = self.run.latest(key) if self.run else None
            return self._region("block", kind, block or (latest.block if latest else None))
        if kind in BLOCK_REGIONS:  # The new code's values must not appear beside the old code.
            return Markup() if self.is_outdated(key) else self._region("block", kind, block)
        return None

    def region(self, kind: str, key: str = "") -> Markup:
        name = f"{kind}:{key}"
        return Markup('<div class="region-{}" data-live="{}">{}</div>').format(
            kind, name, self.render_region(name) or ""
        )

    def render_step(self, step: Step, *, inert: bool = False) -> markdown.Prose:
        """`inert` shows its blocks with no way to run them."""
        card = partial(self.macro, "block.html", "card", inert=inert)
        links = Links(self.workspace.dir, step.path, self._anchor_url)
        return markdown.render(step.body, links, title=step.title, step=step, render_block=card)

    def _region(self, file: str, kind: str, subject: object) -> Markup | None:
        return None if subject is None else self.macro(f"regions/{file}.html", kind, subject).strip()

    def _anchor_url(self, anchor: str) -> str | None:
        """The sections of a single file are separate pages here."""
        slug = self._sections.get(anchor.lower())
        return self.step_url(slug) if slug else None

    @cached_property
    def _sections(self) -> dict[str, str]:
        return markdown.sections_by_anchor(self.runbook) if self.runbook else {}
