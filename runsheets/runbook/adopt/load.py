"""Load a markdown file that was not written for runsheets as a runbook."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from runsheets.errors import RunbookError
from runsheets.runbook import sections
from runsheets.runbook.adopt.blocks import Fence, adopt_fences
from runsheets.runbook.assembly import Origin, assemble
from runsheets.runbook.blocks import KINDS, numbered
from runsheets.runbook.environments import KEY, are_ours
from runsheets.runbook.header import BUILT_IN, Header, read_inputs, read_interpreters
from runsheets.runbook.model import Block, Runbook
from runsheets.runbook.outline import Outline
from runsheets.runbook.set_lookup import EnvironmentSets
from runsheets.runbook.source import Source
from runsheets.runbook.step_targets import build_steps
from runsheets.runbook.steps import Draft, title_in
from runsheets.runbook.values import Input
from runsheets.yaml_text import as_boolean

T = TypeVar("T")


def flags_a_block(outline: Outline) -> bool:
    """Whether any fence has one of our flags. Words in braces are another tool's attributes."""
    return any(word in KINDS for fence in outline.fences for word in fence.info.partition("{")[0].split()[1:])


def find_title(source: Source, outline: Outline, file_stem: str) -> str:
    headings = (heading.text for heading in outline.headings if heading.text and not heading.hidden_in)
    return title_in(source.fields) or " ".join(next(headings, file_stem).splitlines())


def adopt_file(origin: Origin, title: str, source: Source, outline: Outline) -> Runbook:
    warnings: list[str] = []
    _read_or_warn(source.check_front_matter, None, warnings)
    inputs: tuple[Input, ...] = _read_or_warn(lambda: read_inputs(source, warnings), (), warnings)
    for each in inputs:
        if each.fetch:  # Nothing in an adopted file runs before someone has reviewed it.
            warnings.append(
                f"input {each.name}: fetch is not run in an adopted file; flag its blocks with run"
            )
    inputs = tuple(replace(each, fetch=None) for each in inputs)
    interpreters = _read_or_warn(lambda: read_interpreters(source), BUILT_IN, warnings)
    drafts = _drafts(source, outline, title)
    fences = [fence for draft in drafts for fence in _fences(draft)]
    blocks: dict[str, list[Block]] = {draft.slug: [] for draft in drafts}
    shell, cwd = _setting(source, "shell"), _setting(source, "cwd")
    for block in adopt_fences(fences, shell=shell, cwd=cwd, interpreters=interpreters):
        blocks[block.step].append(block)
    carry = as_boolean(source.fields.get("carry", "true")) is not False
    if are_ours(source.fields.get(KEY)):
        warnings.append(f"{KEY} has no effect in an adopted file; flag its blocks with run")
    header = Header(title, inputs, interpreters, carry, warnings, adopted=True)
    steps = build_steps(
        source, drafts, [tuple(blocks[each.slug]) for each in drafts], header, EnvironmentSets()
    )
    return assemble(origin, header, [source], steps)


def _read_or_warn(read: Callable[[], T], default: T, warnings: list[str]) -> T:
    """Turn an error into a warning: the front matter may be written for another tool, or be a template."""
    try:
        return read()
    except RunbookError as error:
        warnings.append(f"{error}; it is ignored")
        return default


def _setting(source: Source, key: str) -> str | None:
    value = source.fields.get(key)
    return value if isinstance(value, str) and value.strip() else None


def _drafts(source: Source, outline: Outline, title: str) -> list[Draft]:
    preamble, *rest = sections.split(source, outline, keep_all=True)
    # A run needs a step to complete, so a file with no numbered section has its preamble as step 1.
    if any(draft.position for draft in rest) or (rest and not preamble.fences):
        return [preamble, *rest]
    whole = replace(preamble, slug=sections.step_slug(1, title), title=title, position=1)
    return [sections.landing(source, "", "", []), whole, *rest]


def _fences(draft: Draft) -> Iterator[Fence]:
    lines = draft.body.split("\n")
    ends = {fence: before.end for before, fence in pairwise(draft.fences)}
    for block_id, fence in numbered(draft.slug, draft.fences):
        prose = lines[ends.get(fence, draft.body_line) - draft.body_line : fence.line - draft.body_line]
        yield Fence(
            block_id, draft.slug, fence.info, fence.code, fence.line, "\n".join(prose), fence.disabled
        )
