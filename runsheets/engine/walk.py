"""Taking a plan's steps in turn, and marking each as it really went."""

import itertools
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from runsheets.engine import questions
from runsheets.engine.applicability import NOT_APPLICABLE
from runsheets.engine.plan import PlannedStep, plan_step
from runsheets.engine.progress import (
    BlockFailed,
    StepEnded,
    StepResult,
    StepStarted,
    WalkResult,
)
from runsheets.engine.questions import Answer
from runsheets.engine.walk_block import BlockWalk
from runsheets.engine.walk_control import (
    Failure,
    MarkedByHand,
    Outdated,
    Skipped,
    Stopped,
    Updates,
)
from runsheets.errors import RunError
from runsheets.record.undoing import targets_missed
from runsheets.runbook import Block
from runsheets.targets import fold


class Walk(BlockWalk):
    def _walk(self) -> Updates[WalkResult]:
        try:
            yield from self._check_earlier_lists()
            pending = deque(self._results)
            while pending or (pending := self._due_at_the_end()):
                try:
                    yield from self._take(pending[0])
                    pending.popleft()
                except Outdated:
                    pending = self._plan_again(pending)
        except Failure as failure:
            self._first_failure = failure
            yield from self._after_failure(failure)
        except Stopped as stopped:
            yield from self._after_stop(stopped)
            return WalkResult("stopped", self.steps, str(stopped), 1)
        except RunError as error:
            return WalkResult("error", self.steps, str(error), 1)
        if first := self._first_failure:
            return WalkResult("failed", self.steps, str(first), first.exit_status)
        if unknown := self._unknown_in_limit():
            return WalkResult("error", self.steps, f"the limit names {fold(unknown)}, which no set has", 1)
        return WalkResult("finished", self.steps)

    def _unknown_in_limit(self) -> list[str]:
        """Known only at the end, if a list has to be asked for. A mistyped name must not pass unseen."""
        tracker = self._state.tracker
        sets = {block.on.text for block in self.plan.runbook.blocks.values() if block.on}
        known = {name for on in sets for name in tracker.names_in(on)}
        unknown = [name for name in tracker.limit or () if name not in known]
        nothing_matched = tracker.lists and len(unknown) == len(tracker.limit or ())
        return unknown if nothing_matched or sets <= tracker.lists.keys() else []

    def _due_at_the_end(self) -> deque[StepResult]:
        """Steps below the last one taken had marks when the walk began, which may not hold now."""
        tracker, runbook, selection = self._state.tracker, self.plan.runbook, self.plan.selection
        last = self.current.planned.step.position if self.current else None
        for step in runbook.steps[last:] if last and not (selection.steps or selection.checks) else ():
            if tracker.is_due_again(tracker.steps[step.slug]):
                self._outdated[step.slug] = self._state.stale(step.slug) or ""
        return self._plan_again(deque()) if self._outdated else deque()

    def _plan_again(self, pending: deque[StepResult]) -> deque[StepResult]:
        """Add the steps that have gone out of date, each in its place."""
        runbook, results = self.plan.runbook, {result.slug: result for result in self._results}
        for slug in self._outdated:
            planned = plan_step(runbook, runbook.documents[slug], alone=False, attended=self._policy.attended)
            skip = "skipped with --skip" if slug in self.plan.skips else planned.skip
            results.setdefault(slug, StepResult(planned)).planned = replace(planned, skip=skip)
            self._old_marks[slug] = self._state.mark_entry(slug)
        self._planned_again = set(self._outdated)
        self._results = [results[slug] for slug in runbook.documents if slug in results]
        wanted = self._planned_again | {result.slug for result in pending}
        return deque(result for result in self._results if result.slug in wanted)

    def _take(self, result: StepResult) -> Updates[None]:
        planned = result.planned
        yield from self._checkpoint(planned)
        self._notice_changes(planned, ahead=True)
        self._passed_in_step = []
        self.current, began = result, time.monotonic()
        result.not_applicable, result.is_cleanup = False, bool(self._cleaning_after)
        yield StepStarted(planned)
        ending: Exception | None = None
        try:
            result.outcome, result.detail = yield from self._step(planned)
        except MarkedByHand:
            result.outcome, result.detail = self._state.step_state(result.slug), "marked by hand"
        except (Failure, RunError) as error:
            result.outcome, result.detail, ending = "failed", str(error), error
        except (Stopped, Outdated) as stopped:
            ending = stopped
            if any(block.id in self._tried and self._last_work(block) for block in planned.blocks):
                result.outcome = "failed" if self._state.failures(result.slug) else "stopped"
        result.seconds = time.monotonic() - began
        if result.outcome == "failed" and not self._state.failures(result.slug):
            self._run.report_failure(planned.step)
        yield StepEnded(result)
        if ending:
            raise ending

    def _step(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        if planned.only_text:
            return "done", ""
        if planned.inherited:
            return (yield from self._repeat_inherited(planned))
        self._check(planned)
        slug = planned.step.slug
        outdated = self._outdated.pop(slug, None)
        self._planned_again.discard(slug)
        if planned.skip:
            return self._mark(planned, "skipped", Answer("skip", planned.skip))
        if self._state.tracker.is_due_again(self._state.tracker.steps[slug]):
            outdated = None
        try:
            found = yield from self._reach(planned)
            if isinstance(found, Failure):
                return "failed", str(found)
            if not found.may_run:
                return self._pass_over(planned, NOT_APPLICABLE + found.reason)
            undecided = self._run.decision_for(slug) if planned.decision_reason else None
            if outdated and (self._policy.attended or slug not in self.plan.decided):
                undecided = outdated
            return (yield from self._begin(planned, undecided))
        except Skipped as skipped:
            if self._cleaning_after:  # With a mark, a resumed run would never clean up.
                self._run.note(
                    f"the clean-up {slug} was skipped: {skipped.answer.text}", by=skipped.answer.by
                )
                return "skipped", self._context.secrets.redact(skipped.answer.text)
            return self._mark(planned, "skipped", skipped.answer)

    def _pass_over(self, planned: PlannedStep, reason: str) -> tuple[str, str]:
        """The run itself adds the condition and its values to the mark."""
        assert self.current
        self.current.not_applicable, selection = True, self.plan.selection
        if selection.checks or selection.blocks:
            for block in planned.blocks:
                self._run.leave_out(block, reason, by=self._by)
        else:
            self._mark(planned, "skipped", Answer("skip"))
        return "skipped", reason

    def _begin(self, planned: PlannedStep, undecided: str | None) -> Updates[tuple[str, str]]:
        step = planned.step
        yield from self._show_list(planned)
        if self._cleaning_after:
            self._run.begin_cleanup(step, self._cleaning_after, by=self._by)
            answer = Answer("start")
        else:
            answer = yield from self._before(replace(planned, decision_reason=undecided))
        self._run.decide_to_repeat(step.slug, by=answer.by or self._by, by_name=bool(undecided))
        if undecided:
            self._repeat.add(step.slug)
        wanted = yield from self._without_needless_undoing(planned)
        if planned.blocks and not wanted.blocks and not planned.sign_off:
            return self._mark(planned, "skipped", Answer("skip", "there was nothing to undo"))
        return (yield from self._work(wanted))

    def _before(self, planned: PlannedStep) -> Updates[Answer]:
        answer = Answer("start")
        for question in questions.before_step(planned):
            answer = yield from self._ask(
                replace(question, reason="a failure") if self._roll_back else question
            )
            if answer.choice == "skip":
                raise Skipped(answer)
        return answer

    def _repeat_inherited(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        """A step that the resumed run finished: only what died with that run is done again."""
        try:
            if planned.skip:
                raise Skipped(Answer("skip", planned.skip))
            for block in (block for block in planned.blocks if block.id in self._run.to_repeat):
                yield from self._before(replace(planned, blocks=[block]))
                yield from (
                    self._roll(planned, [block], self._state.tracker.now)
                    if block.on
                    else self._persist(planned, block)
                )
        except Skipped as skipped:
            text = f"{planned.step.slug} was carried over, and not run again: {skipped.answer.text}"
            self._run.note(text, by=skipped.answer.by or self._by)
        assert self.current
        self.current.not_applicable = bool(self._state.inapplicable(planned.step.slug))
        return (
            "carried",
            f"{'not applicable' if self.current.not_applicable else planned.inherited} in the earlier run",
        )

    def _work(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        left_out, failures, since, line = [], [], self._since(planned), 0
        for on, blocks in itertools.groupby(planned.blocks, lambda block: block.on):
            if on:
                if failure := (yield from self._roll(planned, list(blocks), since)):
                    failures.append(failure)
                continue
            for block in self._blocks_to_take(list(blocks)):
                yield from self._items(planned, line, block.line)
                line = max(line, block.line)
                done = yield from self._persist(planned, block)
                if isinstance(done, Failure):
                    failures.append(done)
                elif not done:
                    left_out.append(block.id)
                else:
                    self._passed_in_step.append(block)
        if failures:
            return "failed", str(failures[0])
        yield from self._items(planned, line, None)
        selection, doubts = self.plan.selection, self._state.doubts(planned.step.slug)
        for block in filter(selection.takes, planned.step.blocked if selection.checks else ()):
            failure = Failure(block.id, f"cannot run ({block.blocked_reason})")
            self._first_failure = self._first_failure or failure
            return "failed", str(failure)
        for block in planned.blocks:
            if missed := targets_missed(self._state.tracker, self._state.tracker.blocks[block.id]):
                failure = Failure(block.id, f"it did not undo {fold(missed)}, which left its set of targets")
                self._first_failure = self._first_failure or failure
                return "failed", str(failure)
        if selection.checks or selection.blocks:
            return "done", ""
        for block in (block for block in planned.step.actions if block.on or selection.targets):
            tracked = self._state.tracker.blocks[block.id]
            if not self._state.tracker.is_current(tracked):  # As after a limit. A later walk takes the rest.
                return "partial", f"{block.id}: {doubts.get(block.id, 'not run')}"
        self._check(planned)
        names = ", ".join([*left_out, *(block.id for block in planned.excluded)])
        answer, note = Answer("yes"), f"left out: {names}" if names else ""
        for question in questions.after_step(planned, left_out):
            answer = yield from self._ask(question)
            if answer.choice == "no":
                yield BlockFailed(str(failure := Failure(planned.step.slug, "not done")))
                raise failure
            if answer.choice == "skip":
                raise Skipped(answer)
            if answer.choice == "left_out":
                return self._mark(planned, "skipped", Answer("skip", note))
        return self._mark(planned, "done", answer._replace(text="; ".join(filter(None, (answer.text, note)))))

    def _items(self, planned: PlannedStep, after: int, before: int | None) -> Updates[None]:
        """A list's instructions must not scroll past between two of its blocks."""
        if self._policy.goes_by_item and not self.plan.selection.blocks:
            for question in questions.for_items(planned, after, before):
                if (answer := (yield from self._ask(question))).choice == "skip":
                    raise Skipped(answer)

    def _blocks_to_take(self, blocks: list[Block]) -> Iterator[Block]:
        """Each in turn, and then any that the operator has run again meanwhile, if that has not passed."""
        taken = {}
        pending = blocks
        while pending:
            for block in pending:
                yield block
                taken[block.id] = self._last_work(block)
            latest = ((block, self._last_work(block)) for block in blocks)
            pending = [
                block for block, last in latest if last and last is not taken[block.id] and not last.passed
            ]
            self._seen |= {block.id: taken[block.id] for block in pending}

    def _mark(self, planned: PlannedStep, status: str, answer: Answer) -> tuple[str, str]:
        step, note = planned.step, self._context.secrets.redact(answer.text)
        if step.position is not None:
            self._run.mark_step(step.slug, status, note, by=answer.by or self._by)
        elif status == "skipped" or answer.by:  # Otherwise its blocks' results say it all.
            self._run.sign_off(step.slug, status, note, by=answer.by or self._by)
        return status, note
