"""What a template is given: the session, any runbook and its run, and methods that render their parts."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote, urlencode

from markupsafe import Markup

from runsheets.engine import Execution, Resumption, Run, plan_resumption
from runsheets.errors import Error, RecordError, RunbookError
from runsheets.history import LastTime, Past
from runsheets.record import Grid, OtherRun, RunRecord, TrackedBlock, others_running
from runsheets.runbook import Block, Environment, Item, Runbook, Step, step_name
from runsheets.web.people import Person
from runsheets.web.render import markdown, states
from runsheets.web.render.links import Links
from runsheets.web.render.targets import GridQuery
from runsheets.web.state import ServerState

# Regions are the parts of a page that update themselves. Each is named `MACRO:KEY`; see templates/regions/.
_EXECUTION_REGIONS = ("status", "result")
_BLOCK_TARGET_REGIONS = ("tally", "outputs")
_REVIEW_REGIONS = ("review", "corrected")
BLOCK_REGIONS: tuple[str, ...] = ("outdated", "needs", "facts", "copies")
BLOCK_REGIONS += (*_EXECUTION_REGIONS, *_BLOCK_TARGET_REGIONS, *_REVIEW_REGIONS)
_STEP_REGIONS = ("step_state", "doubts", "not_run", "decision")
_RUNBOOK_REGIONS = ("steps", "progress", "inputs", "input_fields", "remembered", "checked", "unfinished")
_BRANCH_REGIONS = ("condition", "undoing")  # Of a step.
_SESSION_REGIONS = ("alerts", "running", "notes", "note_scope", "runs")


def page_url(path: str, slug: str | None = None, **query: object) -> str:
    fields = ({"runbook": slug} if slug else {}) | query
    return quote(path, errors="replace") + (f"?{urlencode(fields, errors='replace')}" if fields else "")


def step_path(runbook: Runbook, slug: str) -> str:
    return "/" if slug == runbook.landing.slug else f"/steps/{slug}"


def environment_of(record: RunRecord) -> Environment | None:
    """As it was when the run opened."""
    protected = bool(record.opening and record.opening.get("protected"))
    return Environment(record.environment, protected=protected) if record.environment else None


def in_environment(runbook: Runbook, name: str | None) -> tuple[Runbook | None, str | None]:
    """The runbook in that environment, or else why it cannot run there."""
    try:
        return runbook.in_environment(name), None
    except RunbookError as error:
        return None, str(error)


@dataclass(frozen=True)
class Shown:
    """What a page that is already open was made from."""

    run: Run | None = None  # It stays the page's run after it is finished.
    version: str = ""  # Of the runbook.
    digests: Mapping[str, str] = field(default_factory=dict)  # Each block's fingerprint, by id.
    watching: Mapping[str, str] = field(default_factory=dict)  # The target whose output each block shows.
    grids: Mapping[str, GridQuery] = field(default_factory=dict)  # By step.


class View:
    def __init__(
        self,
        server: ServerState,
        person: Person,
        runbook: Runbook | None = None,
        shown: Shown | None = None,
        *,
        chosen: str = "",
    ) -> None:
        """`chosen` is the environment that the operator picked, before any run is open in it."""
        self.server, self.workspace, self.runbook = server, server.workspace, runbook
        self.session, self.library, self.person = self.workspace.session, self.workspace.library, person
        self._shown = shown or Shown()
        self.environment, self.chosen = runbook.environment if runbook else None, chosen
        run = self._shown.run or (self.workspace.run_for(runbook.slug) if runbook else None)
        is_here = run and runbook and run.environment == runbook.environment_name
        self.run = run if is_here else None
        self.run_elsewhere = None if is_here else run  # It opened in another environment than the page's.
        self._grids: dict[str, list[Grid]] = {}
        self._pasts: dict[tuple[str, str | None], Past] = {}
        self._sections: dict[Path, dict[str, str]] = {}

    def url(self, path: str, runbook: Runbook | None = None, **query: object) -> str:
        """In a library a link names its runbook, so that each tab stays on its own."""
        runbook = runbook or self.runbook
        if self.chosen and self.environment and not self.run and runbook is self.runbook:
            query = {"environment": self.chosen} | query
        return page_url(path, runbook.slug if runbook and self.library else None, **query)

    def step_url(self, slug: str, runbook: Runbook | None = None) -> str:
        runbook = runbook or self.runbook
        return self.url(step_path(runbook, slug) if runbook else "/", runbook)

    def block_url(self, block: Block, runbook: Runbook | None = None) -> str:
        return f"{self.step_url(block.step, runbook)}#rs:{quote(block.id)}"

    def tracked_url(self, block: TrackedBlock, runbook: Runbook | None = None) -> str:
        """Where a block is now, however the runbook has been edited."""
        if self.session and any(block.step is run.state.tracker.unplanned for run in self.session.runs):
            return f"{self.url('/', runbook)}#rs:commands"
        if not block.step.present:
            return self.url("/", runbook)
        return self.step_url(block.step.slug, runbook) + (f"#rs:{quote(block.id)}" if block.present else "")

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
        return next((step for step in steps if not (self.run and states.is_marked(self.run, step))), None)

    def tracked(self, block_id: str) -> TrackedBlock | None:
        """The block that has this id on the page, whatever id it has now."""
        if not (self.run and self.runbook):
            return None
        tracker = self.run.state.tracker
        if block := tracker.block_in(self._shown.version, block_id):
            return block
        return None if self._reads_differently(block_id) else tracker.blocks.get(block_id)

    def latest(self, block_id: str) -> Execution | None:
        """That block's last execution in this run, but not of code that is newer than the page's."""
        if not (self.run and (block := self.tracked(block_id))):
            return None
        code = self.run.state.tracker.code_in(self._shown.version, block_id)
        for attempt in reversed(block.by_target.get(self._watched(block, block_id), [])):
            newer = code and code.differs(block.code) and code.differs(attempt.code)
            if attempt.execution and attempt.run is self.run.state.run and not newer:
                return self.run.executions.get(attempt.execution.id)
        return None

    def _watched(self, block: TrackedBlock, block_id: str) -> str | None:
        """The target whose output a block shows. One that may be waiting for an answer comes first."""
        if not (self.run and block.on and (last := block.last)):
            return None
        execution = self.run.latest(block.id, last.target)
        if execution and execution.interactive and execution.active:
            return last.target
        alone = execution and execution.active and len(self.run.state.tracker.names_in(block.on)) == 1
        return self._shown.watching.get(block_id, last.target if alone else None)

    def grids(self, slug: str) -> list[Grid]:
        if slug not in self._grids:
            self._grids[slug] = self.run.state.grids(slug) if self.run else []
        return self._grids[slug]

    def grid_query(self, slug: str) -> GridQuery:
        return self._shown.grids.get(slug, GridQuery())

    def is_rolling(self, slug: str) -> bool:
        """Whether a walk is taking targets through this step, and is not paused."""
        walk, step = self.run.last_walk if self.run else None, self.step(slug)
        if walk is None or step is None or (walk.question and walk.question.kind == "paused"):
            return False
        return not walk.result and any(walk.is_starting(block.id) for block in step.actions)

    @property
    def shown_version(self) -> str:
        """A button that is drawn again after an edit must not run code that the page does not show."""
        return self._shown.version or (self.runbook.version if self.runbook else "")

    @cached_property
    def past(self) -> Past | None:
        """The runs of the runbook's file, except the one that is open."""
        past = self.past_of(self.runbook) if self.runbook else None
        return past.without(self.run.record.dir) if past and self.run else past

    @cached_property
    def others(self) -> list[OtherRun]:
        """The runbook's open runs in other sessions."""
        if not (self.runbook and self.session):
            return []
        return others_running(self.session.open_sessions, self.runbook, self.session.id)

    def past_of(self, runbook: Runbook) -> Past:
        if (key := (runbook.slug, runbook.environment_name)) not in self._pasts:
            self._pasts[key] = self.server.history.past(runbook)
        return self._pasts[key]

    def pasts(self, runbook: Runbook) -> list[Past]:
        """A runbook's earlier runs, with those of each environment apart."""
        past = self.past_of(runbook)
        names = dict.fromkeys(run.environment for run in past.runs)
        return [replace(past, runs=[run for run in past.runs if run.environment == name]) for name in names]

    def in_each_environment(self) -> dict[str, tuple[Runbook | None, str | None]]:
        runbook = self.runbook
        return {name: in_environment(runbook, name) for name in runbook.environments} if runbook else {}

    def resumption(self, runbook: Runbook) -> tuple[Resumption | None, str | None]:
        """The plan to resume the last run, or else the damage that prevents one, if that is the reason."""
        try:
            return plan_resumption(self.workspace.settings.runs_dir, runbook), None
        except Error as error:
            damaged = isinstance(error, RecordError) or isinstance(error.__cause__, RecordError)
            return None, str(error) if damaged else None

    def is_outdated(self, block_id: str) -> bool:
        """The page shows this block as it was, or where it was, before an edit."""
        block = self.tracked(block_id)
        return self._reads_differently(block_id) or bool(
            block and (block.id != block_id or not block.present)
        )

    def _reads_differently(self, block_id: str) -> bool:
        if not self.runbook or block_id not in self._shown.digests:
            return False
        block = self.runbook.find_block(block_id)
        return block is None or self.runbook.fingerprint(block) != self._shown.digests[block_id]

    def step(self, slug: str) -> Step | None:
        """The step that has this slug, or else the one that had it before an edit."""
        if self.runbook is None:
            return None
        moved = self.run.state.tracker.moved_to(slug) if self.run else None
        return self.runbook.step(slug) or (self.runbook.step(moved) if moved else None)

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
        if kind in ("presence", "everyone", "calls", "handovers", "hand_over"):
            return self._region("people", kind, key)
        if self.runbook is None:
            return None
        if kind in ("walk", "commands"):
            return self._region(kind, kind, key)
        if kind == "approval":
            return self._region(kind, kind, self.step(key))
        if kind in _RUNBOOK_REGIONS:
            return self._region("run", kind, key)
        if kind in _STEP_REGIONS:
            return self._region("run", kind, self.step(key))
        if kind in ("overrides", "fetching"):
            return self._region("inputs", kind, key)
        if kind == "asks":
            return self._region("inputs", kind, self.step(key))
        if kind in _BRANCH_REGIONS:
            return self._region("branches", kind, self.step(key))
        if kind == "withheld":  # Not among BLOCK_REGIONS: another block's execution can change it.
            return self._region("branches", kind, self.runbook.find_block(key))
        if kind in ("all_lists", "limit"):
            return self._region("targets", kind, key)
        if kind in ("lists", "recap", "grid"):
            return self._region("targets", kind, self.step(key))
        if kind in _BLOCK_TARGET_REGIONS:
            return self._region("targets", kind, self.tracked(key))
        if kind == "outdated":
            return self._region("block", kind, key)
        if kind in _EXECUTION_REGIONS:  # An execution outlives an edit of its block.
            known = self.tracked(key) or self.runbook.find_block(key)
            return self._region("block", kind, key) if known else None
        if kind in BLOCK_REGIONS:  # The new code's values must not appear beside the old code.
            file, block = "review" if kind in _REVIEW_REGIONS else "block", self.runbook.find_block(key)
            return Markup() if self.is_outdated(key) else self._region(file, kind, block)
        return None

    def region(self, kind: str, key: str = "") -> Markup:
        name = f"{kind}:{key}"
        return Markup('<div class="region-{}" data-live="{}">{}</div>').format(
            kind, name, self.render_region(name) or ""
        )

    def render_step(self, step: Step, *, inert: bool = False) -> markdown.Prose:
        """`inert` shows its blocks with no way to run them."""
        card = partial(self.macro, "block.html", "card", inert=inert)
        html, headings = Markup(), []
        for path, texts in itertools.groupby(step.texts, lambda text: text.path):
            of_file = Markup()
            for text in texts:
                links = Links(self.workspace.dir, path, partial(self._anchor_url, text))
                prose = self.server.prose.render(text, links, card)
                of_file += prose.html
                headings += prose.headings
            html += (
                self.macro("parts.html", "included", text, of_file) if step.parts and text.home else of_file
            )
        return markdown.Prose(html, headings)

    def render_item(self, step: Step, item: Item) -> Markup:
        """Without its blocks, which a review shows."""
        text = step.lines(item.line, item.end)
        links = Links(self.workspace.dir, step.path, partial(self._anchor_url, step))
        return markdown.render(text.body, links, text).html

    def file_of(self, text: Step) -> str:
        """As the runbook's author would name it."""
        return os.path.relpath(text.path, self.runbook.dir if self.runbook else self.workspace.dir)

    def _region(self, file: str, kind: str, subject: object) -> Markup | None:
        return None if subject is None else self.macro(f"regions/{file}.html", kind, subject).strip()

    def _anchor_url(self, text: Step, anchor: str) -> str | None:
        """The sections of a single file are separate pages here."""
        if text.path not in self._sections:
            self._sections[text.path] = (
                markdown.sections_by_anchor(self.runbook, text) if self.runbook else {}
            )
        slug = self._sections[text.path].get(anchor.lower())
        return self.step_url(slug) if slug else None
