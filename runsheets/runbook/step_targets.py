"""Give each step and block the targets that it runs on.

A mistake disables every block of its step, since part of a rolling step can do harm, and leaves the other
steps and the rollback usable.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from runsheets.errors import TargetError
from runsheets.runbook import misread
from runsheets.runbook.approval import read_approval
from runsheets.runbook.blocks import KINDS, is_action, is_extension
from runsheets.runbook.header import Header
from runsheets.runbook.model import ALL, NONE, ONE, Block, Share, Step
from runsheets.runbook.outline import is_hidden
from runsheets.runbook.set_lookup import EnvironmentSets, SetLookup
from runsheets.runbook.source import Source
from runsheets.runbook.step_flow import (
    GuardError,
    IncludeError,
    Names,
    captures_in,
    included_paths,
    with_flow,
)
from runsheets.runbook.steps import FLOW_ATTRIBUTES, GUARDS, Draft, build_step, declares_backups
from runsheets.runbook.undoes import mentions_undoes, with_undoes
from runsheets.runbook.values import When
from runsheets.targets import TargetSet
from runsheets.yaml_text import Fields, as_text

NEVER_RUNS = "this step never runs: "

_SHARE = re.compile(r"([0-9]{1,9}) ?(%?)")
_ADOPTED = "an adopted block can only run on this machine; flag the file's blocks with run to use targets"


@dataclass(frozen=True)
class Inherited:
    """What a step passes on to the steps that it includes. None is what it does not set."""

    on: TargetSet | None = None
    batch: Share | None = None
    max_failures: Share | None = None
    when: tuple[When, ...] = ()
    always: bool = False
    approval: frozenset[str] = frozenset()
    destructive: bool = False
    problem: str | None = None  # Why they never run.

    def under(self, on: TargetSet | None, batch: Share | None, max_failures: Share | None) -> Inherited:
        """With an included step's own targets. Raises IncludeError if they differ from these."""
        if self.on and not (on and _is_same(on, self.on)):
            own = on.text if on else "local"
            raise IncludeError(f"it runs on '{own}', and the step that includes it runs on '{self.on.text}'")
        for key, outer, inner in (
            ("batch", self.batch, batch),
            ("max_failures", self.max_failures, max_failures),
        ):
            if outer and inner and outer != inner:
                raise IncludeError(f"its {key} is not that of the step that includes it; keep one")
        return replace(
            self, on=self.on or on, batch=batch or self.batch, max_failures=max_failures or self.max_failures
        )

    def applied_to(self, step: Step) -> Step:
        return replace(
            step,
            on=self.on,
            batch=self.batch or ONE,
            max_failures=self.max_failures or NONE,
            when=(*self.when, *step.when),
            always=step.always or self.always,
            approval=step.approval | self.approval,
            destructive=step.destructive or self.destructive,
            declared_destructive=step.declared_destructive or self.destructive,
        )


_NOTHING = Inherited()


def _is_same(one: TargetSet, other: TargetSet) -> bool:
    return one == other or (one.kind != "environment" and replace(one, text=other.text) == other)


def build_steps(
    main: Source,
    drafts: Sequence[Draft],
    blocks: Sequence[tuple[Block, ...]],
    header: Header,
    environments: EnvironmentSets,
) -> list[Step]:
    """For a runbook that includes none. `blocks` has each draft's. Adds to the header's warnings."""
    with_options = [block for own in blocks for block in own if len(block.flags) > 1]  # Often none.
    names = Names({each.name: each for each in header.inputs}, captures_in(with_options))
    sets = SetLookup(main.fields, names, environments)
    reader = StepReader(sets, names, adopted=header.adopted)

    def named() -> dict[str, tuple[str, ...]]:
        return {each.slug: (each.slug,) for each in drafts if each.position}

    problems = misread_problems(main, drafts, sets.recognised)
    steps = [
        reader.read(draft, with_undoes(draft, own, named) if with_options else own, problem)[0]
        for draft, own, problem in zip(drafts, blocks, problems, strict=True)
    ]
    header.warnings.extend(sets.unused_set_problems())
    return steps


def misread_problems(main: Source, drafts: Sequence[Draft], sets: Sequence[str]) -> Iterator[str | None]:
    """For each draft, why its attributes cannot be trusted. One that is out of place may be another's."""
    for_all = for_next = None
    if "on" in main.fields and misread.names_a_set(as_text(main.fields["on"]), sets):
        for_all = "the runbook's front matter cannot set on; give it to each step, as in <!-- on: web -->"
    if "approval" in main.fields and misread.asks_for_approval(main.fields):
        for_all = "the runbook's front matter cannot set approval; give it to each step that needs it"
    for draft in drafts:
        problem, for_next = for_all or for_next, None
        if draft.attributes:
            problem = misread.in_attributes(draft, sets) or problem
        if "<!--" in draft.body or "<!--" in draft.heading or draft.body.lstrip().startswith("---"):
            is_preamble = (draft.path, draft.body_line) == (main.path, main.body_line)
            for found in misread.in_text(draft, sets, is_preamble=is_preamble):
                problem = problem or found.problem
                if is_preamble and found.name in ("on", "approval"):
                    for_all = found.problem
                elif found.is_last and drafts[-1].path == main.path:
                    for_next = found.problem
        yield problem


def _disabled(draft: Draft, blocks: Sequence[Block], problem: str) -> Step:
    blocks = [
        replace(each, disabled=problem) if is_action(each) else replace(each, expect_for=None)
        for each in blocks
    ]
    step = build_step(draft, tuple(blocks))
    return replace(step, warnings=(NEVER_RUNS + problem, *step.warnings), ignored_lines=())


class StepReader:
    def __init__(
        self, sets: SetLookup, names: Names, inherited: Inherited = _NOTHING, *, adopted: bool = False
    ) -> None:
        self.sets, self._names, self._inherited, self._adopted = sets, names, inherited, adopted
        self.known = sets.recognised

    def read(self, draft: Draft, blocks: tuple[Block, ...], problem: str | None) -> tuple[Step, Inherited]:
        """The step, and what it passes on. `problem` is from `misread_problems`."""
        inherited = self._inherited
        if not (problem := problem or inherited.problem):
            try:
                return self._step(draft, blocks)
            except (TargetError, GuardError) as error:
                problem = str(error)
        step = _disabled(draft, blocks, problem)
        if inherited is not _NOTHING:
            step = inherited.applied_to(step)
        return step, replace(inherited, problem=problem, destructive=step.declared_destructive)

    def _step(self, draft: Draft, blocks: tuple[Block, ...]) -> tuple[Step, Inherited]:
        fields, inherited = draft.attributes, self._inherited
        flags = self._on_flags(draft, blocks)
        if not flags and inherited is _NOTHING and (not fields or fields.keys().isdisjoint(GUARDS)):
            return build_step(draft, blocks), inherited
        if self._adopted and (key := next((key for key in fields if key in FLOW_ATTRIBUTES), None)):
            raise GuardError(f"an adopted file cannot use '{key}'; flag the file's blocks with run")
        included_paths(draft)
        try:
            targets = inherited.under(self._step_set(fields), _batch(fields), _allowed(fields))
        except IncludeError as error:
            raise IncludeError(f"{draft.slug}: {error}") from None
        blocks = tuple(self._block(each, targets.on, flags.get(each.id)) for each in blocks)
        if declares_backups(fields) and (remote := next((each for each in blocks if each.is_remote), None)):
            raise TargetError(
                f"backup saves files on this machine, and block {remote.id} runs on a target; "
                "copy the files in a block there, or give the backup a step of its own"
            )
        step = with_flow(build_step(draft, blocks), fields, self._names)
        approval = read_approval(draft, blocks, self.sets.environments.sets)
        step = targets.applied_to(replace(step, approval=approval))
        passed = replace(
            targets if targets.on else inherited,
            when=step.when,
            always=step.always,
            approval=step.approval,
            destructive=step.declared_destructive,
        )
        return replace(step, warnings=(*step.warnings, *_rolling_warnings(step, fields))), passed

    def _on_flags(self, draft: Draft, blocks: Sequence[Block]) -> dict[str, str]:
        """What `on=` says, by block."""
        found = {}
        for block in blocks:
            if block.adoption and not is_hidden(block.disabled):
                info = next(fence.info for fence in draft.fences if fence.line == block.line)
                if name := misread.in_flags(info.replace("{", " {").split(), self.known):
                    raise TargetError(f"block {block.id} has '{name}', and {_ADOPTED}")
                if mentions_undoes(info) or "retry-for=" in info:
                    raise GuardError(f"block {block.id} has an option, which needs the flag run before it")
            elif len(block.flags) > 1 and is_action(block) and (text := self._on_flag(block)):
                found[block.id] = text
        return found

    def _on_flag(self, block: Block) -> str | None:
        own = [flag for flag in block.flags if flag.startswith("on=")]
        others = [flag for flag in block.flags if flag not in own]
        name = misread.in_flags(others, self.known)
        if name and name != "on":
            raise TargetError(f"block {block.id} has '{name}', which is not a flag; put it under the heading")
        # An unknown word may be the rest of a list, as in `on=ssh:db1, db2`.
        strays = own and not all(flag in KINDS or is_extension(flag) for flag in others)
        if name or strays or len(own) > 1 or own == ["on="]:
            raise TargetError(
                f"the flags of block {block.id} do not say clearly where it runs; write one on= in lower "
                "case, with no blanks and beside no unknown flag, as in on=web or on=ssh:db1,db2"
            )
        return own[0].removeprefix("on=") if own else None

    def _step_set(self, fields: Fields) -> TargetSet | None:
        if "on" in fields and "each" in fields:
            raise TargetError("it has both on and each; keep on, and write a loop in the block")
        if "each" in fields:
            return self._usable(self.sets.each(fields["each"]))
        return self._usable(self.sets.on(fields["on"])) if "on" in fields else self._inherited.on

    def _block(self, block: Block, of_step: TargetSet | None, flag: str | None) -> Block:
        if not is_action(block):
            return block
        if flag is None:
            return replace(block, on=of_step)
        try:
            own = self._usable(self.sets.on(flag))
        except TargetError as error:
            raise TargetError(f"block {block.id}: {error}") from None
        if own is None:
            return replace(block, on=of_step, local=bool(of_step and of_step.is_remote))
        if of_step and not of_step.is_remote:
            raise TargetError(
                f"each repeats a step on this machine, and block {block.id} has on={flag}; "
                f"give that block a step of its own, with <!-- on: {flag} -->"
            )
        return replace(block, on=own)

    def _usable(self, found: TargetSet | None) -> TargetSet | None:
        if found and self._adopted:
            raise TargetError(f"it is to run for '{found.text}', and {_ADOPTED}")
        return found


def _share(text: str, least: int) -> Share | None:
    found = _SHARE.fullmatch(text.strip())
    if not found or int(found[1]) < least or (found[2] and int(found[1]) > 100):
        return None
    return Share(int(found[1]), bool(found[2]))


def _batch(fields: Fields) -> Share | None:
    if "batch" not in fields:
        return None
    text = as_text(fields["batch"])
    if share := ALL if text == "all" else _share(text, 1):
        return share
    raise TargetError("batch must be a number from 1, a percentage or all, as in batch: 2 or batch: 25%")


def _allowed(fields: Fields) -> Share | None:
    if "max_failures" not in fields:
        return None
    if share := _share(as_text(fields["max_failures"]), 0):
        return share
    raise TargetError(
        "max_failures must be a number or a percentage, as in max_failures: 1 or max_failures: 10%"
    )


def _rolling_warnings(step: Step, fields: Fields) -> Iterator[str]:
    if not (step.on or any(block.on for block in step.blocks)):
        for key in ("batch", "max_failures"):
            if key in fields:
                yield f"{key} has no effect without targets; add on or each, as in on: web, {key}: 2"
        return
    groups = [next(group) for _, group in groupby(step.actions, lambda block: block.on)]
    last = {block.on: at for at, block in enumerate(groups)}
    for at, block in enumerate(groups if step.batch != ALL else ()):
        if block.on and last[block.on] > at and not block.on.is_single:
            yield (
                f"block {groups[at + 1].id} is not repeated for '{block.on.text}', so every target goes "
                "through the blocks above it before any goes on; give the step that set and the block "
                "on=local, or split the step, or write batch: all"
            )
            return
