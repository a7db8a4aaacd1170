"""Taking a plan's steps in turn, and marking each as it really went."""

import contextlib
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from runsheets.engine import questions
from runsheets.engine.actions import Actions
from runsheets.engine.context import Context
from runsheets.engine.execution import Execution
from runsheets.engine.identity import Operator
from runsheets.engine.plan import Plan, PlannedStep, plan_step, values_digest
from runsheets.engine.progress import (
    BlockEnded,
    BlockFailed,
    BlockStarted,
    BlockStarting,
    Running,
    StepEnded,
    StepResult,
    StepStarted,
    WalkResult,
)
from runsheets.engine.questions import Answer, Policy, Question
from runsheets.engine.walk_control import DoneByHand, Failure, MarkedByHand, Stopped, Updates, WalkControl
from runsheets.errors import ConfirmationRequired, RunError
from runsheets.record.entries import Review
from runsheets.record.tracked import WRONG
from runsheets.runbook import Block

TIMED_OUT = 124
_SETTLING = 0.3  # Seconds. A background block that fails this soon never started its job.


class _Skipped(Exception):
    """The operator chose to skip the rest of the step."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class _InputsChanged(Exception):
    """Work that the present step may rely on was done with other inputs."""


class Walk(WalkControl):
    def __init__(
        self, run: Actions, context: Context, plan: Plan, policy: Policy, by: Operator | None
    ) -> None:
        super().__init__(run, context, plan, policy, by)
        self._first_failure: Failure | None = None
        self._roll_back = False
        self._tried: set[str] = set()
        self._seen = {block.id: self._last_work(block) for block in plan.blocks}  # Later work is by hand.
        # Steps that were named, or decided on. What has been done of them is done again without a question.
        self._repeat = set() if plan.selection.rest else {planned.step.slug for planned in plan.steps}
        self._checks = plan.runbook.runnable_checks  # It does no harm to repeat these.
        self._inputs = self._state.tracker.inputs
        self._outdated: dict[str, str] = {}  # Steps to go back to after a change of inputs, and why.

    def _walk(self) -> Updates[WalkResult]:
        try:
            pending = deque(self._results)
            while pending:
                try:
                    yield from self._take(pending[0])
                    pending.popleft()
                except _InputsChanged:
                    pending.extendleft(reversed(self._to_go_back_to(pending[0])))
        except Failure as failure:
            self._first_failure = failure
            if self._roll_back and (rollback := self.plan.runbook.rollback):
                self._results.append(
                    StepResult(plan_step(self.plan.runbook, rollback, alone=False, attended=True))
                )
                # The exit status stays that of the first failure.
                with contextlib.suppress(Failure, Stopped, RunError):
                    yield from self._take(self._results[-1])
        except Stopped as stopped:
            return WalkResult("stopped", self.steps, str(stopped), 1)
        except RunError as error:
            return WalkResult("error", self.steps, str(error), 1)
        if first := self._first_failure:
            return WalkResult("failed", self.steps, str(first), first.exit_status)
        return WalkResult("finished", self.steps)

    def _notice_changed_inputs(self, planned: PlannedStep) -> None:
        """Staging's backup must not count for the rest of a walk that has been turned on production."""
        tracker, runbook = self._state.tracker, self.plan.runbook
        if self._inputs == tracker.inputs or planned.step is runbook.rollback or self.plan.selection.checks:
            return
        self._inputs, in_plan = tracker.inputs, {result.slug for result in self._results}
        for slug in runbook.documents:
            step = tracker.steps[slug]
            if slug in in_plan or not self.plan.selection.steps:
                unmarked = not step.mark or (slug == planned.step.slug and not planned.inherited)
                if reason := tracker.outdated_work(step) if unmarked else tracker.stale(step):
                    self._outdated[slug] = reason
            if slug == planned.step.slug:
                break
        if self._outdated:
            raise _InputsChanged

    def _to_go_back_to(self, present: StepResult) -> list[StepResult]:
        runbook, results = self.plan.runbook, {result.slug: result for result in self._results}
        for slug in self._outdated:
            planned = plan_step(runbook, runbook.documents[slug], alone=False, attended=self._policy.attended)
            results.setdefault(slug, StepResult(planned)).planned = planned
            self._old_marks[slug] = self._state.mark_entry(slug)
        self._results = [results[slug] for slug in runbook.documents if slug in results]
        return [results[slug] for slug in self._outdated if slug != present.slug]

    def _take(self, result: StepResult) -> Updates[None]:
        planned = result.planned
        yield from self._checkpoint(planned)
        self._notice_changed_inputs(planned)
        self.current, began = result, time.monotonic()
        yield StepStarted(planned)
        ending: Exception | None = None
        try:
            result.outcome, result.detail = yield from self._step(planned)
        except MarkedByHand:
            result.outcome, result.detail = self._state.step_state(result.slug), "marked by hand"
        except (Failure, RunError) as error:
            result.outcome, result.detail, ending = "failed", str(error), error
        except (Stopped, _InputsChanged) as stopped:
            ending = stopped
            if any(block.id in self._tried and self._last_work(block) for block in planned.blocks):
                result.outcome = "failed" if self._state.failures(result.slug) else "stopped"
        result.seconds = time.monotonic() - began
        yield StepEnded(result)
        if ending:
            raise ending

    def _step(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        if planned.only_text:
            return "done", ""
        if planned.inherited:
            return (yield from self._repeat_inherited(planned))
        self._check(planned)
        if planned.skip:
            return self._mark(planned, "skipped", Answer("skip", planned.skip))
        try:
            slug = planned.step.slug
            undecided = self._run.decision_for(slug) if planned.decision_reason else None
            undecided = self._outdated.pop(slug, undecided)
            answer = yield from self._before(replace(planned, decision_reason=undecided))
            self._run.decide_to_repeat(slug, by=answer.by or self._by)
            if undecided:
                self._repeat.add(slug)
            return (yield from self._work(planned))
        except _Skipped as skipped:
            return self._mark(planned, "skipped", skipped.answer)

    def _before(self, planned: PlannedStep) -> Updates[Answer]:
        answer = Answer("start")
        for question in questions.before_step(planned):
            answer = yield from self._ask(
                replace(question, reason="a failure") if self._roll_back else question
            )
            if answer.choice == "skip":
                raise _Skipped(answer)
        return answer

    def _repeat_inherited(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        """A step that the resumed run finished: only what died with that run is done again."""
        try:
            if planned.skip:
                raise _Skipped(Answer("skip", planned.skip))
            for block in (block for block in planned.blocks if block.id in self._run.to_repeat):
                yield from self._before(replace(planned, blocks=[block]))
                yield from self._persist(planned, block)
        except _Skipped as skipped:
            self._run.note(f"{planned.step.slug} was carried over, and not run again: {skipped.answer.text}")
        return "carried", f"{planned.inherited} in the earlier run"

    def _work(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        left_out, failures = [], []
        for block in self._blocks_to_take(planned):
            done = yield from self._persist(planned, block)
            if isinstance(done, Failure):
                failures.append(done)
            elif not done:
                left_out.append(block.id)
        if failures:
            return "failed", str(failures[0])
        if self.plan.selection.checks:
            return "done", ""
        self._check(planned)
        names = ", ".join([*left_out, *(block.id for block in planned.excluded)])
        answer, note = Answer("yes"), f"left out: {names}" if names else ""
        for question in questions.after_step(planned, left_out):
            answer = yield from self._ask(question)
            if answer.choice == "no":
                yield BlockFailed(str(failure := Failure(planned.step.slug, "not done")))
                raise failure
            if answer.choice == "skip":
                raise _Skipped(answer)
            if answer.choice == "left_out":
                return self._mark(planned, "skipped", Answer("skip", note))
        return self._mark(planned, "done", answer._replace(text="; ".join(filter(None, (answer.text, note)))))

    def _blocks_to_take(self, planned: PlannedStep) -> Iterator[Block]:
        """Each in turn, and then any that the operator has run again meanwhile, if that has not passed."""
        taken = {}
        pending = planned.blocks
        while pending:
            for block in pending:
                yield block
                taken[block.id] = self._last_work(block)
            latest = ((block, self._last_work(block)) for block in planned.blocks)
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

    def _persist(self, planned: PlannedStep, block: Block) -> Updates[bool | Failure]:
        """Try a block until it is done (True), is left out (False), or fails and the policy goes on."""
        rollback = self.plan.runbook.rollback
        choices = ("retry", "skip", *(["rollback"] if rollback and planned.step is not rollback else []))
        attempt = self._block(planned, block)
        while True:
            try:
                try:
                    return (yield from attempt)
                except (Failure, RunError) as error:
                    failure = error if isinstance(error, Failure) else Failure(block.id, str(error))
                self._tried.add(block.id)
                self._seen[block.id] = self._last_work(block)
                yield BlockFailed(str(failure))
                answer = yield from self._ask(Question("failure", planned, choices, block, str(failure)))
            except DoneByHand:
                attempt = self._accept(block)
                continue
            if answer.choice == "skip":
                raise _Skipped(answer._replace(text=f"{answer.text}; after {failure}"))
            if answer.choice == "continue":
                self._first_failure = self._first_failure or failure
                return failure
            if answer.choice != "retry":
                self._roll_back |= answer.choice == "rollback"
                raise failure
            attempt = self._block(planned, block)

    def _block(self, planned: PlannedStep, block: Block) -> Updates[bool]:
        yield from self._checkpoint(planned)
        self._notice_changed_inputs(planned)
        if (yield from self._is_kept(planned, block)):
            return True
        answers: dict[str, Answer] = {}
        pending = list(questions.before_block(planned, block, self._policy))
        while pending:
            question = replace(pending.pop(0), repeated=block.id in self._tried)
            if question.kind == "values":
                question = replace(question, names=self._run.preview(block).missing)
                if not (question.names and self._policy.attended):
                    continue
            elif question.kind == "blank":
                question = replace(question, reason="; ".join(self._run.preview(block).warnings))
                if not question.reason:
                    continue
            elif question.kind == "confirm":
                self._run.preview(block).refuse_if_unready()
                digest = values_digest(self.plan.runbook, self._run.values, self._run.variables.filled)
                question = replace(question, challenge=self._run.challenge(block.id), values_digest=digest)
            answer = answers[question.kind] = yield from self._ask(question)
            if answer.choice == "skip":
                return False
            if question.kind != "by_hand" or answer.choice != "yes":  # What they ran by hand goes on record.
                self._notice_changed_inputs(planned)
            if answer.choice == "no":
                raise Failure(block.id, "not confirmed")
            if answer.choice == "run":
                pending = list(questions.before_block(planned, block, self._policy, here=True))
            elif question.kind == "by_hand":
                self._run.acknowledge(block.id, answer.text, by=answer.by)
                self._tried.add(block.id)
                return True
        while True:
            try:
                execution = yield from self._start(planned, block, answers)
            except ConfirmationRequired as required:
                if not (typed := answers["confirm"].text.strip()):
                    raise Failure(block.id, "not confirmed") from None
                reason = "Something has changed." if typed == question.challenge else "That is not the code."
                question = replace(question, challenge=required.challenge, reason=reason)
                answers["confirm"] = yield from self._ask(question)
                if answers["confirm"].choice == "no":
                    raise Failure(block.id, "not confirmed") from None
            else:
                return (yield from self._follow(execution))

    def _is_kept(self, planned: PlannedStep, block: Block) -> Updates[bool]:
        """If a block has passed already, neither repeating it nor passing over it is safe to do unasked."""
        last, latest = self._last_work(block), self._run.latest(block.id)
        is_new = last is not self._seen.get(block.id, last)
        if (latest and latest.active) or (last and is_new and last.result in WRONG):
            raise DoneByHand
        if last is None or last.result != "ok" or block.id in self._tried or block in self._checks:
            return False
        if planned.inherited or (planned.step.slug in self._repeat and not is_new):
            return False
        while True:
            reason = self._state.tracker.out_of_date(last, placeholders=True) or ""
            choices = ("run",) if reason else ("keep", "run")
            if (yield from self._ask(Question("again", planned, choices, block, reason))).choice == "run":
                return False
            if not self._state.tracker.out_of_date(last, placeholders=True):  # It may be so by now.
                return True

    def _start(self, planned: PlannedStep, block: Block, answers: dict[str, Answer]) -> Updates[Execution]:
        confirm, choice = answers.get("confirm", Answer("")), answers.get("review", Answer("")).choice
        here, flagged = "by_hand" in answers, confirm.choice == "preconfirmed"
        review: Review = "here" if here else "waived" if choice == "waived" else "agreed"
        interactive = here or block.interactive or choice == "terminal"
        by = next((answer.by for answer in reversed(answers.values()) if answer.by), self._by)
        before = self._last_work(block)
        yield BlockStarting(block, interactive, flagged)
        self._check(planned)
        if self._policy.notice_broken_edits:
            self._run.refuse_after_broken_edit(take_up=False)
        if self._last_work(block) != before:
            raise DoneByHand
        if here and not block.adoption:
            return self._run.execute_at_terminal(block.id, self.window, by=by)
        return self._run.execute(
            block.id,
            confirm.text,
            preconfirmed=block.digest if flagged else None,
            review=review if block.adoption else None,
            window=self.window if interactive else None,
            by=by,
        )

    def _accept(self, block: Block) -> Updates[bool]:
        """Take the operator's own run or confirmation of a block in place of the walk's."""
        last, latest = self._last_work(block), self._run.latest(block.id)
        self._tried.add(block.id)
        if last and (reason := self._state.tracker.out_of_date(last, placeholders=True)):
            raise Failure(
                block.id, f"it {'is running' if latest and latest.active else 'was run'}, but {reason}"
            )
        if latest is None or (last and not last.execution and not latest.active):
            return True
        return (yield from self._follow(latest))

    def _follow(self, first: Execution) -> Updates[bool]:
        self._tried.add(first.block_id)
        following: Execution | None = first
        while following:
            self.execution = execution = following
            yield BlockStarted(execution)
            while not execution.done:
                if (left := _SETTLING - execution.elapsed) <= 0 and execution.background:
                    break
                yield Running(execution, left if execution.background else None)
            yield BlockEnded(execution)
            while execution.done and execution.active:
                yield Running(execution)
            following = execution.successor
        self.execution = None
        if not execution.done or execution.passed:
            return True
        if execution.stop_requested:
            raise Stopped(f"block {execution.block_id} was stopped")
        status = TIMED_OUT if execution.state == "timed_out" else execution.failure and execution.exit_status
        raise Failure(execution.block_id, execution.ending, status or 1)
