"""Which steps a walk takes, and what it does with each. Planning runs and records nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from runsheets.errors import RunbookError, RunError
from runsheets.runbook import Block, Runbook, Step


@dataclass(frozen=True)
class Selection:
    """With nothing set: the preamble, the numbered steps and `verify`. Steps go by slug or by name."""

    steps: Sequence[str] = ()
    start: str | None = None
    skips: Sequence[str] = ()
    rest: bool = False  # Go on with a run that is under way, and repeat nothing of it unasked.
    checks: bool = False  # Only the plain `run` blocks of the checks. Nothing is marked.
    blocks: Sequence[str] = ()  # With `steps` or `checks`: only these ids. Nothing is marked.
    targets: Sequence[str] = ()  # With `steps`: only these targets, and only the blocks that have targets.
    rollback_on_failure: bool = False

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
        asks = self.step.ask or self.step.only_asks
        return not (self.blocks or self.sign_off or self.skip or self.inherited or asks)


@dataclass(frozen=True)
class Plan:
    runbook: Runbook
    selection: Selection
    steps: Sequence[PlannedStep]
    again: Sequence[str] = ()  # Steps that were named, and so run even if they were finished.
    decided: Collection[str] = ()  # Steps that run, with no question, if they need a decision.
    skips: Collection[str] = ()
    rollback: PlannedStep | None = None  # It is taken, with no question, if the walk fails.
    attended: bool = False

    @property
    def foreseen(self) -> list[PlannedStep]:
        """All that may run with nobody deciding on it."""
        return [*self.steps, *filter(None, [self.rollback])]

    @property
    def blocks(self) -> list[Block]:
        return [block for planned in self.steps if not planned.skip for block in planned.blocks]


def make_plan(
    runbook: Runbook, selection: Selection, progress: Progress | None = None, *, attended: bool = False
) -> Plan:
    marks, undecided, to_repeat = progress or ({}, {}, ())
    if selection.checks:
        return Plan(runbook, selection, _plan_checks(runbook, selection, undecided), attended=attended)
    if selection.steps and selection.start:
        raise RunError("--step and --from cannot be combined")
    named = [slug for name in selection.named for slug in _find(runbook, name)]
    skips = {slug for name in selection.skips for slug in _find(runbook, name)}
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
    rollback = _plan_rollback(runbook, {*named, *skips}, attended) if selection.rollback_on_failure else None
    decided_on = chosen if named and not selection.rest else ()
    return Plan(runbook, selection, steps, again, decided_on, skips, rollback, attended)


def _plan_rollback(runbook: Runbook, named: Collection[str], attended: bool) -> PlannedStep:
    if runbook.rollback is None:
        raise RunError(f"{runbook.slug} has no rollback to run on failure")
    if runbook.rollback.slug in named:
        raise RunError("the rollback cannot be run on failure, and also be named as a step")
    return plan_step(runbook, runbook.rollback, alone=False, attended=attended)


def plan_step(runbook: Runbook, step: Step, *, alone: bool, attended: bool) -> PlannedStep:
    """`alone` means that the step was asked for by name."""
    excluded = [each for each in step.actions if each.adoption and not (alone or each.adoption.in_run_all)]
    blocks = [block for block in step.actions if block not in excluded]
    planned = PlannedStep(step, _label(runbook, step), blocks, excluded)
    if step.blocked:
        return replace(planned, sign_off=True)
    if step.only_asks or (step is runbook.landing and not (alone and attended)):
        return planned
    if excluded and not blocks:
        return replace(planned, skip="its blocks are marked excludeFromRunAll")
    if runbook.adopted and not step.actions and not attended:
        # Most such sections are an overview. Nobody did anything, so it is not marked done.
        return replace(planned, skip="it has nothing to run, and nobody was at a terminal to read it")
    called_manual = step.kind == "manual" and any(block.executable for block in blocks)
    return replace(planned, sign_off=not step.actions or (called_manual and step.position is not None))


def _plan_checks(runbook: Runbook, selection: Selection, undecided: Mapping[str, str]) -> list[PlannedStep]:
    """A check that cannot run stays in the plan, so that the others are not taken for all of them."""
    checks, planned = [block for block in runbook.runnable_checks if selection.takes(block)], []
    for step in runbook.verify_documents:
        blocks = [block for block in checks if block.step == step.slug]
        blocked = any(map(selection.takes, step.blocked))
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


def _find(runbook: Runbook, name: str) -> list[str]:
    if name.isdigit() and name not in runbook.documents:
        raise RunbookError(f'"{name}" is a number; name the step: {", ".join(runbook.documents)}')
    return [step.slug for step in runbook.steps_named(name)]
