"""Which results and marks still hold for the runbook, the values and the targets as they are now."""

import itertools
from collections.abc import Collection

from runsheets.record.replay import ROLLBACK as ROLLBACK, SEVERAL as SEVERAL, Replay
from runsheets.record.tracked import (
    Attempt,
    Code,
    Mark,
    TrackedBlock,
    TrackedStep,
    changed,
    condition_values,
    pairs,
)
from runsheets.record.undoing import nothing_to_undo
from runsheets.runbook import LANDING
from runsheets.targets import fold


class Tracker(Replay):
    def _due(self, block: TrackedBlock) -> dict[str | None, Attempt | None]:
        """Each place where a block is to run, with its last attempt there."""
        if nothing_to_undo(self, block):
            return {}
        if block.on is None or not (names := self.names_in(block.on)):
            return {None: block.last_on(None)}
        if block.step.slug == ROLLBACK and self.limit is not None:  # The others have nothing to undo.
            reached = {
                name for step in self.all_steps for each in step.all_blocks for name in list(each.by_target)
            }
            names = [name for name in names if name in reached or name in self.limit]
        wanted = (name for name in names if not nothing_to_undo(self, block, name))
        return {name: block.last_on(name) for name in wanted if name not in block.step.skipped}

    def out_of_date(self, attempt: Attempt) -> str | None:
        """Why an attempt says nothing of its block as that would run now."""
        block, step = attempt.block, attempt.block.step
        if attempt.code.differs(block.code):
            return "the block has been edited since"
        if attempt.machine != self._machine(block, attempt.target):
            return "that was on another machine of the same name"
        if names := attempt.differs_from(self.values):
            return f"that was with {pairs(attempt.values, names)}, not {pairs(self.values, names)}"
        if other := attempt.read_otherwise():
            return f"that was with {other}"
        if step.numbered and attempt.order < self.rolled_back_at:
            return "the rollback has run since"
        if not step.numbered and step.slug != LANDING and attempt.order < self.worked_at:
            return "a step has been worked on since"
        if attempt.passed and (cleanup := self._cleaned_up_since(attempt)):
            return f"step {cleanup.slug} has cleaned up since"
        return self._work_above_since(step, attempt.order)

    def _work_above_since(self, step: TrackedStep, order: int) -> str | None:
        """A clean-up says nothing of work that was done after it."""
        for above in (each for each in (self.above(step) if step.always else ()) if each.is_work):
            last, mark = above.last, above.mark
            by_hand = mark and mark.status == "done" and not last and mark.order > order
            if by_hand or (last and last.order > order and not last.background):
                return f"step {above.slug} has been worked on since"
        return None

    def unfinished_above(self, step: TrackedStep) -> TrackedStep | None:
        """A step that is still to be done, and may rely on a finished one whose work this step cleans up."""
        work = (each for each in self.above(step) if each.is_work)
        rest = itertools.dropwhile(lambda each: not (each.mark and each.mark.status == "done"), work)
        return next((each for each in rest if not self.standing_mark(each)), None)

    def is_current(self, block: TrackedBlock) -> bool:
        """Whether it last passed, as it now reads and with the present inputs."""
        return all(each and each.passed and not self.out_of_date(each) for each in self._due(block).values())

    def outdated_work(self, step: TrackedStep, among: Collection[str] | None = None) -> str | None:
        """The first of a step's passes that is out of date, in words."""
        blocks = (block for block in step.blocks if among is None or block.id in among)
        for last in (block.last for block in blocks if block.last and block.last.passed):
            if last.code.differs(last.block.code):
                return "its code has changed since it was done"
            if why := self.out_of_date(last):
                return f"block {last.block.id} passed, but {why}"
        return None

    def standing_mark(self, step: TrackedStep) -> Mark | None:
        """A step's mark, unless one of its blocks has been run again since, and has not passed."""
        if self.is_due_again(step):
            return None
        mark, latest = step.mark, (each for block in step.blocks for each in block.latest())
        return None if mark and any(not each.passed and each.order > mark.order for each in latest) else mark

    def is_due_again(self, step: TrackedStep) -> bool:
        """Whether a marked step is simply to be taken again, with no decision needed."""
        if (mark := step.mark) is None:
            return False
        if mark.when:
            return bool(self._may_apply_now(step, mark))
        return mark.is_cleanup or (mark.status == "done" and bool(self._work_above_since(step, mark.order)))

    def _may_apply_now(self, step: TrackedStep, mark: Mark) -> str | None:
        assert mark.when
        if mark.when["condition"] != step.when:
            return "it did not apply, but its condition has been edited since"
        if (step.tested or {}).get("override") and (last := step.last) and last.order > mark.order:
            return "it did not apply, and has been run since"
        above = set(self.above(step))
        # What a later step captures under the same name is no reason to come back.
        names = (name for name in mark.basis if name not in self.givers or self.givers[name][0].step in above)
        now = {name: value for name in names if (value := self.standing_of(name)) != mark.basis[name]}
        if not now:
            return None
        shown = {
            name: value if isinstance(value, str | None) else "[not shown]" for name, value in now.items()
        }
        then = condition_values(mark.when["values"])
        return f"it did not apply with {then}, and now there is {condition_values(shown)}"

    def is_cleanup_due(self, step: TrackedStep) -> bool:
        """For a step with `always`: whether there is anything new for it to clean up."""
        if step.mark is None:  # A resumed run drops the mark of a clean-up, and keeps its time.
            return bool(self._work_above_since(step, step.cleaned_at))
        return (
            self.is_due_again(step) if step.mark.when else bool(self._work_above_since(step, step.mark.order))
        )

    def _cleaned_up_since(self, attempt: Attempt) -> TrackedStep | None:
        """On a target, only a clean-up that ran there counts: one failure must not undo a whole roll."""
        for cleanup in (each for each in self.cleanups if each.cleaned_at > attempt.order):
            there = (block.last_on(attempt.target) for block in cleanup.blocks)
            ran_there = attempt.target is None or any(each and each.order > attempt.order for each in there)
            if ran_there and attempt.block.step.is_work and attempt.block.step in self.above(cleanup):
                return cleanup
        return None

    def undone_on_targets(self, step: TrackedStep) -> str | None:
        """For an unfinished step, whose targets would otherwise be done again, or passed over, unasked."""
        latest = (each for block in step.blocks for each in block.latest()) if self.cleanups else ()
        passes = (each for each in latest if each.target and each.passed and not step.mark)
        undone = {each.target or "": cleanup for each in passes if (cleanup := self._cleaned_up_since(each))}
        return next(
            (
                f"step {each.slug} cleaned up on {fold(undone)} after it had passed there"
                for each in undone.values()
            ),
            None,
        )

    def cleaned_up_after(self, step: TrackedStep) -> TrackedStep | None:
        """The step with `always` that has run out of its place since this one, above it, was done."""
        if not (step.mark and step.mark.status == "done") or step.always or step.only_asks:
            return None
        lasts = [block.last.order if block.last else 0 for block in step.blocks if block.kind]
        done_at = max(step.mark.order, min(lasts, default=0))
        later = (each for each in self.cleanups if each.cleaned_at > done_at)
        return next((each for each in later if step in self.above(each)), None)

    def stale(self, step: TrackedStep) -> str | None:
        """Why a step's mark says nothing of the step as it would run now."""
        if (mark := step.mark) is None:
            return None
        if mark.when:
            return self._may_apply_now(step, mark)
        if mark.order > self.rolled_back_at and (cleanup := self.cleaned_up_after(step)):
            return f"step {cleanup.slug} cleaned up after it was done"
        actions = [block for block in step.blocks if block.kind]
        if (last := step.last) and last.order > mark.order and all(map(self.is_current, actions)):
            return None  # It has been done again since.
        if names := changed(mark.values, self.values, step.uses or ()):
            return f"it was {mark.status} with {pairs(mark.values, names)}, not {pairs(self.values, names)}"
        if mark.status != "done":
            return None
        for last in (each for block in actions for each in block.latest() if each.passed):
            if other := last.read_otherwise(since=mark.order):
                return f"it was done with {other}"
        if mark.limit is not None and self._is_wider_than(mark.limit) and self._follows_targets(step):
            return f"it was done when the run was limited to {fold(mark.limit)}"
        if names := self._targets_new_since(mark, actions):
            return f"its targets have changed, and it was not done on {fold(names)}"
        if mark.order < self.rolled_back_at and not step.only_asks:
            return "the rollback ran after it was done"
        if work := self._work_above_since(step, mark.order):
            return work
        if _code_changed(step, mark):
            return "its code has changed since it was done"
        return step.mistaken_for and f"its code was run under another title, in step {step.mistaken_for}"

    def _is_wider_than(self, limit: Collection[str]) -> bool:
        return self.limit is None or any(name not in limit for name in self.limit)

    def _follows_targets(self, step: TrackedStep) -> bool:
        """Whether it has no targets of its own, and so may have taken those of an earlier step to be done."""
        return not any(block.on for block in step.blocks) and any(
            block.on for each in self.above(step) for block in each.blocks
        )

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
