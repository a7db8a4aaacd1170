"""How a front end drives a walk: advancing it, answering it, pausing it and stopping it.

The front end pulls the walk along, because an HTTP request cannot wait inside a callback.
"""

import contextlib
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import TypeVar

from runsheets.engine.actions import Actions
from runsheets.engine.assistant import require_person
from runsheets.engine.context import Change, Context, clean_text
from runsheets.engine.execution import Execution
from runsheets.engine.identity import Operator
from runsheets.engine.inputs import check_answer
from runsheets.engine.launch import DEFAULT_WINDOW
from runsheets.engine.plan import Plan, PlannedStep
from runsheets.engine.planned_targets import listed_targets
from runsheets.engine.progress import (
    BlockEnded,
    BlockStarted,
    RollEnded,
    RollStarted,
    Running,
    StepResult,
    StepStarted,
    Update,
    WalkResult,
)
from runsheets.engine.questions import Answer, Policy, Question
from runsheets.errors import InputError, RunError, TargetError
from runsheets.record.tracked import Attempt
from runsheets.runbook import Block
from runsheets.targets import TargetSet

TIMED_OUT = 124
_SETTLING = 0.3  # Seconds. A background block that fails this soon never started its job.

T = TypeVar("T")
Updates = Generator[Update, None, T]


class Failure(Exception):
    def __init__(self, what: str, why: str, exit_status: int = 1) -> None:
        super().__init__(f"{what}: {why}")
        self.what, self.why, self.exit_status = what, why, exit_status


class Stopped(Exception):
    """The walk is to go no further, for this reason."""


class MarkedByHand(Exception):
    """The operator marked the step from outside the walk."""


class DoneByHand(Exception):
    """The operator ran or confirmed the block from outside the walk."""


class Skipped(Exception):
    """The operator chose to skip the rest of the step."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Outdated(Exception):
    """Work that the rest of the walk may rely on was done with other values, or on other targets."""


class WalkControl(ABC):
    """Safe to share between threads."""

    def __init__(
        self, run: Actions, context: Context, plan: Plan, policy: Policy, by: Operator | None
    ) -> None:
        self._run, self._context, self.plan, self._policy, self._by = run, context, plan, policy, by
        self._state, self.started_by = run.state, by or context.operator
        self.id = os.urandom(6).hex()
        self._results = [StepResult(planned) for planned in plan.steps]
        self.current: StepResult | None = None
        self.question: Question | None = None
        self.execution: Execution | None = None  # The one that the walk is waiting for.
        self.result: WalkResult | None = None
        self.pausing = self.stopping = False
        self.window = DEFAULT_WINDOW  # For interactive blocks.
        self._answer: Answer | None = None
        self._stopped_by: Operator | None = None
        self._events_at_end = 0
        self._old_marks = {each.step.slug: self._state.mark_entry(each.step.slug) for each in plan.steps}
        self._first_failure: Failure | None = None
        self._roll_back = self._giving_up = self._abandoned = False
        self._cleaning_after: str | None = None  # What ended the walk, once its clean-up has begun.
        self._cleaned: set[str] = set()
        self._tried: set[str] = set()
        self._followed: set[Execution] = set()
        # Steps that were named, or decided on. What has been done of them is done again without a question.
        self._repeat = {*plan.again, *(step.slug for step in plan.runbook.steps if step.always)}
        self._changes_seen = self._changes_seen_ahead = self._state.tracker.changes
        if run.resumed_with_other_values:
            self._changes_seen_ahead = -1
        self._passed_in_step: list[Block] = []
        self._outdated: dict[str, str] = {}  # Steps to take again after a change of values, and why.
        self._planned_again: set[str] = set()  # Those of them that wait their turn.
        self._lists_seen = set() if policy.terminal else self._lists_on_show()
        self._list_shown: object = None
        self._changed = threading.Event()
        self._unsubscribe = context.subscribe(lambda change: self._changed.set())
        self._updates = self._walk()

    @abstractmethod
    def _walk(self) -> Updates[WalkResult]: ...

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
            if isinstance(update, StepStarted | BlockStarted | RollStarted | RollEnded):
                self._announce()
            return update

    def wait(self, timeout: float | None = None) -> None:
        """After `advance` has returned a Question or Running, wait until it is worth calling again."""
        self._changed.wait(timeout)

    def answer(self, question_id: str, answer: Answer) -> None:
        require_person(answer.by, "answer a question of a walk")
        asked = self.question
        if asked and (asked.id, asked.kind, answer.choice) == (question_id, "ask", "answer"):
            check_answer(self.plan.runbook, asked.names[0], answer.text)
        with self._context.changing():
            question = self.question
            if question is None or question.id != question_id:
                raise RunError("that question is no longer being asked")
            if answer.choice not in (*question.choices, "quit"):
                raise InputError(f"the answer is one of {', '.join(question.choices)}, quit")
            note = clean_text(answer.text, "the note", self._context.secrets)
            if (
                answer.choice.startswith("skip")
                and not note
                and (question.kind == "failure" or not question.block)
            ):
                what = "step" if answer.choice == "skip" else "target"
                raise InputError(f"say why the {what} is skipped, for the record")
            if answer.choice == "override" and not note:
                raise InputError("say why the condition is overridden, for the record")
            self._answer, self.question = answer._replace(by=answer.by or self._context.operator), None
            self._by = answer.by  # What the walk does next, it does on this person's word.
            self._announce()

    def pause(self, *, by: Operator | None = None) -> None:
        """Let the running block end, and then wait before starting anything else."""
        with self._context.changing():
            if not (self.result or self.question or self.pausing):
                self._run.record_control("paused the walk", by)
            self.pausing = not self.question
            self._announce()

    def stop(self, *, by: Operator | None = None) -> None:
        """Stop the running block. `advance` then leads to the result, or first to a `clean_up` question."""
        with self._context.changing():
            if by != self._by:
                require_person(by, "stop a walk that a person has started or answered")
            if not (self.result or self.stopping):
                self._run.record_control("stopped the walk", by)
            self.stopping, self._stopped_by = True, by or self._stopped_by
            for execution in list(self._followed):
                execution.stop(by=by)
            self._announce()

    def abandon(self) -> WalkResult:
        """Stop, ask nothing more, and wait for the result."""
        self._abandoned = True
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

    def _ask(self, question: Question, settled: Callable[[], bool] = bool) -> Updates[Answer]:
        """`settled` says that something outside the walk has answered the question."""
        self._check(question.planned)
        if answer := self._policy(question):
            return answer
        if not self._policy.attended:
            raise Failure(question.step.slug, question.need)
        if question.kind == "failure" and self.plan.rollback and "rollback" in question.choices:
            return Answer("rollback")
        awaited = [name for name in question.names if question.kind == "ask" and name in self._run.unanswered]
        before = question.block and self._last_work(question.block)
        self.question, self._answer = question, None
        self._announce()
        try:
            while self._answer is None:
                yield question
                self._check(question.planned)
                if question.block and self._last_work(question.block) != before:
                    raise DoneByHand
                if not self._answer and (settled() or (awaited and awaited[0] not in self._run.unanswered)):
                    return Answer("keep")
        finally:
            self.question = None
        if self._answer.choice == "quit" and question.kind != "failure":
            raise Stopped("the operator quit")
        return self._answer

    def _checkpoint(self, planned: PlannedStep) -> Updates[None]:
        self._check(planned)
        if self.pausing:
            yield from self._ask(Question("paused", planned, ("continue",)))
            self.pausing = False

    def _check(self, planned: PlannedStep) -> None:
        """Raise if something outside the walk has overtaken it."""
        if self.stopping or self._run.ending:
            raise Stopped("the operator stopped it" if self.stopping else "the run ended")
        if self._policy.follow_edits:
            self._run.refresh()
        if self._run.runbook.version != self.plan.runbook.version or self._run.load_error_is_new:
            raise Stopped("the runbook was edited")
        slug = planned.step.slug
        if self.current and self.current.slug == slug and not planned.inherited:
            mark = self._state.mark_entry(slug)
            if mark and mark is not self._old_marks.get(slug):
                raise MarkedByHand

    def _last_work(self, block: Block) -> Attempt | None:
        return attempts[-1] if (attempts := self._state.attempts(block.id)) else None

    def _notice_changes(self, planned: PlannedStep, *, ahead: bool = False) -> None:
        """Staging's backup must not count for the rest of a walk that has been turned on production.

        Between steps it also looks `ahead`, at the finished steps that the walk was going to pass over.
        """
        tracker, runbook, selection = self._state.tracker, self.plan.runbook, self.plan.selection
        seen = self._changes_seen_ahead if ahead else self._changes_seen
        if seen == tracker.changes or planned.step is runbook.rollback or selection.checks or self._giving_up:
            return
        self._changes_seen = tracker.changes
        self._changes_seen_ahead = tracker.changes if ahead else self._changes_seen_ahead
        results, is_behind = {result.slug: result for result in self._results}, True
        for slug in runbook.documents:
            step, result = tracker.steps[slug], results.get(slug)
            is_behind &= slug != planned.step.slug
            passes_over = not result or result.planned.inherited
            if selection.steps and passes_over:  # Only what was named is wanted.
                continue
            if step.mark and (is_behind or (ahead and passes_over and step.numbered)):
                reason = tracker.stale(step)
            elif slug == planned.step.slug and not ahead:
                reason = tracker.outdated_work(step, [block.id for block in self._passed_in_step])
            else:
                reason = tracker.outdated_work(step) if is_behind and result else None
            self._outdated |= {slug: reason} if reason else {}
        if any(slug not in self._planned_again for slug in self._outdated):
            raise Outdated

    def _lists_on_show(self) -> set[TargetSet]:
        """The sets whose names a page has shown beside the button that started this walk."""
        shown, start = set(), self.plan.selection.start  # A step's page shows only that step's.
        for on in {block.on for block in self.plan.blocks if block.on and start in (None, block.step)}:
            with contextlib.suppress(TargetError):
                has_pins = on.kind in ("kubectl", "docker")  # Its names do not say which cluster.
                listed = not has_pins and listed_targets(on, self.plan.runbook, self._run.values)
                if listed or self._run.resolved(on):
                    shown.add(on)
        return shown

    def _failure_choices(self, planned: PlannedStep) -> tuple[str, ...]:
        rollback = self.plan.runbook.rollback
        can_roll_back = rollback and planned.step is not rollback and not self._giving_up
        return ("retry", "skip", *(["rollback"] if can_roll_back else []))

    def _refused(self, planned: PlannedStep, block: Block, error: RunError) -> Failure:
        """A reader must not take a rollback or clean-up that could not start for one that nobody tried."""
        if planned.step.always or planned.step is self.plan.runbook.rollback:
            with contextlib.suppress(RunError):
                self._run.leave_out(block, str(error), failed=True, by=self._by)
        return Failure(block.id, str(error))

    def _give_up(self, answer: Answer, failure: Failure) -> bool:
        """Act on the answer to a failure. False means to try again, and True to go on to what comes next."""
        if answer.choice == "skip":
            raise Skipped(answer._replace(text=f"{answer.text}; after {failure}"))
        if answer.choice == "continue":
            self._first_failure = self._first_failure or failure
        elif answer.choice != "retry":
            self._roll_back |= answer.choice == "rollback"
            raise failure
        return answer.choice == "continue"

    def _follow(self, first: Execution) -> Updates[bool]:
        self._tried.add(first.block_id)
        following: Execution | None = first
        while following:
            self._followed.add(execution := following)
            is_one_of_a_roll = execution.target and not (execution.interactive or execution.block.adoption)
            self.execution = None if is_one_of_a_roll else execution
            if self.stopping:  # A retry may have started since.
                execution.stop(by=self._stopped_by)
            yield BlockStarted(execution)
            while not execution.done:
                if (left := _SETTLING - execution.elapsed) <= 0 and execution.background:
                    break
                yield Running(execution, left if execution.background else None)
            yield BlockEnded(execution)
            while execution.done and execution.active:
                yield Running(execution)
            self._followed.remove(execution)
            following = execution.successor
        self.execution = None
        if not execution.done or execution.passed:
            return True
        if execution.stop_requested:
            raise Stopped(f"block {execution.label} was stopped")
        status = TIMED_OUT if execution.state == "timed_out" else execution.failure and execution.exit_status
        raise Failure(execution.block_id, execution.ending, status or 1)
