"""Load a markdown file that was not written for runsheets as a runbook."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from runsheets.errors import RunbookError
from runsheets.runbook import outline as outlines, sections
from runsheets.runbook.adopt.blocks import Adopted, Defaults, Fence, FileReader
from runsheets.runbook.adopt.layout import Layout
from runsheets.runbook.adopt.unreviewed import unreviewed_warnings
from runsheets.runbook.assembly import Origin, assemble
from runsheets.runbook.blocks import KINDS, numbered
from runsheets.runbook.environments import KEY, are_ours
from runsheets.runbook.header import BUILT_IN, Header, read_inputs, read_interpreters
from runsheets.runbook.model import Block, Runbook, Step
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
    def without_guesses(given: Collection[str]) -> Runbook:
        # Read again, since a library could not afford to keep what was parsed for each of its files.
        return PlainFile(origin, title, source, outline).without_guesses(given)

    return replace(PlainFile(origin, title, source, outline).runbook(), read_without_guesses=without_guesses)


class PlainFile:
    def __init__(self, origin: Origin, title: str, source: Source, outline: Outline) -> None:
        source = replace(source, warnings=[*source.warnings])  # Splitting it adds to them.
        self._origin, self._source = origin, source
        self._header = header = _header(title, source)
        drafts = _drafts(source, outline, title)
        self.is_one_step = any(draft.body_line == source.body_line for draft in drafts[1:])
        self._layouts = [Layout(draft) for draft in drafts]
        extras = [list(layout.unlabelled()) for layout in self._layouts]
        self.fences = [fence for each in zip(drafts, extras, strict=True) for fence in _fences(*each)]
        self._drafts = list(map(_with_starts, drafts, extras))
        inputs = {each.name for each in header.inputs}
        self._defaults = Defaults(
            _setting(source, "shell"), _setting(source, "cwd"), header.interpreters, inputs
        )
        self.adopted = list(FileReader(self.fences, self._defaults).read())

    def runbook(self) -> Runbook:
        return self._build(self.adopted, ())

    def without_guesses(self, given: Collection[str]) -> Runbook:
        certain = list(FileReader(self.fences, self._defaults).read(guessing=False, given=given))
        pairs = zip(self.adopted, certain, strict=True)
        return self._build(certain, [text for pair in pairs for text in unreviewed_warnings(*pair)])

    def _build(self, adopted: Sequence[Adopted], warnings: Sequence[str]) -> Runbook:
        header = self._header._replace(warnings=[*self._header.warnings, *warnings])
        blocks: dict[str, list[Block]] = {draft.slug: [] for draft in self._drafts}
        for fence, (block, *_) in zip(self.fences, adopted, strict=True):
            if block.adoption or not fence.is_extra:
                blocks[block.step].append(block)
        own = [tuple(blocks[each.slug]) for each in self._drafts]
        steps = build_steps(self._source, self._drafts, own, header, EnvironmentSets())
        return assemble(self._origin, header, [self._source], list(map(_with_items, steps, self._layouts)))


def _header(title: str, source: Source) -> Header:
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
    carry = as_boolean(source.fields.get("carry", "true")) is not False
    if are_ours(source.fields.get(KEY)):
        warnings.append(f"{KEY} has no effect in an adopted file; flag its blocks with run")
    return Header(title, inputs, interpreters, carry, warnings, adopted=True)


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


def _fences(draft: Draft, extras: Sequence[outlines.Fence]) -> list[Fence]:
    """The extra ones are numbered after the others, whose ids are then those of a native runbook."""
    lines, labelled = draft.body.split("\n"), numbered(draft.slug, draft.fences)
    ids = [(f"{draft.slug}-{number}", fence) for number, fence in enumerate(extras, len(labelled) + 1)]
    extra_lines = {fence.line for fence in extras}
    all_code = sorted({each.line: each for each in (*extras, *draft.fences)}.values())
    after_fence = {fence.line: before.end for before, fence in pairwise(draft.fences)}
    after_code = {fence.line: before.end for before, fence in pairwise(all_code)}

    def prose(ends: dict[int, int], line: int) -> str:
        return "\n".join(lines[ends.get(line, draft.body_line) - draft.body_line : line - draft.body_line])

    return [
        Fence(
            block_id,
            draft.slug,
            info,
            code,
            line,
            prose(after_code if line in extra_lines else after_fence, line),
            disabled,
            draft.heading,
            line in extra_lines,
            end,
            prose(after_code, line),
        )
        for block_id, (line, end, info, code, disabled) in sorted(
            labelled + ids, key=lambda each: each[1].line
        )
    ]


def _with_starts(draft: Draft, extras: Sequence[outlines.Fence]) -> Draft:
    """The checks of a block's flags need its fence. These take no lines, so that they hide no guard."""
    starts = (each._replace(end=each.line) for each in extras)
    return replace(draft, fences=sorted({each.line: each for each in (*starts, *draft.fences)}.values()))


def _with_items(step: Step, layout: Layout) -> Step:
    if not (items := layout.items_around([block.line for block in step.actions])):
        return step
    starts = [item.line for item in items]
    blocks = (
        replace(block, adoption=block.adoption._replace(item=items[bisect_right(starts, block.line) - 1]))
        if block.adoption and items[0].line <= block.line < items[-1].end
        else block
        for block in step.blocks
    )
    return replace(step, blocks=tuple(blocks), items=items)
