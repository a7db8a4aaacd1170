"""The documents of a directory runbook."""

import os
from pathlib import Path

from runsheets.errors import RunbookError, cause
from runsheets.runbook.sections import landing
from runsheets.runbook.source import Source, check_name, read_source
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.steps import LANDING, ROLES, Draft, leading_digits, title_from_slug, title_in

MAIN_FILE = f"{LANDING}.md"


def read_documents(directory: Path, main: Source, stamps: Stamps) -> tuple[list[Draft], list[Source]]:
    """Every document in order, and the files besides `runbook.md` that they came from."""
    try:
        names = sorted(stamps.markdown_in(os.path.join(directory, "steps")), key=_step_order)
    except OSError as error:
        raise RunbookError(f"the steps cannot be listed: {cause(error)}") from None
    extras = [f"{role}.md" for role in ROLES if stamps.exists(os.path.join(directory, f"{role}.md"))]
    files = [*(f"steps/{check_name(name)}" for name in names), *extras]
    sources = [read_source(directory / name, name, stamps) for name in files]
    outline = main.outline(main.body, main.body_line)
    drafts = [landing(main, outline.title(), main.body, outline.fences)]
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
        slug, title, source.path, source.body, source.body_line, outline.fences, source.fields, position
    )
