"""Which steps a walk takes, and what it does with each. Planning runs and records nothing."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from runsheets.engine.inputs import storable_before_a_run
from runsheets.engine.launch import preview
from runsheets.engine.planned_targets import PlannedTargets
from runsheets.engine.variables import Variables
from runsheets.errors import RunbookError, RunError
from runsheets.record.entries import VariableChanges
from runsheets.record.outline import placeholder_key
from runsheets.redact import Secrets, is_secret
from runsheets.runbook import Block, Runbook, Step, short_hash


@dataclass(frozen=True)
class Selection:
    """With nothing set: the preamble, the numbered steps and `verify`. Steps go by slug or by name."""

    steps: Sequence[str] = ()
    start: str | None = None
    skips: Sequence[str] = ()
    rest: bool = False  # Go on with a run that is under way, and repeat nothing of it unasked.
    checks: bool = False  # Only the plain `run` blocks of the checks. Nothing is marked.
    blocks: Sequence[str] = ()  # With `steps`: only the blocks with these ids. Nothing is marked.
    targets: Sequence[str] = ()  # With `steps`: only these targets, and only the blocks that have targets.

    @property
    def named(self) -> Sequence[str]:
        return [self.start] if self.start else self.steps

    def takes(self, block: Block) -> bool:
        return (not self.blocks or block.id in self.blocks) and bool(block.on or not self.targets)


class Progress(NamedTuple):
    """How far a run has got, in this session or before it was resumed."""

    marks: Mapping[str, str]
    undecided: Mapping[str, str]  # With the reason.
    to_repeat: Sequence[Block]  # Blocks of marked steps that later steps rely on.


@dataclass(frozen=True)
class PlannedStep:
    step: Step
    label: str  # As in `step 3 of 8`.
    blocks: Sequence[Block] = ()
    excluded: Sequence[Block] = ()  # By the author, from a run of the whole file.
    sign_off: bool = False  # Only a person can say that it is done.
    skip: str | None = None  # The note, when it is to be skipped.
    inherited: str | None = None  # The mark that it has already. Its `blocks` are then those to repeat.
    decision_reason: str | None = None

    @property
    def only_text(self) -> bool:
        """True of most preambles."""
        return not (self.blocks or self.sign_off or self.skip or self.inherited)


@dataclass(frozen=True)
class Plan:
    runbook: Runbook
    selection: Selection
    steps: Sequence[PlannedStep]
    again: Sequence[str] = ()  # Steps that were named, and so run even if they were finished.
    decided: Collection[str] = ()  # Steps that run, with no question, if they need a decision.
    skips: Collection[str] = ()

    @property
    def blocks(self) -> list[Block]:
        return [block for planned in self.steps if not planned.skip for block in planned.blocks]


def make_plan(
    runbook: Runbook, selection: Selection, progress: Progress | None = None, *, attended: bool = False
) -> Plan:
    marks, undecided, to_repeat = progress or ({}, {}, ())
    if selection.checks:
        return Plan(runbook, selection, _plan_checks(runbook, undecided))
    if selection.steps and selection.start:
        raise RunError("--step and --from cannot be combined")
    named = [_find(runbook, name) for name in selection.named]
    skips = {_find(runbook, name) for name in selection.skips}
    slugs = [slug for slug, step in runbook.documents.items() if step is not runbook.rollback]
    if selection.start and named[0] not in slugs:
        raise RunError("the rollback is run with --step rollback")
    chosen = set(slugs[slugs.index(named[0]) :] if selection.start else named or slugs)
    again = [] if selection.rest else [slug for slug in named if slug not in skips]
    steps = []
    for slug, step in runbook.documents.items():
        planned = plan_step(runbook, step, alone=bool(selection.steps), attended=attended)
        if slug in marks and slug not in again:
            blocks = [block for block in to_repeat if block.step == slug]
            skip = "skipped with --skip" if blocks and slug in skips else None
            steps.append(PlannedStep(step, planned.label, blocks, skip=skip, inherited=marks[slug]))
        elif slug in skips:
            steps.append(replace(planned, skip="skipped with --skip"))
        elif slug in chosen:
            # To name a step is to decide, but to name the rollback does not say what it is to undo.
            # Nor does naming some of its blocks or targets decide for the others.
            whole = not (selection.rest or selection.blocks or selection.targets)
            decided = named and whole and step is not runbook.rollback
            planned = replace(planned, blocks=[block for block in planned.blocks if selection.takes(block)])
            steps.append(replace(planned, decision_reason=None if decided else undecided.get(slug)))
        elif slug in undecided and selection.start and selection.rest:  # Later steps may rely on it.
            steps.append(replace(planned, decision_reason=undecided[slug]))
        elif slug in undecided and selection.start:
            steps.append(replace(planned, skip=f"passed over with --from; {undecided[slug]}"))
    return Plan(runbook, selection, steps, again, chosen if named and not selection.rest else (), skips)


def plan_step(runbook: Runbook, step: Step, *, alone: bool, attended: bool) -> PlannedStep:
    """`alone` means that the step was asked for by name."""
    excluded = [each for each in step.actions if each.adoption and not (alone or each.adoption.in_run_all)]
    blocks = [block for block in step.actions if block not in excluded]
    planned = PlannedStep(step, _label(runbook, step), blocks, excluded)
    if step.blocked:
        return replace(planned, sign_off=True)
    if step is runbook.landing and not (alone and attended):
        return planned
    if excluded and not blocks:
        return replace(planned, skip="its blocks are marked excludeFromRunAll")
    if runbook.adopted and not step.actions and not attended:
        # Most such sections are an overview. Nobody did anything, so it is not marked done.
        return replace(planned, skip="it has nothing to run, and nobody was at a terminal to read it")
    called_manual = step.kind == "manual" and any(block.executable for block in blocks)
    return replace(planned, sign_off=not step.actions or (called_manual and step.position is not None))


def _plan_checks(runbook: Runbook, undecided: Mapping[str, str]) -> list[PlannedStep]:
    """A check that cannot run stays in the plan, so that the others are not taken for all of them."""
    checks, planned = runbook.runnable_checks, []
    for step in runbook.verify_documents:
        blocks, blocked = [block for block in checks if block.step == step.slug], bool(step.blocked)
        if blocks or blocked:
            reason = undecided.get(step.slug)
            planned.append(
                PlannedStep(step, _label(runbook, step), blocks, sign_off=blocked, decision_reason=reason)
            )
    return planned


def _label(runbook: Runbook, step: Step) -> str:
    if step is runbook.landing:
        return "preamble"
    return f"step {step.position} of {len(runbook.steps)}" if step.position else step.slug


def _find(runbook: Runbook, name: str) -> str:
    if name.isdigit() and name not in runbook.documents:
        raise RunbookError(f'"{name}" is a number; name the step: {", ".join(runbook.documents)}')
    return runbook.choose_step(name).slug


def values_digest(
    runbook: Runbook, values: Mapping[str, str], filled: Mapping[str, str], limit: Collection[str] | None
) -> str:
    """A hash of the plain values and the targets as written, if any. A secret's would let it be guessed."""
    plain = storable_before_a_run(runbook, values)
    plain |= {
        placeholder_key(name): value for name, value in filled.items() if value and not is_secret(name, value)
    }
    plain |= {
        block.id: repr((block.on, block.local, sorted(limit or ())))
        for block in runbook.blocks.values()
        if block.on and block.destructive
    }
    return short_hash(json.dumps(plain, sort_keys=True))[:12] if plain else ""


class MissingValues:
    """The values that a plan's blocks would lack, if they ran in order."""

    def __init__(
        self,
        plan: Plan,
        values: Mapping[str, str],
        variables: Variables,
        limit: Collection[str] | None = None,
    ) -> None:
        self.names: dict[str, list[str]] = {}  # Inputs and placeholders, by the first block to use each.
        self.uncaptured: list[str] = []  # A message for each value whose block would not have run.
        self.digest = values_digest(plan.runbook, values, variables.filled, limit)
        earlier: set[str] = set()
        given: set[str | None] = set()
        asked: set[str] = set()
        self.targets = PlannedTargets(plan.runbook, plan.blocks, values, limit)
        for block in (block for block in plan.blocks if block.executable):
            seen = preview(plan.runbook, block, values, variables)
            lacking = [name for name in seen.missing if name not in given or name not in seen.blank]
            self.names[block.id] = [name for name in lacking if name not in asked]
            self.uncaptured += [
                f"block {block.id} needs {name}, and block {giver}, which gives it, would not run before it"
                for name, giver in seen.awaited.items()
                if giver not in earlier and name not in given
            ]
            asked.update(lacking)
            earlier.add(block.id)
            given |= {block.capture, *(re.findall(r"\b(\w+)=", block.code) if plan.runbook.carry else ())}

    def __contains__(self, name: str) -> bool:
        return any(name in names for names in self.names.values())


def missing_before_a_run(
    plan: Plan,
    values: Mapping[str, str],
    remembered: VariableChanges | None = None,
    fills: Mapping[str, str] | None = None,
    limit: Collection[str] | None = None,
) -> MissingValues:
    """`remembered` is what a resumed run would inherit, and `fills` has values for placeholders."""
    variables = Variables(Secrets())
    variables.restore(remembered or {})
    variables.filled |= fills or {}
    return MissingValues(plan, values, variables, limit)
