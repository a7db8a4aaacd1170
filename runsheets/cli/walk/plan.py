"""Which steps a walk takes, and what it does with each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from runsheets.engine.resume import Resumption
from runsheets.errors import RunbookError, RunError
from runsheets.runbook import Block, Runbook, Step


@dataclass(frozen=True)
class Orders:
    """What the command line asks for."""

    steps: Sequence[str] = ()
    start: str | None = None
    skips: Sequence[str] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)
    approvals: Sequence[str] = ()  # Each BLOCK-ID@DIGEST.
    yes: bool = False
    review: bool = True
    quiet: bool = False


@dataclass(frozen=True)
class Stage:
    step: Step
    label: str  # As in `step 3 of 8`.
    blocks: Sequence[Block] = ()
    excluded: Sequence[Block] = ()  # By the author, from a run of the whole file.
    sign_off: bool = False  # Only a person can say that it is done.
    skip: str | None = None  # The note, when it is to be skipped.
    carried: str | None = None  # Its mark in the run that is resumed. Its `blocks` are those to repeat.
    doubt: str | None = None  # Why it needs a decision.

    @property
    def only_text(self) -> bool:
        """As most preambles are."""
        return not (self.blocks or self.sign_off or self.skip or self.carried)


@dataclass(frozen=True)
class Plan:
    runbook: Runbook
    orders: Orders
    stages: Sequence[Stage]
    resumption: Resumption | None
    again: Sequence[str]  # Steps that are named to be run, even if the resumed run finished them.

    @property
    def blocks(self) -> list[Block]:
        return [block for stage in self.stages if not stage.skip for block in stage.blocks]

    @property
    def fills(self) -> dict[str, str]:
        """What `--input` gives to placeholders."""
        names = {each.name for block in self.runbook.blocks.values() for each in block.placeholders}
        return {name: value for name, value in self.orders.inputs.items() if name in names}


def make_plan(runbook: Runbook, orders: Orders, resumption: Resumption | None, *, attended: bool) -> Plan:
    if orders.steps and orders.start:
        raise RunError("--step and --from cannot be combined")
    named = [_find(runbook, name) for name in ([orders.start] if orders.start else orders.steps)]
    skips = {_find(runbook, name) for name in orders.skips}
    in_order = runbook.documents.values()
    slugs = [step.slug for step in in_order if step is not runbook.rollback]
    if orders.start and named[0] not in slugs:
        raise RunError("the rollback is run with --step rollback")
    chosen = slugs[slugs.index(named[0]) :] if orders.start else named or slugs
    again = [slug for slug in named if slug not in skips]
    resumption = resumption and resumption.repeating(again)
    stages = []
    for step in in_order:
        stage = stage_of(runbook, step, whole_file=not orders.steps, attended=attended)
        doubt = resumption.undecided.get(step.slug) if resumption else None
        if resumption and step.slug in resumption.carried:
            blocks = [block for block in resumption.to_repeat if block.step == step.slug]
            skip = "skipped with --skip" if blocks and step.slug in skips else None
            stages.append(Stage(step, stage.label, blocks, skip=skip, carried=resumption.carried[step.slug]))
        elif step.slug in skips:
            stages.append(replace(stage, skip="skipped with --skip"))
        elif step.slug in chosen:
            stages.append(stage if named else replace(stage, doubt=doubt))
        elif doubt and orders.start:
            stages.append(replace(stage, skip=f"passed over with --from; {doubt}"))
    return Plan(runbook, orders, stages, resumption, again)


def stage_of(runbook: Runbook, step: Step, *, whole_file: bool, attended: bool) -> Stage:
    work = step.actions
    excluded = [block for block in work if whole_file and block.adoption and not block.adoption.in_run_all]
    blocks = [block for block in work if block not in excluded]
    preamble = step is runbook.landing
    label = f"step {step.position} of {len(runbook.steps)}" if step.position else step.slug
    stage = Stage(step, "preamble" if preamble else label, blocks, excluded)
    if step.blocked:
        return replace(stage, sign_off=True)
    if preamble:
        return stage
    if excluded and not blocks:
        return replace(stage, skip="its blocks are marked excludeFromRunAll")
    if runbook.adopted and not work and not attended:
        # Most such sections are an overview. Nobody did anything, so it is not marked done.
        return replace(stage, skip="it has nothing to run, and nobody was at a terminal to read it")
    called_manual = step.kind == "manual" and any(block.executable for block in blocks)
    return replace(stage, sign_off=not work or (called_manual and step.position is not None))


def _find(runbook: Runbook, name: str) -> str:
    if name.isdigit() and name not in runbook.documents:
        raise RunbookError(f'"{name}" is a number; name the step: {", ".join(runbook.documents)}')
    return runbook.choose_step(name).slug
