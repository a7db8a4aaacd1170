"""A runbook's files, read and split. Building steps from these reads nothing more from the disk."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from runsheets.errors import RunbookError, cause
from runsheets.runbook import sections
from runsheets.runbook.blocks import build_blocks
from runsheets.runbook.environments import Environments, read_environments
from runsheets.runbook.header import Header, read_inputs, read_interpreters
from runsheets.runbook.model import Block
from runsheets.runbook.outline import Outline
from runsheets.runbook.source import Source, check_name, read_source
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


class Include(NamedTuple):
    runbook: Parsed
    path: Path  # Of the including file.
    line: int
    written: str


@dataclass(eq=False)
class Parsed:
    path: Path  # The file, or the directory.
    name: str  # That path, from the outermost runbook's directory.
    header: Header
    sources: list[Source]  # The main file first.
    drafts: list[Draft]  # The preamble first.
    blocks: list[tuple[Block, ...]]  # Of each draft.
    environments: Environments
    includes: dict[int, list[Include]] = field(default_factory=dict)  # By the index of the draft.

    @property
    def main(self) -> Source:
        return self.sources[0]

    @cached_property
    def roles(self) -> dict[str, int]:
        """The index of each draft that is not a numbered step."""
        return {draft.slug: at for at, draft in enumerate(self.drafts) if not draft.position}


def parse_runbook(path: Path, name: str, title: str, main: Source, outline: Outline) -> Parsed:
    drafts, others = (sections.split(main, outline), []) if path == main.path else _documents(main, outline)
    warnings: list[str] = []
    inputs, interpreters = read_inputs(main, warnings), read_interpreters(main)
    carry = read_switch(main.fields, "carry", warnings, safe=False)
    blocks = [build_blocks(draft.slug, draft.fences, interpreters) for draft in drafts]
    header = Header(title, inputs, interpreters, carry, warnings)
    return Parsed(path, name, header, [main, *others], drafts, blocks, read_environments(main))


def required_title(main: Source) -> str:
    main.check_front_matter()
    if title := title_in(main.fields):
        return title
    hint = " (its front matter has no closing --- line)" if main.left_open else ""
    raise NotARunbook(f"{main.path.name} is not a runbook: it needs YAML front matter with a title{hint}")


def _documents(main: Source, outline: Outline) -> tuple[list[Draft], list[Source]]:
    """Every document in order, and the files besides `runbook.md` that they came from."""
    stamps, directory, prefix = main.stamps, main.path.parent, main.name.removesuffix(MAIN_FILE)
    try:
        names = sorted(stamps.markdown_in(os.path.join(directory, "steps")), key=_step_order)
    except OSError as error:
        raise RunbookError(f"the steps cannot be listed: {cause(error)}") from None
    extras = [f"{role}.md" for role in ROLES if stamps.exists(os.path.join(directory, f"{role}.md"))]
    files = [*(f"steps/{check_name(name)}" for name in names), *extras]
    sources = [read_source(directory / name, prefix + name, stamps) for name in files]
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
