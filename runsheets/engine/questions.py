"""What a walk needs a person for, and the policy that answers for them where it may."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from shlex import quote
from typing import Literal, NamedTuple

from runsheets.engine.identity import Operator
from runsheets.engine.inputs import value_of
from runsheets.engine.missing import MissingValues
from runsheets.engine.plan import Plan, PlannedStep
from runsheets.runbook import Block, Item, Runbook, Step

Kind = Literal[
    "start",  # Before a step.
    "ask",  # Before a step that asks for an input.
    "condition",  # Only from `preflight`: a condition cannot be decided. In a walk, that is a failure.
    "not_applicable",  # Before a step that was named, and whose condition is false.
    "approval",  # While a step waits for a second person.
    "decide",  # Before a step that a resumed run cannot vouch for.
    "undo",  # Before a rollback's block that may undo something other than what was done.
    "again",  # Before a block that has passed already in this run.
    "targets",  # Before a list of targets that the operator has not seen.
    "targets_changed",  # In a resumed run, when a list is not the one on record.
    "values",  # Before a block that uses a blank input or placeholder.
    "blank",  # Before a block that uses a value which an earlier block left blank.
    "by_hand",  # For a terminal block.
    "review",  # Before an adopted block.
    "item",  # At an item that has no block, in an adopted step that is one numbered list.
    "interactive",  # Before a block that asks questions of its own.
    "confirm",  # Before a destructive block.
    "sign_off",  # After a step that its blocks cannot finish.
    "failure",
    "paused",
    "clean_up",  # After a stop, before the steps with `always`.
]


@dataclass(frozen=True)
class Question:
    kind: Kind
    planned: PlannedStep
    choices: Sequence[str]  # `quit` is always a choice too.
    block: Block | None = None
    reason: str = ""
    names: Sequence[str] = ()  # The values, the blocks that were left out, the targets or the steps.
    challenge: str = field(default="", repr=False)
    values_digest: str = ""  # Of the values that a destructive block would get.
    repeated: bool = False  # The block has been tried before in this walk.
    has_default: bool = False  # The input that is asked for can do without an answer.
    item: Item | None = None  # Of such a list: the one that the question is about.
    id: str = field(default_factory=lambda: os.urandom(6).hex(), init=False, compare=False)

    @property
    def step(self) -> Step:
        return self.planned.step

    @property
    def need(self) -> str:
        """Why a walk cannot get past this with nobody there."""
        if self.kind == "decide":
            return f"step {self.step.slug} needs a decision, as {self.reason}"
        if self.kind == "approval":
            return f"step {self.step.slug} needs a second person's approval"
        if self.kind == "ask":
            return f"step {self.step.slug} asks for {self.names[0]}"
        if self.kind == "condition":
            return f"step {self.step.slug}: the condition {self.reason}"
        if self.kind == "targets_changed":
            return f"{self.reason}; say whether to use the recorded list or the current one (--targets)"
        if self.block is None:
            blocked = (f"block {each.id} cannot run ({each.blocked_reason})" for each in self.step.blocked)
            return "; ".join(blocked) or f"step {self.step.slug} is manual"
        return f"block {self.block.id} " + {
            "values": f"needs a value for {', '.join(self.names)}",
            "by_hand": f"is for your own terminal{elsewhere(self.block)}",
            "review": "needs review",
            "interactive": "is interactive",
            "confirm": "is destructive",
        }.get(self.kind, "needs a person")


class Answer(NamedTuple):
    choice: str
    text: str = ""  # A note, a value, or the code that was typed.
    by: Operator | None = None


@dataclass(frozen=True)
class Policy:
    """With nothing set, nobody is there: the walk stops at whatever needs a person."""

    attended: bool = False
    terminal: bool = False  # A block can be given the operator's own terminal.
    wait_before_steps: bool = False
    wait_before: Collection[str] = ()  # The slugs of steps that a person must start.
    review: bool = True
    preconfirmed: Collection[str] = ()  # Each as `confirmation_of` returns it.
    changed_targets: Literal["recorded", "current"] | None = None  # Which list to go by after a resume.
    keep_going: bool = False  # After a failure.
    blocks_finish_manual_steps: bool = False  # As in the gem's `--run`.
    follow_edits: bool = False  # Watch the runbook's files, and stop if they change.
    notice_broken_edits: bool = False  # Keep to the version that was read, but say if the files stop loading.
    wait_for_approval: float | None = None  # Seconds, with nobody there.
    override_approval: str | None = None  # The reason.

    @property
    def can_get_approval(self) -> bool:
        return bool(self.attended or self.wait_for_approval or self.override_approval)

    @property
    def goes_by_item(self) -> bool:
        return self.attended and self.review

    def __call__(self, question: Question) -> Answer | None:
        """None means that a person must answer."""
        block, planned = question.block, question.planned
        match question.kind:
            case "start":
                # The reason is a rollback after a failure. A terminal shows it first, and a page has not.
                unseen = question.reason and not self.terminal
                waits = self.wait_before_steps or planned.step.slug in self.wait_before
                return None if self.attended and (waits or unseen) else Answer("start")
            case "ask" if not self.attended and question.has_default:
                return Answer("keep")
            case "not_applicable" if not self.attended:
                return Answer("continue")
            case "targets" if not self.attended or (self.terminal and not self.wait_before_steps):
                return Answer("start")
            case "again" if not self.attended or self.terminal:  # A terminal has said so above the step.
                return Answer("run")
            case "blank" if not self.attended:
                return Answer("yes")
            case "review" if not self.review:
                return Answer("waived")
            case "interactive" if self.attended and self.terminal:
                return Answer("start")
            case "confirm" if block and not question.repeated:  # Good once, like a code.
                for accepted in (confirmation_of(block, question.values_digest), confirmation_of(block)):
                    if accepted in self.preconfirmed:
                        return Answer("preconfirmed", accepted.rpartition("@")[2])
            case "sign_off" if self.blocks_finish_manual_steps:
                return (
                    Answer("yes") if planned.blocks and not (question.names or planned.step.blocked) else None
                )
            case "sign_off" if question.names and len(question.names) == len(planned.blocks):
                return Answer("left_out")
            case "failure" if self.keep_going:
                return Answer("continue")
            case "failure" if not self.attended:
                return Answer("quit")
        return None

    def bad_confirmations(self, runbook: Runbook, values_digest: str) -> Iterator[str]:
        for value in self.preconfirmed:
            block_id = value.rpartition("@")[0] or value
            if (block := runbook.find_block(block_id)) is None:
                yield f"{value}: {runbook.slug} has no block {block_id}"
            elif not block.destructive:
                yield f"{value}: block {block_id} is not destructive"
            elif value != (whole := confirmation_of(block, values_digest)):
                code_only, environment = confirmation_of(block), runbook.environment
                if value == code_only:
                    if environment and environment.protected:
                        why = f"covers only the code, and {environment.name} is protected"
                        yield f"{value} {why}; check the values, then give {quote(whole)}"
                elif value.startswith(f"{code_only}."):
                    what = "inputs or targets" if block.on else "inputs"
                    what += ", or another environment" if environment else ""
                    yield f"{value} was made for other {what}; check them, then give {quote(whole)}"
                else:
                    yield f"{value} is stale; read the block again, then give {quote(whole)}"


def confirmation_of(block: Block, values_digest: str = "") -> str:
    """What confirms a destructive block ahead of time: with these values, or else with any."""
    return f"{block.id}@{block.digest}{values_digest and '.'}{values_digest}"


def elsewhere(block: Block) -> str:
    """Why an adopted block is the operator's to run, in brackets."""
    return f" ({block.adoption.elsewhere})" if block.adoption else ""


def for_inputs(planned: PlannedStep, runbook: Runbook, values: Mapping[str, str]) -> Iterator[Question]:
    for name in planned.step.ask:
        has_default = value_of(runbook, values, name) is not None
        choices = ("answer", *(["keep"] if has_default else []), "skip")
        yield Question("ask", planned, choices, names=[name], has_default=has_default)


def before_step(planned: PlannedStep) -> Iterator[Question]:
    if planned.decision_reason:
        yield Question("decide", planned, ("run", "skip"), reason=planned.decision_reason)
    elif planned.blocks:
        yield Question("start", planned, ("start", "skip"))


def before_block(
    planned: PlannedStep, block: Block, policy: Policy, *, here: bool = False
) -> Iterator[Question]:
    """`here` means that the operator chose to have a terminal block run for them."""
    leave_out = ("skip",) if block.adoption else ()
    if block.kind == "terminal" and not here:
        can_run = block.command and (policy.review if block.adoption else policy.terminal)
        yield Question("by_hand", planned, ("yes", "no", *(("run",) if can_run else ()), *leave_out), block)
        return
    yield Question("values", planned, ("continue", *leave_out), block)  # Asked only if some are missing.
    yield Question("blank", planned, ("yes", "no"), block)  # Asked only if there is one.
    if block.adoption:
        pty_is_a_choice = not (here or block.interactive or block.kind == "background")
        yield Question("review", planned, ("yes", *(("terminal",) if pty_is_a_choice else ()), "skip"), block)
    if block.interactive:
        yield Question("interactive", planned, ("start",), block)
    if block.destructive:
        yield confirming(planned, block)


def confirming(planned: PlannedStep, block: Block, challenge: str = "") -> Question:
    return Question("confirm", planned, ("confirm", "no"), block, challenge=challenge)


def confirming_again(question: Question, typed: str, challenge: str) -> Question:
    reason = "Something has changed." if typed.strip() == question.challenge else "That is not the code."
    return replace(question, challenge=challenge, reason=reason)


def for_items(planned: PlannedStep, after: int, before: int | None) -> Iterator[Question]:
    """About each item that has no block, and that starts between these lines."""
    with_blocks = {block.adoption.item for block in planned.step.actions if block.adoption}
    for item in planned.step.items:
        if item not in with_blocks and after < item.line and (before is None or item.line < before):
            yield Question("item", planned, ("continue", "skip"), item=item)


def after_step(planned: PlannedStep, left_out: Sequence[str] = ()) -> Iterator[Question]:
    if planned.sign_off or left_out:
        yield Question("sign_off", planned, ("yes", "no", "skip"), names=left_out)


def preflight(plan: Plan, missing: MissingValues, policy: Policy) -> list[Question]:
    """The questions of a walk in which all goes well, less those that the policy answers."""
    questions: list[Question] = []
    for planned in (each for each in plan.foreseen if not (each.skip or missing.is_inapplicable(each))):
        asks = () if planned.inherited else for_inputs(planned, plan.runbook, missing.values)
        questions += (each for each in asks if each.names[0] in missing.unanswered)
        if (found := missing.applicability.get(planned.step.slug)) and found.problem:
            names = missing.names.get(planned.step.slug, ())
            questions.append(Question("condition", planned, (), reason=found.reason, names=names))
        questions += before_step(planned)
        has_work = any(not missing.nothing_to_undo(block) for block in planned.blocks)
        if has_work and plan.runbook.needs_approval(planned.step) and not policy.can_get_approval:
            questions.append(Question("approval", planned, ()))
        for block in (block for block in planned.blocks if not missing.nothing_to_undo(block)):
            for question in before_block(planned, block, policy):
                if question.kind != "values":
                    questions.append(replace(question, values_digest=missing.digest))
                else:
                    questions += [replace(question, names=[name]) for name in missing.names.get(block.id, ())]
        questions += after_step(planned)
    return [question for question in questions if question.kind != "blank" and policy(question) is None]
