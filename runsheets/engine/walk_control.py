"""How a front end drives a walk: advancing it, answering it, pausing it and stopping it.

The front end pulls the walk along, because an HTTP request cannot wait inside a callback.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import TypeVar

from runsheets.engine.actions import Actions
from runsheets.engine.context import Change, Context, clean_text
from runsheets.engine.execution import Execution
from runsheets.engine.identity import Operator
from runsheets.engine.launch import DEFAULT_WINDOW
from runsheets.engine.plan import Plan, PlannedStep
from runsheets.engine.progress import BlockStarted, Running, StepResult, StepStarted, Update, WalkResult
from runsheets.engine.questions import Answer, Policy, Question
from runsheets.errors import InputError, RunError
from runsheets.record.tracked import Attempt
from runsheets.runbook import Block

T = TypeVar("T")
Updates = Generator[Update, None, T]


class Failure(Exception):
    def __init__(self, what: str, why: str, exit_status: int = 1) -> None:
        super().__init__(f"{what}: {why}")
        self.exit_status = exit_status


class Stopped(Exception):
    """The walk is to go no further, for this reason."""


class MarkedByHand(Exception):
    """The operator marked the step from outside the walk."""


class DoneByHand(Exception):
    """The operator ran or confirmed the block from outside the walk."""


class WalkControl(ABC):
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
        self._events_at_end = 0
        self._old_marks = {each.step.slug: self._state.mark_entry(each.step.slug) for each in plan.steps}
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

    def _ask(self, question: Question) -> Updates[Answer]:
        self._check(question.planned)
        if answer := self._policy(question):
            return answer
        if not self._policy.attended:
            raise Failure(question.step.slug, question.need)
        before = question.block and self._last_work(question.block)
        self.question, self._answer = question, None
        self._announce()
        try:
            while self._answer is None:
                yield question
                self._check(question.planned)
                if question.block and self._last_work(question.block) != before:
                    raise DoneByHand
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
