"""What a walk does on reaching a step: ask for its inputs, test its condition, and see what is to undo."""

import contextlib
from dataclasses import replace

from runsheets.engine import questions
from runsheets.engine.applicability import Applicability, asks_first
from runsheets.engine.plan import PlannedStep
from runsheets.engine.progress import BlockFailed, BlockLeftOut
from runsheets.engine.questions import Answer, Question
from runsheets.engine.roll import Rolling
from runsheets.engine.walk_control import DoneByHand, Failure, Skipped, Updates
from runsheets.errors import FetchError
from runsheets.runbook import Block


class StepEntry(Rolling):
    def _reach(self, planned: PlannedStep) -> Updates[Applicability | Failure]:
        """A Failure is returned if the condition cannot be decided, and the policy is to go on."""
        step, run = planned.step, self._run
        again = step.slug in self.plan.again and bool(self._state.mark(step.slug))
        while True:
            if asks_first(step, found := (yield from self._test(planned))):
                yield from self._ask_inputs(planned, again=again)
                found = yield from self._test(planned)
            run.record_condition(step, by=self._by)
            if found.state == "not_applicable" and step.slug in self.plan.again and not self._giving_up:
                # The operator asked for this very step, and may know better.
                question = Question("not_applicable", planned, ("continue", "override"), reason=found.reason)
                self._override_if_asked(planned, (yield from self._ask(question)))
                return run.applicability(step)
            if found.state != "undecidable":
                return found
            errors = (run.fetch_errors[name] for name in found.values if name in run.fetch_errors)
            failure = Failure(step.slug, "; ".join([f"the condition {found.reason}", *errors]))
            yield BlockFailed(str(failure))
            choices = (*self._failure_choices(planned), "override")
            answer = yield from self._ask(Question("failure", planned, choices, None, str(failure)))
            self._override_if_asked(planned, answer)
            if answer.choice != "override" and self._give_up(answer, failure):
                return failure
            again = False

    def _override_if_asked(self, planned: PlannedStep, answer: Answer) -> None:
        if answer.choice == "override" and not self._run.applicability(planned.step).may_run:
            self._run.override(planned.step.slug, answer.text, by=answer.by)

    def _test(self, planned: PlannedStep) -> Updates[Applicability]:
        """Only the values that the condition gets as far as reading are fetched."""
        while True:
            found = self._run.applicability(planned.step)
            if not self._run.to_fetch_for(found.values):
                return found
            try:
                yield from self._fetch(planned, found.values)
            except FetchError:
                return found

    def _ask_inputs(self, planned: PlannedStep, *, again: bool) -> Updates[None]:
        for question in questions.for_inputs(planned, self.plan.runbook, self._run.values):
            (name,) = question.names
            if name in self._run.unanswered or (again and self._policy.attended):
                answer = yield from self._ask(question)
                if answer.choice == "skip":
                    raise Skipped(answer)
                if answer.choice == "answer" or name in self._run.unanswered:
                    value = answer.text if answer.choice == "answer" else None
                    self._run.answer(name, value, by=answer.by or self._by)

    def _without_needless_undoing(self, planned: PlannedStep) -> Updates[PlannedStep]:
        blocks, sign_off = [], planned.sign_off
        for block in planned.blocks:
            if reason := self._run.nothing_to_undo(block):
                self._run.leave_out(block, reason, by=self._by)
                yield BlockLeftOut(block, reason)
            elif (yield from self._is_to_undo(planned, block)):
                blocks.append(block)
            else:
                sign_off = True  # Only the operator can say that the rollback is whole without it.
        return replace(planned, blocks=blocks, sign_off=sign_off)

    def _is_to_undo(self, planned: PlannedStep, block: Block) -> Updates[bool]:
        if not (reason := self._run.other_aim(block)):
            return True
        if not self._policy.attended:  # The block is then refused, as any failure is, and that is on record.
            return True
        with contextlib.suppress(DoneByHand):
            answer = yield from self._ask(
                Question("undo", planned, ("override", "retry", "skip"), block, reason)
            )
            if answer.choice == "retry":
                return (yield from self._is_to_undo(planned, block))
            if answer.choice == "skip":
                self._run.leave_out(block, f"the operator chose so, as {reason}", by=answer.by)
                return False
            self._run.undo_all(answer.text, only=block, by=answer.by)
        return True
