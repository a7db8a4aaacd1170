"""Load a runbook from a file or a directory, and load it again when its files change."""

import os
import threading
from pathlib import Path

from runsheets.errors import RunbookError, cause
from runsheets.runbook import sections
from runsheets.runbook.assembly import Origin, assemble
from runsheets.runbook.blocks import build_blocks
from runsheets.runbook.header import Header, read_inputs, read_interpreters
from runsheets.runbook.model import Runbook
from runsheets.runbook.outline import Outline
from runsheets.runbook.source import Source, check_name, read_source
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.step_targets import build_steps
from runsheets.runbook.steps import (
    LANDING,
    ROLES,
    Draft,
    leading_digits,
    read_switch,
    title_from_slug,
    title_in,
)

MAIN_FILE = f"{LANDING}.md"


class NotARunbook(RunbookError):
    """The file is a plain document."""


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
    return _read_runbook(Origin(path, slug, single_file, adopt), Stamps())


def _read_runbook(origin: Origin, stamps: Stamps) -> Runbook:
    """`stamps` is filled even on failure, to show when to try again."""
    path, slug, single_file, adopt = origin
    main_path = path if single_file else path / MAIN_FILE
    main = read_source(main_path, main_path.name, stamps)
    title = None if adopt and single_file else _required_title(main)
    _check_slug(slug)
    outline = main.outline(main.body, main.body_line)
    if title is None:
        # Imported here because most runs do not need it.
        from runsheets.runbook.adopt.load import adopt_file, find_title, flags_a_block

        title = find_title(main, outline, file_stem(path.name))
        if not flags_a_block(outline):
            return adopt_file(origin, title, main, outline)
        main.check_front_matter()
    drafts, others = (
        (sections.split(main, outline), []) if single_file else _read_documents(path, main, outline)
    )
    warnings: list[str] = []
    inputs, interpreters = read_inputs(main, warnings), read_interpreters(main)
    carry = read_switch(main.fields, "carry", warnings, safe=False)
    blocks = [build_blocks(draft.slug, draft.fences, interpreters) for draft in drafts]
    steps = build_steps(main, drafts, blocks, inputs, warnings)
    return assemble(origin, Header(title, inputs, interpreters, carry, warnings), [main, *others], steps)


def file_stem(name: str) -> str:
    return name.removesuffix(".md.erb") if name.endswith(".md.erb") else name.removesuffix(".md")


def _check_slug(slug: str) -> None:
    """Refuse a slug that cannot name the directory of the runbook's records."""
    parts = check_name(slug).split("/")
    if parts[0].lower() == "sessions":  # Some file systems ignore case.
        raise RunbookError(f"{slug}: the name {parts[0]} is kept for the records of sessions; rename it")
    if {"", ".", ".."}.intersection(parts):
        raise RunbookError(f"'{slug}' cannot be the name of a runbook; rename it")


def _required_title(main: Source) -> str:
    main.check_front_matter()
    if title := title_in(main.fields):
        return title
    hint = " (its front matter has no closing --- line)" if main.left_open else ""
    raise NotARunbook(f"{main.path.name} is not a runbook: it needs YAML front matter with a title{hint}")


def _read_documents(directory: Path, main: Source, outline: Outline) -> tuple[list[Draft], list[Source]]:
    """Every document in order, and the files besides `runbook.md` that they came from."""
    stamps = main.stamps
    try:
        names = sorted(stamps.markdown_in(os.path.join(directory, "steps")), key=_step_order)
    except OSError as error:
        raise RunbookError(f"the steps cannot be listed: {cause(error)}") from None
    extras = [f"{role}.md" for role in ROLES if stamps.exists(os.path.join(directory, f"{role}.md"))]
    files = [*(f"steps/{check_name(name)}" for name in names), *extras]
    sources = [read_source(directory / name, name, stamps) for name in files]
    drafts = [sections.landing(main, outline.title(), main.body, outline.fences)]
    drafts += [_draft(source, at if at <= len(names) else None) for at, source in enumerate(sources, 1)]
    return drafts, sources


def _step_order(name: str) -> tuple[int, str]:
    return int(leading_digits(name) or 0), name


def _draft(source: Source, position: int | None) -> Draft:
    name = source.name.rpartition("/")[2]
    source.check_front_matter(f"{name}: ")
    slug = name.removesuffix(".md")
    outline = source.outline(source.body, source.body_line)
    title = title_in(source.fields) or outline.title() or title_from_slug(slug)
    return Draft(
        slug,
        title,
        source.path,
        source.body,
        source.body_line,
        outline.fences,
        source.fields,
        position,
        source.fields_line,
    )


class Watch:
    """A path that may hold a runbook: the last version that loaded, and why a later one did not."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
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
                self.runbook, self.error = _read_runbook(self.origin, stamps), None
            except RunbookError as error:
                plain = isinstance(error, NotARunbook) and self.origin.single_file and not self.runbook
                self.error = None if plain else str(error)
            self.stamps = stamps
            return True


class Reloader(Watch):
    """The newest version of one runbook that loads."""

    runbook: Runbook

    def __init__(self, runbook: Runbook) -> None:
        super().__init__(Origin(runbook.path, runbook.slug, runbook.single_file, runbook.adopting))
        self.runbook, self.stamps = runbook, runbook.stamps
