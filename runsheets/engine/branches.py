"""Which steps and blocks of a run apply, and the operator's overrides of that."""

from runsheets.engine import consent, inputs
from runsheets.engine.applicability import NOT_APPLICABLE, Applicability, applicability_of, secret_in
from runsheets.engine.identity import Operator
from runsheets.engine.launch import recorded_bindings
from runsheets.engine.run_inputs import RunInputs
from runsheets.errors import ConditionError, InputError, NotApplicable, RunError
from runsheets.record.entries import Condition, LeftOut, Tested, UndoAll
from runsheets.record.gem import Event
from runsheets.record.tracker import ROLLBACK, SEVERAL
from runsheets.record.undoing import nothing_to_undo, undo_doubt
from runsheets.runbook import Block, Runbook, Step, When
from runsheets.targets import TARGET


class Branches(RunInputs):
    def applicability(self, step: Step) -> Applicability:
        """What the step's condition comes to now. It records nothing."""
        if not step.when:
            return Applicability("applies")
        found = applicability_of(step, self._condition_value, self._held_values)
        last = tracked.tested if (tracked := self.state.tracker.steps.get(step.slug)) else None
        is_overridden = last and last.get("override") and _is_same(last, found)
        return found._replace(state="overridden") if is_overridden and not found.may_run else found

    def _held_values(self, when: When) -> dict[str, str | None]:
        """Work that captures what its own condition reads does not stop applying halfway.

        The steps of an included runbook share the condition of the step that includes them.
        """
        tracker, held = self.state.tracker, dict[str, str | None]()
        for name in when.needs:
            giver = tracker.givers[name][0].step if name in tracker.givers else None
            step = self.runbook.step(giver.slug) if giver and giver.present else None
            if step and any(each is when for each in step.when):
                sharing = (
                    each for each in self.runbook.documents.values() if any(w is when for w in each.when)
                )
                tests = ((each, tracker.steps[each.slug].tested) for each in sharing)
                values = (
                    last["values"] for each, last in tests if last and last["condition"] == each.condition
                )
                held |= next(({name: each[name]} for each in values if name in each), {})
        return held

    def override(
        self, slug: str, note: str, *, digest: str | None = None, by: Operator | None = None
    ) -> None:
        """Let a step run though its condition does not hold, until that or its values change."""
        with self._acting(digest):
            step = consent.find_step(self._as_seen(digest), slug, digest)
            if (found := self.applicability(step)).state == "applies":
                raise InputError(f"step {slug} applies, so there is nothing to override")
            if not note.strip():
                raise InputError("say why the condition is overridden, for the record")
            entry = self._condition_entry(step, found, by)
            entry["override"] = True
            self._write_with_note(entry, note, f"overrode the condition ({found.reason})")

    def record_condition(self, step: Step, *, by: Operator | None = None) -> None:
        """Put on record why a step runs, or why nobody can tell whether it should, unless that is there."""
        if not step.when:
            return
        with self._acting():
            found, last = self.applicability(step), self.state.tracker.steps[step.slug].tested
            is_new = not (last and _is_same(last, found))
            if is_new and found.state in ("applies", "undecidable"):
                self._write(self._condition_entry(step, found, by))
                self._log("error" if found.problem else "info", f"the condition {found.reason}", step.slug)

    def nothing_to_undo(self, block: Block, target: str | None = None) -> str | None:
        """Why a block with `undoes` is not to run: on this target, or else at all."""
        tracked = self.state.tracker.blocks.get(block.id)
        return nothing_to_undo(self.state.tracker, tracked, target) if tracked else None

    def undo_all(self, note: str, *, only: Block | None = None, by: Operator | None = None) -> None:
        """Let every block of the rollback run, or `only` this one, whatever the step that it undoes did."""
        with self._acting():
            if not (self.runbook.rollback and any(block.undoes for block in self.runbook.rollback.blocks)):
                raise InputError(f"no block of {self.slug} has undoes, so there is nothing to override")
            if not note.strip():
                raise InputError("say why every block of the rollback is to run, for the record")
            entry: UndoAll = {**self._line(by), "type": "undo_all", "step": ROLLBACK}
            if only:
                entry["block"] = only.id
            self._write_with_note(entry, note, f"overrode undoes for {only.id if only else 'every block'}")

    def leave_out(
        self, block: Block, reason: str, *, failed: bool = False, by: Operator | None = None
    ) -> None:
        """Put on record why a check or a rollback's block is not run."""
        with self._acting():
            reason = self._context.secrets.redact(reason)
            entry: LeftOut = {
                **self._line(by),
                "type": "left_out",
                "step": block.step,
                "block": block.id,
                "reason": reason,
            }
            if failed:
                entry["failed"] = True
            self._write(entry)
            self._log("error" if failed else "info", f"left out block {block.id}: {reason}", block.step)

    def begin_cleanup(self, step: Step, reason: str, *, by: Operator | None = None) -> None:
        """Put on record that a step with `always` is about to run out of its place."""
        with self._acting():
            reason = self._context.secrets.redact(reason)
            self._write({**self._line(by), "type": "cleanup", "step": step.slug, "reason": reason})
            self._log("info", f"cleaning up after {reason}", step.slug)

    def _begin_work(self, step: Step, by: Operator | None) -> None:
        """Before anything is done in a step, by a walk or by hand."""
        self.record_condition(step, by=by)
        tracker = self.state.tracker
        tracked = tracker.steps[step.slug] if step.always else None
        if tracked and not tracked.cleaning and (left := tracker.unfinished_above(tracked)):
            self.begin_cleanup(step, f"step {left.slug} was left unfinished", by=by)

    def _require_applicable(self, step: Step) -> None:
        if (found := self.applicability(step)).state == "undecidable":
            raise ConditionError(f"step {step.slug}: the condition {found.reason}")
        if not found.may_run:
            raise NotApplicable(f"step {step.slug} does not apply: {found.reason}; to go on, override that")

    def _require_answered(self, step: Step) -> None:
        if names := [name for name in step.ask if name in self.unanswered]:
            raise RunError(f"step {step.slug} asks for {', '.join(names)}; answer that first")

    def _require_wanted(self, block: Block, target: str | None) -> None:
        self._require_applicable(step := self.runbook.documents[block.step])
        self._require_answered(step)
        if reason := self.nothing_to_undo(block, target):
            raise NotApplicable(f"block {block.id} has nothing to undo: {reason}; to go on, override that")
        if reason := self.other_aim(block, target):
            raise NotApplicable(
                f"block {block.id} may undo something else: {reason}; to go on, override that"
            )

    def other_aim(self, block: Block, target: str | None = None) -> str | None:
        """Why a block with `undoes` may undo something other than what was done."""
        if not block.undoes:
            return None
        tracker = self.state.tracker
        bound = recorded_bindings(self.runbook, block, self.values, self.variables, target)
        shared = {name: bound[name] for name in _inputs_shared(self.runbook, block) if name in bound}
        return undo_doubt(tracker, tracker.blocks[block.id], shared)

    def _why_skipped(self, step: Step, note: str | None) -> tuple[Tested | None, str | None]:
        """For a step that is being marked as skipped: its condition, if that is false, and the note."""
        if (found := self.applicability(step)).state != "not_applicable":
            return None, note
        return _tested(found), "; ".join(filter(None, (NOT_APPLICABLE + found.reason, note)))

    def _condition_entry(self, step: Step, found: Applicability, by: Operator | None) -> Condition:
        entry: Condition = {**self._line(by), "type": "condition", "step": step.slug, **_tested(found)}
        if found.problem:
            entry["problem"] = found.problem
        return entry

    def _condition_value(self, name: str) -> str | None:
        variables = self.variables
        if self.state.tracker.captured.get(name) is SEVERAL:
            raise ConditionError(f"{name} was captured on several targets, so it has no one value")
        value = variables.value(name)
        if value is None and name not in (*variables.failed_captures, *variables.lost, *self.unanswered):
            value = inputs.value_of(self.runbook, self.values, name)
        if value and variables.shown(name, value) != value:
            raise secret_in(name)
        return value


def _inputs_shared(runbook: Runbook, block: Block) -> set[str]:
    """The inputs that an included rollback is given in the same way as the steps that it undoes."""
    captured = {each.capture for each in runbook.blocks.values()}
    undone = (each for slug in block.undoes for each in runbook.documents[slug].blocks)
    shared = (binding for each in undone for binding in each.bindings if binding in block.bindings)
    return {
        each.input.name for each in shared if TARGET not in each.sources and each.input.name not in captured
    }


def _tested(found: Applicability) -> Tested:
    return {"condition": found.condition, "values": dict(found.values)}


def _is_same(entry: Event, found: Applicability) -> bool:
    return (entry["condition"], entry["values"]) == (found.condition, found.values)
