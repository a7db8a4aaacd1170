"""Loading one runbook, of either shape."""

import os
from pathlib import Path

from runsheets.errors import RunbookError
from runsheets.runbook import sections
from runsheets.runbook.assembly import Header, Origin, assemble
from runsheets.runbook.blocks import build_blocks
from runsheets.runbook.directory import MAIN_FILE, read_documents
from runsheets.runbook.inputs import read_inputs
from runsheets.runbook.interpreters import read_interpreters
from runsheets.runbook.model import Runbook
from runsheets.runbook.source import Source, check_name, read_source
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.steps import Draft, build_step, read_switch, title_in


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
        slug = _own_slug(path) if single_file else path.name
    return read_runbook(path, slug, Stamps(), single_file=single_file, adopt=adopt)


def read_runbook(path: Path, slug: str, stamps: Stamps, *, single_file: bool, adopt: bool) -> Runbook:
    """Load from an absolute path. Even when that fails, `stamps` can tell when to try again."""
    if not single_file:
        return _read_directory(Origin(slug, path, single_file, adopt, stamps))
    origin = Origin(slug, path.parent, single_file, adopt, stamps)
    main = read_source(path, path.name, stamps)
    title = None if adopt else _required_title(main)
    _check_slug(slug)
    outline = main.outline(main.body, main.body_line)
    if title is None:
        from runsheets.runbook import adopted  # Most runs have no need of it.

        title = adopted.find_title(main, outline, file_stem(path.name))
        if not adopted.flags_a_block(outline):
            return adopted.adopt_file(origin, title, main, outline)
        main.check_front_matter()
    return _marked(origin, title, [main], sections.split(main, outline))


def _read_directory(origin: Origin) -> Runbook:
    main = read_source(origin.dir / MAIN_FILE, MAIN_FILE, origin.stamps)
    title = _required_title(main)
    _check_slug(origin.slug)
    drafts, others = read_documents(origin.dir, main, origin.stamps)
    return _marked(origin, title, [main, *others], drafts)


def file_stem(name: str) -> str:
    return name.removesuffix(".md.erb") if name.endswith(".md.erb") else name.removesuffix(".md")


def _own_slug(path: Path) -> str:
    return path.parent.name if path.name == MAIN_FILE else file_stem(path.name)


def _check_slug(slug: str) -> None:
    """A slug names the directory of the runbook's records."""
    parts = check_name(slug).split("/")
    if parts[0].lower() == "sessions":  # In any case, as some file systems ignore it.
        raise RunbookError(f"{slug}: the name {parts[0]} is kept for the records of sessions; rename it")
    if {"", ".", ".."}.intersection(parts):
        raise RunbookError(f"'{slug}' cannot be the name of a runbook; rename it")


def _required_title(main: Source) -> str:
    main.check_front_matter()
    if title := title_in(main.fields):
        return title
    hint = " (its front matter has no closing --- line)" if main.left_open else ""
    raise NotARunbook(f"{main.path.name} is not a runbook: it needs YAML front matter with a title{hint}")


def _marked(origin: Origin, title: str, sources: list[Source], drafts: list[Draft]) -> Runbook:
    """A runbook whose author flagged the blocks that run."""
    main = sources[0]
    warnings: list[str] = []
    inputs, interpreters = read_inputs(main, warnings), read_interpreters(main)
    header = Header(
        title, inputs, interpreters, read_switch(main.fields, "carry", warnings, safe=False), warnings
    )
    steps = [build_step(draft, build_blocks(draft.slug, draft.fences, interpreters)) for draft in drafts]
    return assemble(origin, header, sources, steps)
