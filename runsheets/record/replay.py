"""What has been done with each step and block, through edits of the runbook and across resumes."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, cast

from runsheets.record import matching
from runsheets.record.entries import StepOutline, Targets
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import Event
from runsheets.record.outline import placeholder_key
from runsheets.record.people import Approval, People
from runsheets.record.tracked import (
    Attempt,
    Code,
    Machine,
    Mark,
    TrackedBlock,
    TrackedRun,
    TrackedStep,
    Values,
    changed,
)
from runsheets.runbook import LANDING, ROLES, short_hash

ROLLBACK = "rollback"
WITHHELD, SEVERAL = object(), object()  # In place of a captured value.


class Replay:
    """Given the entries of each run of a chain in turn, the oldest run first."""

    def __init__(self) -> None:
        self.run = TrackedRun("")
        self.all_steps: list[TrackedStep] = []  # Those of the runbook, and then those that it has lost.
        self.steps: dict[str, TrackedStep] = {}  # These two go by the runbook as it was last read.
        self.blocks: dict[str, TrackedBlock] = {}
        self.attempts: dict[str, Attempt] = {}  # By execution id.
        self.inputs: Values = {}  # As on record, so with no secret.
        self.values: Values = {}  # The inputs and the placeholders.
        self.givers: dict[str, tuple[TrackedBlock, Values]] = {}  # Of each captured or carried value.
        self.captured: dict[str, object] = {}  # What has a value now, unlike `givers`.
        self.unanswered: Collection[str] = ()
        self.changes = 0  # How often a value, a list of targets or the limit has changed.
        self.gaps: list[str] = []  # What of the record is missing or damaged.
        self.lists: dict[str, Targets] = {}  # The entry that last resolved each set of targets.
        self.limit: Collection[str] | None = None
        self.now = self.rolled_back_at = self.worked_at = 0  # By the count of attempts and marks.
        self.cleanups: list[TrackedStep] = []  # The steps with `always`.
        self.people = People()
        self.unplanned = TrackedStep("unplanned", numbered=False)  # Not among the steps: it proves nothing.
        self._filled: Values = {}
        self._versions: dict[str, dict[str, tuple[TrackedBlock, Code]]] = {}
        self._former_slugs: dict[str, TrackedStep] = {}

    def follow(self, outline: list[StepOutline], version: str) -> None:
        """Take up a version of the runbook. The dicts are replaced, as other threads read them."""
        self._former_slugs = self._former_slugs | self.steps
        self.all_steps = matching.follow(self.all_steps, outline)
        self.steps = {step.slug: step for step in self.all_steps if step.present}
        self.blocks = {block.id: block for step in self.steps.values() for block in step.blocks}
        self.cleanups = [step for step in self.steps.values() if step.always]
        self._versions[version] = {id: (block, block.code) for id, block in self.blocks.items()}

    def block_in(self, version: str, block_id: str) -> TrackedBlock | None:
        """The block that had this id in an earlier version of the runbook."""
        return found[0] if (found := self._versions.get(version, {}).get(block_id)) else None

    def code_in(self, version: str, block_id: str) -> Code | None:
        """The code that it had then."""
        return found[1] if (found := self._versions.get(version, {}).get(block_id)) else None

    def moved_to(self, slug: str) -> str | None:
        """The present slug of the last step to have lost this one."""
        return step.slug if (step := self._former_slugs.get(slug)) and step.present else None

    def apply(self, entry: Event, executions: Mapping[str, ExecutionRecord]) -> None:
        """`entry` is from the journal, or from `gem.as_entries`."""
        self.people.note_who(entry)
        match entry["type"]:
            case "open":
                self._open(entry)
            case "version" if "outline" in entry:
                self.follow(entry["outline"], entry["version"])
            case "inputs":
                self._take_inputs(entry)
            case "execute" if entry["execution"] in executions and entry.get("unplanned"):
                self.attempts[entry["execution"]] = self._command(entry, executions[entry["execution"]])
            case "execute" if entry["execution"] in executions:
                self.attempts[entry["execution"]] = self._attempt(entry, executions[entry["execution"]])
            case "ack":
                self._attempt(entry, None)
            case "step" | "note" if "step" in entry and "status" in entry:
                self._mark(self._step(entry["step"]), entry["status"], entry)
            case "decision" if "step" in entry:
                self._step(entry["step"]).undecided = None
                self.run.rollback_decided |= entry["step"] == ROLLBACK
            case "variables":
                self._note_variables(entry)
            case "targets" if "list" in entry:
                self.lists = self.lists | {entry["set"]: cast(Targets, entry)}
                self.changes += 1
            case "limit" if "names" in entry:
                self.limit = entry["names"] and dict.fromkeys(entry["names"])
                self.changes += 1
            case "skip" if "targets" in entry:
                step = self._step(entry["step"])
                step.skipped = step.skipped | dict.fromkeys(entry["targets"], entry)
            case "condition" if "values" in entry:
                step = self._step(entry["step"])
                step.tested, step.tested_basis = entry, self.standing_of_all(entry["values"])
            case "left_out" if entry.get("block") in self.blocks:
                self.blocks[entry["block"]].left_out = entry
            case "cut_short" if "reason" in entry:
                self.run.cut_short = entry["reason"]
            case "lint" if "problems" in entry:
                self.run.lint = entry["problems"]
            case "undo_all" if entry.get("block") in self.blocks:
                self.run.undoes_anyway |= {self.blocks[entry["block"]]}
            case "undo_all":
                self.run.undoes_all = True
            case "cleanup" if "step" in entry:
                self._step(entry["step"]).cleaning = True
            case "approval_request" | "approval_override" if "request" in entry:
                approval = Approval(self._step(entry["step"]), self.run, entry)
                self.people.approvals = [*self.people.approvals, approval]
            case "approval" | "approval_void" | "approval_rejected":
                self.people.note_outcome(entry)
            case "closed":
                self.run.ended = entry["status"] != "interrupted"

    def _open(self, entry: Event) -> None:
        self._filled, self.run.is_test = {}, bool(entry.get("test"))
        self.run.is_blank = bool(entry.get("blank"))
        self._take_inputs(entry)
        if "outline" in entry:
            self.follow(entry["outline"], entry["version"])
        carried, skipped = set(entry.get("carried", ())), set(entry.get("skipped", ()))
        for step in self.all_steps:
            step.undecided = entry.get("undecided", {}).get(step.slug) if step.present else None
            step.cleaning = False
            status = "skipped" if step.slug in skipped else "done"
            if not (step.present and step.slug in carried):
                step.mark = None
            elif step.mark and step.mark.status == status:
                step.mark.entry = None  # It still belongs to the code and values that it was made with.
            else:
                self._mark(step, status, None)
        for block_id in self.blocks.keys() & entry.get("ran_before", ()):
            self.blocks[block_id].ran_before = True

    def _take_inputs(self, entry: Event) -> None:
        self.set_values(entry["inputs"])
        self.changes += self.unanswered != (unanswered := tuple(entry.get("unanswered", ())))
        self.unanswered = unanswered
        self._note_captures(entry, {})

    def standing_of(self, name: str) -> object:
        """Something that changes whenever a condition would read another value for this name."""
        if name in self.captured:
            return self.captured[name]
        return None if name in self.unanswered else self.inputs.get(name) or None

    def standing_of_all(self, names: Iterable[str]) -> dict[str, object]:
        return {name: self.standing_of(name) for name in names}

    def _note_captures(self, entry: Event, given: Mapping[str, object]) -> None:
        kept = {name: each for name, each in self.captured.items() if name not in entry.get("forgotten", ())}
        captured = {**kept, **given}
        if captured != self.captured and any(step.mark and step.mark.when for step in self.all_steps):
            self.changes += 1  # A step may have been passed over because of this value.
        self.captured = captured

    def set_values(self, inputs: Mapping[str, object], filled: Values | None = None) -> None:
        """Replace the inputs, and add to the placeholders."""
        self._filled = {
            **self._filled,
            **{placeholder_key(name): value for name, value in (filled or {}).items()},
        }
        self.inputs = {name: str(value) for name, value in inputs.items()}
        if (values := {**self.inputs, **self._filled}) != self.values:
            self.values, self.changes = values, self.changes + 1

    def _step(self, slug: str) -> TrackedStep:
        """The gem's records have no outline, so a step is known from when it is first used."""
        if slug not in self.steps:
            self.steps[slug] = step = TrackedStep(slug, slug not in (LANDING, *ROLES))
            self.all_steps.append(step)
        return self.steps[slug]

    def _attempt(self, entry: Event, execution: ExecutionRecord | None) -> Attempt:
        # A retry runs the code that its first attempt did, under the id that it had then.
        block, code = self._versions.get(entry.get("version", ""), {}).get(entry["block"]) or self._unlisted(
            entry, execution
        )
        givers = ((name, self.givers[name][0]) for name in block.reads if name in self.givers)
        values = self.values
        read: Mapping[str, tuple[TrackedBlock, str]] = {
            name: (giver, giver.gave[name])
            for name, giver in givers
            if giver is not block and name in giver.gave
        }
        if entry.get("attempt", 1) > 1 and (first := self._attempt_before(block, entry)):
            values, read = first.values, first.read
        # A block that a review sends to a target is still one piece of work, wherever it is done.
        self.now, target = self.now + 1, None if "set" in entry else entry.get("target")
        attempt = Attempt(
            block,
            self.run,
            self.now,
            code,
            values,
            entry,
            execution,
            target,
            self._machine(block, target),
            read,
        )
        block.add(attempt)
        if "approval" in entry and (approval := self.people.approval(entry["approval"])):
            approval.attempts.append(attempt)
        if block.step.cleaning:
            block.step.cleaned_at = attempt.order
        block.step.skipped.pop(target or "", None)
        if block.step.slug == ROLLBACK and not block.step.numbered:
            self.rolled_back_at = attempt.order
        elif block.step.is_work and not attempt.background:
            self.worked_at = attempt.order
            self._note_work(block.step)
        return attempt

    def _command(self, entry: Event, execution: ExecutionRecord) -> Attempt:
        """One that is sent to several targets has an entry for each, one after another."""
        step = self.unplanned
        if not (step.blocks and step.blocks[-1].id == entry["block"]):
            block = TrackedBlock(entry["block"], step, Code(entry["digest"]), uses=(), on=entry.get("set"))
            step.blocks = [*step.blocks, block]
        block, self.now = step.blocks[-1], self.now + 1
        attempt = Attempt(
            block, self.run, self.now, block.code, self.values, entry, execution, entry.get("target")
        )
        block.add(attempt)
        return attempt

    def _note_work(self, step: TrackedStep) -> None:
        for cleanup in self.cleanups:
            cleanup.cleaning = False
            if cleanup.mark and step in self.above(cleanup):  # A walk must look at it again.
                self.changes += 1

    def above(self, step: TrackedStep) -> Iterator[TrackedStep]:
        return itertools.takewhile(lambda each: each is not step, self.steps.values())

    def _unlisted(self, entry: Event, execution: ExecutionRecord | None) -> tuple[TrackedBlock, Code]:
        """A block that is in no outline, and so is known only by its id and by what ran."""
        if entry["block"] not in self.blocks:
            step = self._step(entry["step"])
            step.blocks.append(self.blocks.setdefault(entry["block"], TrackedBlock(entry["block"], step)))
        block, text = self.blocks[entry["block"]], execution.code() if execution else None
        block.code = Code(text=text and short_hash(text))
        return block, block.code

    def _attempt_before(self, block: TrackedBlock, entry: Event) -> Attempt | None:
        """In the same series of retries, all of which get the values that the first did."""
        series = (entry["attempt"] - 1, entry.get("fingerprint"))
        earlier = reversed(block.by_target.get(entry.get("target"), []))
        return next(
            (a for a in earlier if (a.entry.get("attempt"), a.entry.get("fingerprint")) == series), None
        )

    def _mark(self, step: TrackedStep, status: str, entry: Event | None) -> None:
        is_inherited = step.mark and step.mark.entry is None and step.mark.status == status
        if step.mark and is_inherited and step.mark.when == (entry and entry.get("when")):
            step.mark.entry = entry
            return
        codes = None if step.title is None else [block.code for block in step.blocks]
        self.now += 1
        step.mark = Mark(status, self.now, codes, self.values, entry, self.lists, self.limit)
        step.mark.origin = (self.run, entry) if entry else None
        step.mark.when, step.mark.is_cleanup = entry.get("when") if entry else None, step.cleaning
        step.mark.basis = self.standing_of_all((step.mark.when or {}).get("values", ()))
        if step.cleaning and status == "done":
            step.cleaned_at = self.now
        step.undecided = step.mistaken_for = None
        step.was_done, step.cleaning = step.was_done or status == "done", False
        if step.slug == ROLLBACK and not step.numbered and status == "done":
            self.rolled_back_at = step.mark.order

    def _machine(self, block: TrackedBlock, target: str | None) -> Machine:
        entry = self.lists.get(block.on or "")
        return (entry["list"]["pins"], entry["list"]["hosts"].get(target)) if entry and target else None

    def names_in(self, on: str) -> list[str]:
        """A set's targets as it was last resolved."""
        return entry["list"]["names"] if (entry := self.lists.get(on)) else []

    def is_within_limit(self, name: str) -> bool:
        return self.limit is None or name in self.limit

    def _note_variables(self, entry: Any) -> None:
        if "target" in entry:
            self._note_captures(entry, dict.fromkeys(entry.get("forgotten", ()), SEVERAL))
            return
        self._note_captures(
            entry, dict.fromkeys(entry.get("withheld", ()), WITHHELD) | entry.get("captured", {})
        )
        if entry.get("filled"):
            self.set_values(self.inputs, entry["filled"])
        if attempt := self.attempts.get(entry.get("execution")):
            names = (name for key in ("captured", "variables", "withheld") for name in entry.get(key, ()))
            self.givers |= dict.fromkeys(names, (attempt.block, attempt.values))
            carried = {name: str(each["value"]) for name, each in entry.get("variables", {}).items() if each}
            block, gave = attempt.block, carried | entry.get("captured", {})
            if changed(block.gave, gave, gave):
                block.gave_anew_at, self.changes = attempt.order, self.changes + 1
            block.gave = {**block.gave, **gave}
        for name, block_id in entry.get("withheld", {}).items():
            if name not in self.givers and block_id in self.blocks:
                self.givers[name] = self.blocks[block_id], self.inputs
