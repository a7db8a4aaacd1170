"""What has been done with each step and block, through edits of the runbook and across resumes."""

from collections.abc import Collection, Mapping
from typing import Any, cast

from runsheets.record import matching
from runsheets.record.entries import StepOutline, Targets
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import Event
from runsheets.record.outline import placeholder_key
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
    pairs,
)
from runsheets.runbook import LANDING, ROLES, short_hash
from runsheets.targets import fold

ROLLBACK = "rollback"


class Tracker:
    """Given the entries of each run of a chain in turn, the oldest run first."""

    def __init__(self) -> None:
        self.run = TrackedRun("")
        self.all_steps: list[TrackedStep] = []  # Those of the runbook, and then those that it has lost.
        self.steps: dict[str, TrackedStep] = {}  # These two go by the runbook as it was last read.
        self.blocks: dict[str, TrackedBlock] = {}
        self.attempts: dict[str, Attempt] = {}  # By execution id.
        self.inputs: Values = {}  # As on record, so with no secret.
        self.givers: dict[str, tuple[TrackedBlock, Values]] = {}  # Of each captured or carried value.
        self.gaps: list[str] = []  # What of the record is missing or damaged.
        self.lists: dict[str, Targets] = {}  # The entry that last resolved each set of targets.
        self.limit: Collection[str] | None = None
        self.now = self.rolled_back_at = 0  # By the count of attempts and marks.
        self._filled: Values = {}
        self._versions: dict[str, dict[str, tuple[TrackedBlock, Code]]] = {}
        self._former_slugs: dict[str, TrackedStep] = {}

    def follow(self, outline: list[StepOutline], version: str) -> None:
        """Take up a version of the runbook. The dicts are replaced, as other threads read them."""
        self._former_slugs = self._former_slugs | self.steps
        self.all_steps = matching.follow(self.all_steps, outline)
        self.steps = {step.slug: step for step in self.all_steps if step.present}
        self.blocks = {block.id: block for step in self.steps.values() for block in step.blocks}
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
        match entry["type"]:
            case "open":
                self._open(entry)
            case "version" if "outline" in entry:
                self.follow(entry["outline"], entry["version"])
            case "inputs":
                self._set_inputs(entry)
            case "execute" if entry["execution"] in executions:
                self.attempts[entry["execution"]] = self._attempt(entry, executions[entry["execution"]])
            case "ack":
                self._attempt(entry, None)
            case "step" | "note" if "step" in entry and "status" in entry:
                self._mark(self._step(entry["step"]), entry["status"], entry)
            case "decision" if "step" in entry:
                self._step(entry["step"]).undecided = None
            case "variables":
                self._note_variables(entry)
            case "targets" if "list" in entry:
                self.lists = self.lists | {entry["set"]: cast(Targets, entry)}
            case "limit" if "names" in entry:
                self.limit = entry["names"] and dict.fromkeys(entry["names"])
            case "skip" if "targets" in entry:
                step = self._step(entry["step"])
                step.skipped = step.skipped | dict.fromkeys(entry["targets"], entry)
            case "closed":
                self.run.ended = entry["status"] != "interrupted"

    def _open(self, entry: Event) -> None:
        self._set_inputs(entry)
        self._filled = {}
        if "outline" in entry:
            self.follow(entry["outline"], entry["version"])
        carried, skipped = set(entry.get("carried", ())), set(entry.get("skipped", ()))
        for step in self.all_steps:
            step.undecided = entry.get("undecided", {}).get(step.slug) if step.present else None
            status = "skipped" if step.slug in skipped else "done"
            if not (step.present and step.slug in carried):
                step.mark = None
            elif step.mark and step.mark.status == status:
                step.mark.entry = None  # It still belongs to the code and values that it was made with.
            else:
                self._mark(step, status, None)
        for block_id in self.blocks.keys() & entry.get("ran_before", ()):
            self.blocks[block_id].ran_before = True

    def _set_inputs(self, entry: Event) -> None:
        self.inputs = {name: str(value) for name, value in entry["inputs"].items()}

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
        values = {**self.inputs, **self._filled} if self._filled else self.inputs
        if entry.get("attempt", 1) > 1 and (first := self._attempt_before(block, entry)):
            values = first.values
        self.now, target = self.now + 1, entry.get("target")
        attempt = Attempt(
            block, self.run, self.now, code, values, entry, execution, target, self._machine(block, target)
        )
        block.add(attempt)
        block.step.skipped.pop(target or "", None)
        if block.step.slug == ROLLBACK and not block.step.numbered:
            self.rolled_back_at = attempt.order
        return attempt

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
        if step.mark and step.mark.entry is None and step.mark.status == status:
            step.mark.entry = entry
            return
        codes = None if step.title is None else [block.code for block in step.blocks]
        self.now += 1
        step.mark = Mark(status, self.now, codes, self.inputs, entry, self.lists)
        step.mark.origin = (self.run, entry) if entry else None
        step.undecided = step.mistaken_for = None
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

    def _due(self, block: TrackedBlock) -> dict[str | None, Attempt | None]:
        """Each place where a block is to run, with its last attempt there."""
        if block.on is None or not self.names_in(block.on):
            return {None: block.last_on(None)}
        return {
            name: block.last_on(name) for name in self.names_in(block.on) if name not in block.step.skipped
        }

    def _note_variables(self, entry: Any) -> None:
        if "target" in entry:
            return
        filled = entry.get("filled", {}).items()
        self._filled = {**self._filled, **{placeholder_key(name): value for name, value in filled}}
        if attempt := self.attempts.get(entry.get("execution")):
            names = (name for key in ("captured", "variables", "withheld") for name in entry.get(key, ()))
            self.givers |= dict.fromkeys(names, (attempt.block, attempt.values))
        for name, block_id in entry.get("withheld", {}).items():
            if name not in self.givers and block_id in self.blocks:
                self.givers[name] = self.blocks[block_id], self.inputs

    def out_of_date(self, attempt: Attempt, *, placeholders: bool = False) -> str | None:
        """Why an attempt says nothing of its block as that would run now.

        Placeholders count only if asked for, as an operator may fill one afresh for each block.
        """
        block, now = attempt.block, {**self.inputs, **self._filled} if placeholders else self.inputs
        if attempt.code.differs(block.code):
            return "the block has been edited since"
        if attempt.machine != self._machine(block, attempt.target):
            return "that was on another machine of the same name"
        if names := attempt.differs_from(now):
            return f"that was with {pairs(attempt.values, names)}, not {pairs(now, names)}"
        if block.step.numbered and attempt.order < self.rolled_back_at:
            return "the rollback has run since"
        return None

    def is_current(self, block: TrackedBlock) -> bool:
        """Whether it last passed, as it now reads and with the present inputs."""
        return all(each and each.passed and not self.out_of_date(each) for each in self._due(block).values())

    def outdated_work(self, step: TrackedStep) -> str | None:
        """The first of a step's passes that is out of date, in words."""
        for last in (block.last for block in step.blocks if block.last and block.last.passed):
            if last.code.differs(last.block.code):
                return "its code has changed since it was done"
            if why := self.out_of_date(last):
                return f"block {last.block.id} passed, but {why}"
        return None

    def standing_mark(self, step: TrackedStep) -> Mark | None:
        """A step's mark, unless one of its blocks has been run again since, and has not passed."""
        mark, latest = step.mark, (each for block in step.blocks for each in block.latest())
        return None if mark and any(not each.passed and each.order > mark.order for each in latest) else mark

    def stale(self, step: TrackedStep) -> str | None:
        """Why a step's mark says nothing of the step as it would run now."""
        if (mark := step.mark) is None:
            return None
        actions = [block for block in step.blocks if block.kind]
        if (last := step.last) and last.order > mark.order and all(map(self.is_current, actions)):
            return None  # It has been done again since.
        if names := changed(mark.values, self.inputs, step.uses or ()):
            return f"it was {mark.status} with {pairs(mark.values, names)}, not {pairs(self.inputs, names)}"
        if mark.status != "done":
            return None
        if other := self._targets_new_since(mark, actions):
            return f"its targets have changed, and it was not done on {fold(other)}"
        if mark.order < self.rolled_back_at:
            return "the rollback ran after it was done"
        if _code_changed(step, mark):
            return "its code has changed since it was done"
        return step.mistaken_for and f"its code was run under another title, in step {step.mistaken_for}"

    def _targets_new_since(self, mark: Mark, blocks: list[TrackedBlock]) -> list[str]:
        names = []
        for block in blocks:
            then, now = (lists.get(block.on or "") for lists in (mark.lists, self.lists))
            if then and now and then["list"] != now["list"]:
                due = self._due(block).items()
                names += [
                    name
                    for name, last in due
                    if name and not (last and last.machine == self._machine(block, name))
                ]
        return list(dict.fromkeys(names))

    def doubts(self, step: TrackedStep) -> dict[TrackedBlock, str]:
        """What keeps each of a step's blocks from having passed, in a word or two."""
        doubts = {}
        for block in step.all_blocks:
            due = self._due(block) if block.present else {}
            unpassed = block.unresolved() or [each for each in due.values() if each and not each.passed]
            if unpassed:
                alike = [each.target for each in unpassed if each.outcome == unpassed[0].outcome]
                doubts[block] = _on(unpassed[0].outcome, alike)
            elif old := [name for name, each in due.items() if each and self.out_of_date(each)]:
                doubts[block] = _on("out of date", old)
            elif (
                block.required and not block.ran_before and (left := [name for name in due if not due[name]])
            ):
                doubts[block] = _on("not confirmed" if block.kind == "terminal" else "not run", left)
        return doubts


def _on(doubt: str, targets: list[str | None]) -> str:
    return f"{doubt} on {fold(filter(None, targets))}" if any(targets) else doubt


def _code_changed(step: TrackedStep, mark: Mark) -> bool:
    if mark.codes is not None:
        now = [block.code for block in step.blocks]
        return len(now) != len(mark.codes) or any(map(Code.differs, mark.codes, now))
    # Of the gem's step only what ran is known, and it may have been marked with nothing run.
    blocks = [block for block in step.all_blocks if block.attempts or block.kind not in (None, "terminal")]
    return any(block.attempts for block in blocks) and not all(
        block.present and block.last and not block.last.code.differs(block.code) for block in blocks
    )
