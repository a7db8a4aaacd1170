"""Build a Runbook from its front matter and steps, and collect its warnings in order."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from runsheets.runbook.header import Header
from runsheets.runbook.model import Runbook, Step
from runsheets.runbook.review import read_date, read_days
from runsheets.runbook.source import Source
from runsheets.runbook.steps import LANDING, ROLES, saves_writes
from runsheets.yaml_text import as_text, as_texts


class Origin(NamedTuple):
    """Where a runbook is loaded from, and how."""

    path: Path  # Absolute.
    slug: str
    single_file: bool
    adopting: bool


def assemble(origin: Origin, header: Header, sources: Sequence[Source], documents: Sequence[Step]) -> Runbook:
    """The first source is the main file, and the first document is the preamble."""
    fields = sources[0].fields
    steps = tuple(step for step in documents if step.position)
    extras = {step.slug: step for step in documents[1:] if not step.position}
    in_order = [documents[0], *steps, *(extras[role] for role in ROLES if role in extras)]
    warnings = [warning for source in sources for warning in source.warnings]
    warnings += _locale_warnings([origin.slug, *(source.name for source in sources)])
    if not steps and not header.adopted:
        warnings.append(
            "no steps found: add a ## heading per step" if origin.single_file else "no steps found in steps/"
        )
    warnings += header.warnings
    if not origin.single_file:  # The slugs of a single file always have a number, so they cannot clash.
        warnings += _name_warnings(steps, {step.slug for step in in_order})
    if header.carry and not header.adopted:
        warnings += _carry_warnings(in_order)
    warnings += [f"{step.slug}: {warning}" for step in in_order for warning in step.warnings]
    return Runbook(
        slug=origin.slug,
        title=header.title,
        dir=origin.path.parent if origin.single_file else origin.path,
        main_path=sources[0].path,
        single_file=origin.single_file,
        landing=documents[0],
        steps=steps,
        verify=extras.get("verify"),
        rollback=extras.get("rollback"),
        when_to_use=as_text(fields.get("when_to_use")) or None,
        blast_radius=as_text(fields.get("blast_radius")) or None,
        escalation=as_text(fields.get("escalation")) or None,
        prerequisites=as_texts(fields.get("prerequisites")),
        tags=as_texts(fields.get("tags")),
        owner=as_text(fields.get("owner")) or None,
        last_reviewed=read_date(fields.get("last_reviewed")),
        review_every=read_days(fields.get("review_every")),
        inputs=header.inputs,
        interpreters=header.interpreters,
        carry=header.carry,
        saves_writes=saves_writes(fields),
        adopted=header.adopted,
        warnings=tuple(warnings),
        sources={source.name: source.public for source in sources},
        stamps=sources[0].stamps,
        adopting=origin.adopting,
    )


def _locale_warnings(names: Sequence[str]) -> Iterator[str]:
    """File names become slugs, and a run in another locale would not find this run's records by them."""
    encoding = sys.getfilesystemencoding()
    if encoding != "utf-8" and (name := next((each for each in names if not each.isascii()), None)):
        yield f"the name {name} was read as {encoding}, and is recorded so; use a UTF-8 locale"


def _carry_warnings(steps: Sequence[Step]) -> list[str]:
    blocks = (block for step in steps for block in step.blocks if block.lang == "bash" and block.executable)
    if (block := next(blocks, None)) and not block.runs_in_bash:
        return [
            f"carry needs bash itself, so blocks that run with `{' '.join(block.command)}` pass nothing on"
        ]
    return []


def _name_warnings(steps: Sequence[Step], slugs: set[str]) -> Iterator[str]:
    for step in steps:
        if step.slug in (LANDING, *ROLES):
            yield f"step {step.slug} has the name of a special document; give it a number"
        elif (name := step.name) != step.slug and name in slugs:
            yield (
                f"step {step.slug} is named like {name}.md, so `--run {name}` runs that; "
                f"use `--run {step.slug}`"
            )
