"""What follows when a walk is given up: any rollback, and then the steps with `always`."""

import contextlib
from abc import abstractmethod

from runsheets.engine.plan import plan_step
from runsheets.engine.progress import StepResult
from runsheets.engine.questions import Question
from runsheets.engine.step_entry import StepEntry
from runsheets.engine.walk_control import Failure, Stopped, Updates
from runsheets.errors import RunError
from runsheets.runbook import Step


class GivingUp(StepEntry):
    """The walk's result stays that of what ended it, however these steps go."""

    _ended_in: str | None = None  # The last step that the walk had begun.

    @abstractmethod
    def _take(self, result: StepResult) -> Updates[None]: ...

    @property
    def cleanups_due(self) -> list[Step]:
        """The steps with `always` that this walk has yet to take. One of named steps takes none."""
        selection, tracker = self.plan.selection, self._state.tracker
        if selection.steps or selection.checks:
            return []
        planned = {result.slug for result in self._results}
        steps = (each for each in self.plan.runbook.steps if each.always and each.slug in tracker.steps)
        return [
            step
            for step, tracked in ((each, tracker.steps[each.slug]) for each in steps)
            if step.slug not in (*self.plan.skips, *self._cleaned, self._ended_in)
            and (tracker.is_cleanup_due(tracked) if tracked.mark else step.slug in planned)
        ]

    def _after_failure(self, failure: Failure) -> Updates[None]:
        self._begin_giving_up()
        try:
            if (self._roll_back or self.plan.rollback) and (rollback := self.plan.runbook.rollback):
                with contextlib.suppress(Failure):
                    yield from self._take(self._result_for(rollback))
            yield from self._clean_up(str(failure))
        except Stopped as stopped:
            if not self._cleaning_after:
                yield from self._after_stop(stopped)
        except RunError:
            return

    def _after_stop(self, stopped: Stopped) -> Updates[None]:
        """Whoever stopped the walk may want nothing more to run, so only a person can allow it."""
        self._begin_giving_up()
        worked = any(step.last or step.was_done for step in self._state.tracker.all_steps if step.is_work)
        if not (worked and self._policy.attended and not self._abandoned and (due := self.cleanups_due)):
            return
        self.stopping = False
        planned = plan_step(self.plan.runbook, due[0], alone=False, attended=True)
        question = Question("clean_up", planned, ("yes", "no"), names=[step.slug for step in due])
        with contextlib.suppress(Stopped, RunError):
            if (yield from self._ask(question)).choice == "yes":
                yield from self._clean_up(str(stopped))

    def _begin_giving_up(self) -> None:
        if not self._giving_up:
            self._ended_in = self.current.slug if self.current and self.current.outcome != "not run" else None
        self._giving_up, self.pausing = True, False

    def _clean_up(self, reason: str) -> Updates[None]:
        self._cleaning_after = reason
        for step in self.cleanups_due:
            self._cleaned.add(step.slug)
            with contextlib.suppress(Failure):  # One that fails must not keep the next from running.
                yield from self._take(self._result_for(step))

    def _result_for(self, step: Step) -> StepResult:
        """It goes last in the summary, which is then in the order in which things happened."""
        planned = plan_step(self.plan.runbook, step, alone=False, attended=self._policy.attended)
        self._old_marks[step.slug] = self._state.mark_entry(step.slug)
        result = StepResult(planned)
        self._results = [*(each for each in self._results if each.slug != step.slug), result]
        return result
