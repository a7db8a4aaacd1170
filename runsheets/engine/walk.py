"""Taking a plan's steps in turn, and marking each as it really went.

A front end pulls the walk along with `advance`, because an HTTP request cannot wait inside a callback.
"""

import contextlib
import os
import threading
import time
from collections.abc import Generator
from dataclasses import replace
from typing import TypeVar

from runsheets.engine import questions
from runsheets.engine.actions import Actions
from runsheets.engine.context import Change, Context, clean_text
from runsheets.engine.execution import Execution
from runsheets.engine.identity import Operator
from runsheets.engine.launch import DEFAULT_WINDOW
from runsheets.engine.plan import Plan, PlannedStep, plan_step
from runsheets.engine.progress import (
    BlockEnded,
    BlockFailed,
    BlockStarted,
    BlockStarting,
    Running,
    StepEnded,
    StepResult,
    StepStarted,
    Update,
    WalkResult,
)
from runsheets.engine.questions import Answer, Policy, Question
from runsheets.errors import ConfirmationRequired, InputError, RunError
from runsheets.record.entries import Review
from runsheets.runbook import Block

TIMED_OUT = 124

_SETTLING = 0.3  # Seconds. A background block that fails this soon never started its job.

T = TypeVar("T")
Updates = Generator[Update, None, T]


class _Failure(Exception):
    def __init__(self, what: str, why: str, exit_status: int = 1) -> None:
        super().__init__(f"{what}: {why}")
        self.exit_status = exit_status


class _Stopped(Exception):
    """The walk is to go no further, for this reason."""


class _Skipped(Exception):
    """The operator chose to skip the rest of the step."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class _MarkedByHand(Exception):
    """The operator marked the step from outside the walk."""


class _DoneByHand(Exception):
    """The operator ran or confirmed the block from outside the walk, while it waited."""


class Walk:
    """Safe to share between threads."""

    def __init__(
        self, run: Actions, context: Context, plan: Plan, policy: Policy, by: Operator | None
    ) -> None:
        self._run, self._context, self.plan, self._policy, self._by = run, context, plan, policy, by
        self._state = run.state
        self.id = os.urandom(6).hex()
        self._results = [StepResult(planned) for planned in plan.steps]
        self.current: StepResult | None = None
        self.question: Question | None = None
        self.execution: Execution | None = None  # The one that the walk is waiting for.
        self.result: WalkResult | None = None
        self.pausing = self.stopping = False
        self.window = DEFAULT_WINDOW  # For interactive blocks.
        self._answer: Answer | None = None
        self._first_failure: _Failure | None = None
        self._roll_back = False
        self._events_at_end = 0
        self._tried: set[str] = set()
        # What the operator had done before they asked for this walk, and so asked to have done again.
        before = () if plan.selection.rest else plan.steps
        self._old_marks = {each.step.slug: self._state.mark_entry(each.step.slug) for each in before}
        self._old_work = {block.id: self._last_work(block) for each in before for block in each.blocks}
        self._changed = threading.Event()
        self._unsubscribe = context.subscribe(lambda change: self._changed.set())
        self._updates = self._walk()

    @property
    def steps(self) -> list[StepResult]:
        """How each step has gone so far. A preamble that is only text is not one."""
        return [result for result in self._results if not result.planned.only_text]

    @property
    def outdated(self) -> bool:
        """Whether the walk is over, and the run has moved on since."""
        return bool(self.result) and len(self._run.record.events) > self._events_at_end

    def advance(self) -> Update:
        """Do what comes next, and report it. It never waits for a block or a person."""
        if self._policy.follow_edits:
            self._run.refresh()  # Ahead of the lock, so that an edit seldom has to be loaded under it.
        with self._context.changing():
            self._changed.clear()
            if self.result:
                return self.result
            try:
                update = next(self._updates)
            except StopIteration as end:
                return self._finish(end.value)
            except BaseException as error:
                self._finish(WalkResult("error", self.steps, repr(error), 1))
                raise
            if isinstance(update, StepStarted | BlockStarted):
                self._announce()
            return update

    def wait(self, timeout: float | None = None) -> None:
        """After `advance` has returned a Question or Running, wait until it is worth calling again."""
        self._changed.wait(timeout)

    def answer(self, question_id: str, answer: Answer) -> None:
        with self._context.changing():
            question = self.question
            if question is None or question.id != question_id:
                raise RunError("that question is no longer being asked")
            if answer.choice not in (*question.choices, "quit"):
                raise InputError(f"the answer is one of {', '.join(question.choices)}, quit")
            note = clean_text(answer.text, "the note", self._context.secrets)
            if answer.choice == "skip" and not note and (question.kind == "failure" or not question.block):
                raise InputError("say why the step is skipped, for the record")
            self._answer, self.question = answer._replace(by=answer.by or self._context.operator), None
            self._announce()

    def pause(self) -> None:
        """Let the running block end, and then wait before starting anything else."""
        with self._context.changing():
            self.pausing = not self.question
            self._announce()

    def stop(self, *, by: Operator | None = None) -> None:
        """Stop the running block, and start nothing more. `advance` then leads to the result."""
        with self._context.changing():
            self.stopping = True
            if self.execution:
                self.execution.stop(by=by)
            self._announce()

    def abandon(self) -> WalkResult:
        """Stop, and wait for the result."""
        self.stop()
        return self.run_to_end()

    def run_to_end(self) -> WalkResult:
        """Advance until the result, while other threads answer the questions."""
        while not isinstance(update := self.advance(), WalkResult):
            if isinstance(update, Question | Running):
                self.wait(update.timeout if isinstance(update, Running) else None)
        return update

    def _announce(self) -> None:
        self._context.announce(Change("walk", self._run.runbook.slug))

    def _finish(self, result: WalkResult) -> WalkResult:
        self._events_at_end = len(self._run.record.events)
        self.result, self.question, self.execution = result, None, None
        self._unsubscribe()
        self._announce()
        return result

    def _walk(self) -> Updates[WalkResult]:
        try:
            for result in self._results:
                yield from self._take(result)
        except _Failure as failure:
            self._first_failure = failure
            if self._roll_back and (rollback := self.plan.runbook.rollback):
                self._results.append(
                    StepResult(plan_step(self.plan.runbook, rollback, alone=False, attended=True))
                )
                # The exit status stays that of the first failure.
                with contextlib.suppress(_Failure, _Stopped, RunError):
                    yield from self._take(self._results[-1])
        except _Stopped as stopped:
            return WalkResult("stopped", self.steps, str(stopped), 1)
        except RunError as error:
            return WalkResult("error", self.steps, str(error), 1)
        if first := self._first_failure:
            return WalkResult("failed", self.steps, str(first), first.exit_status)
        return WalkResult("finished", self.steps)

    def _take(self, result: StepResult) -> Updates[None]:
        planned = result.planned
        yield from self._checkpoint(planned)
        self.current, began = result, time.monotonic()
        yield StepStarted(planned)
        ending: Exception | None = None
        try:
            result.outcome, result.detail = yield from self._step(planned)
        except _MarkedByHand:
            result.outcome, result.detail = self._state.step_state(result.slug), "marked by hand"
        except (_Failure, RunError) as error:
            result.outcome, result.detail, ending = "failed", str(error), error
        except _Stopped as stopped:
            ending = stopped
            if any(block.id in self._tried and any(self._last_work(block)) for block in planned.blocks):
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
            undecided = self._run.undecided.get(planned.step.slug) if planned.decision_reason else None
            answer = yield from self._before(replace(planned, decision_reason=undecided))
            self._run.decide_to_repeat(planned.step.slug, by=answer.by or self._by)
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
            self._context.note(
                f"{planned.step.slug} was carried over, and not run again: {skipped.answer.text}"
            )
        return "carried", f"{planned.inherited} in the earlier run"

    def _work(self, planned: PlannedStep) -> Updates[tuple[str, str]]:
        left_out, failures = [], []
        for block in planned.blocks:
            done = yield from self._persist(planned, block)
            if isinstance(done, _Failure):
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
                yield BlockFailed(str(failure := _Failure(planned.step.slug, "not done")))
                raise failure
            if answer.choice == "skip":
                raise _Skipped(answer)
            if answer.choice == "left_out":
                return self._mark(planned, "skipped", Answer("skip", note))
            if answer.by and planned.step.position is None:  # It can have no mark, so it gets a note.
                self._context.note(f"confirmed {planned.step.slug} of {self.plan.runbook.slug} done")
        return self._mark(planned, "done", answer._replace(text="; ".join(filter(None, (answer.text, note)))))

    def _mark(self, planned: PlannedStep, status: str, answer: Answer) -> tuple[str, str]:
        step, note = planned.step, self._context.secrets.redact(answer.text)
        if step.position is not None:
            self._run.mark_step(step.slug, status, note, by=answer.by or self._by)
        elif status == "skipped":  # Only a numbered step can have a mark.
            self._context.note(f"skipped {step.slug} of {self.plan.runbook.slug}: {note}")
        return status, note

    def _persist(self, planned: PlannedStep, block: Block) -> Updates[bool | _Failure]:
        """Try a block until it is done (True), is left out (False), or fails and the policy goes on."""
        rollback = self.plan.runbook.rollback
        choices = ("retry", "skip", *(["rollback"] if rollback and planned.step is not rollback else []))
        attempt = self._block(planned, block)
        while True:
            try:
                try:
                    return (yield from attempt)
                except (_Failure, RunError) as error:
                    failure = error if isinstance(error, _Failure) else _Failure(block.id, str(error))
                self._tried.add(block.id)
                yield BlockFailed(str(failure))
                answer = yield from self._ask(Question("failure", planned, choices, block, str(failure)))
            except _DoneByHand:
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
        if (latest := self._run.latest(block.id)) and latest.active:
            raise _DoneByHand
        if (again := self._passed_already(planned, block)) and (yield from self._ask(again)).choice == "keep":
            return True
        answers: dict[str, Answer] = {}
        pending = list(questions.before_block(planned, block, self._policy))
        while pending:
            question = replace(pending.pop(0), repeated=block.id in self._tried)
            if question.kind == "values":
                question = replace(question, names=self._run.preview(block).missing)
                if not (question.names and self._policy.attended):
                    continue
            elif question.kind == "confirm":
                self._run.preview(block).refuse_if_unready()
                question = replace(question, challenge=self._run.challenge(block.id))
            answer = answers[question.kind] = yield from self._ask(question)
            if answer.choice == "skip":
                return False
            if answer.choice == "no":
                raise _Failure(block.id, "not confirmed")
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
                    raise _Failure(block.id, "not confirmed") from None
                reason = "Something has changed." if typed == question.challenge else "That is not the code."
                question = replace(question, challenge=required.challenge, reason=reason)
                answers["confirm"] = yield from self._ask(question)
            else:
                return (yield from self._follow(execution))

    def _passed_already(self, planned: PlannedStep, block: Block) -> Question | None:
        """Neither repeating it nor passing over it is safe to do unasked. A plain check is just repeated."""
        latest, ack = work = self._last_work(block)
        if block.id in self._tried or work == self._old_work.get(block.id):
            return None
        if latest and latest.passed and block not in self.plan.runbook.runnable_checks:
            same = latest.block.digest == block.digest and latest.inputs == self._run.record.inputs
            reason = "" if same else "its code or the inputs have changed since"
            return Question("again", planned, ("keep", "run") if same else ("run",), block, reason)
        return Question("again", planned, ("keep", "run"), block) if ack else None

    def _start(self, planned: PlannedStep, block: Block, answers: dict[str, Answer]) -> Updates[Execution]:
        confirm, choice = answers.get("confirm", Answer("")), answers.get("review", Answer("")).choice
        here, flagged = "by_hand" in answers, confirm.choice == "preconfirmed"
        review: Review = "here" if here else "waived" if choice == "waived" else "agreed"
        interactive = here or block.interactive or choice == "terminal"
        by = next((answer.by for answer in reversed(answers.values()) if answer.by), self._by)
        before = self._last_work(block)
        yield BlockStarting(block, interactive, flagged)
        self._check(planned)
        if self._last_work(block) != before:
            raise _DoneByHand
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
        latest, ack = self._last_work(block)
        self._tried.add(block.id)
        if latest is None or (ack and not latest.active):
            return True
        if latest.block.digest != block.digest:
            raise _Failure(block.id, "its code from before an edit is still running")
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
            raise _Stopped(f"block {execution.block_id} was stopped")
        status = TIMED_OUT if execution.state == "timed_out" else execution.failure and execution.exit_status
        raise _Failure(execution.block_id, execution.ending, status or 1)

    def _ask(self, question: Question) -> Updates[Answer]:
        self._check(question.planned)
        if answer := self._policy(question):
            return answer
        if not self._policy.attended:
            raise _Failure(question.step.slug, question.need)
        before = question.block and self._last_work(question.block)
        self.question, self._answer = question, None
        self._announce()
        try:
            while self._answer is None:
                yield question
                self._check(question.planned)
                if question.block and self._last_work(question.block) != before:
                    raise _DoneByHand
        finally:
            self.question = None
        if self._answer.choice == "quit" and question.kind != "failure":
            raise _Stopped("the operator quit")
        return self._answer

    def _checkpoint(self, planned: PlannedStep) -> Updates[None]:
        self._check(planned)
        if self.pausing:
            yield from self._ask(Question("paused", planned, ("continue",)))
            self.pausing = False

    def _check(self, planned: PlannedStep) -> None:
        """Raise if something outside the walk has overtaken it."""
        if self.stopping or self._context.ending:
            raise _Stopped("the operator stopped it" if self.stopping else "the session ended")
        if self._policy.follow_edits:
            self._run.refresh()
        if self._run.runbook.version != self.plan.runbook.version or self._run.load_error:
            raise _Stopped("the runbook was edited")
        slug = planned.step.slug
        if self.current and self.current.slug == slug and not planned.inherited:
            mark = self._state.mark_entry(slug)
            if mark and mark is not self._old_marks.get(slug):
                raise _MarkedByHand

    def _last_work(self, block: Block) -> tuple[Execution | None, object]:
        return self._run.latest(block.id), self._run.record.acks.get(block.id)
