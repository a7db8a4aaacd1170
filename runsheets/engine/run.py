"""One runbook being worked through in a session."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from runsheets import clock
from runsheets.engine.actions import Actions
from runsheets.engine.identity import Operator
from runsheets.engine.plan import MissingValues, Plan, Progress, Selection, make_plan
from runsheets.engine.progress import Event, WalkResult, events
from runsheets.engine.questions import Policy, preflight
from runsheets.engine.resume import Resumption
from runsheets.engine.target_lists import Choice, read_limit
from runsheets.engine.walk import Walk
from runsheets.errors import RunError
from runsheets.record.entries import Review
from runsheets.record.tracker import ROLLBACK


class Run(Actions):
    """Adds what takes many actions in turn: walking, and taking over from an earlier run."""

    last_walk: Walk | None = None

    def inherit(self, resumption: Resumption) -> None:
        """Take over what the resumed run had finished."""
        self._to_repeat = [self.state.tracker.blocks[block.id] for block in resumption.to_repeat]
        self.variables.restore(resumption.variables)
        for block in self.runbook.blocks.values():
            last = self.state.tracker.blocks[block.id].last
            if block.capture and last and not last.passed and self.variables.value(block.capture) is None:
                self.variables.fail_capture(block.capture)
        if any((restored := self.variables.snapshot()).values()):
            self._writer.write_fact({"at": clock.stamp(), "type": "variables", **restored})
        for step in self.runbook.steps:
            if mark := resumption.inherited.get(step.slug):
                self.mark_step(step.slug, mark, f"carried over from {resumption.record.id}")
        # The first block that needs a person, and all after it, wait in `to_repeat`.
        with contextlib.suppress(RunError):
            for block in itertools.takewhile(
                lambda block: block.kind == "background" and not block.on, resumption.to_repeat
            ):
                self.execute(block.id)

    def walk(
        self,
        *,
        steps: Sequence[str] = (),
        start: str | None = None,
        skip: Sequence[str] = (),
        confirm: Collection[str] = (),
        review: Review | None = None,
        limit: Sequence[str] = (),
        targets: Choice | None = None,
        on_event: Callable[[Event], Any] | None = None,
    ) -> WalkResult:
        """Run the steps that have no mark yet, or those named, with nobody there to ask."""
        if any(isinstance(each, str) for each in (steps, skip, confirm, limit)):
            raise TypeError("steps, skip, confirm and limit each take a list of names")
        with self._acting():
            policy = Policy(review=review != "waived", preconfirmed=confirm, changed_targets=targets)
            plan = self.plan(Selection(steps, start, skip, rest=not (steps or start)))
            missing = MissingValues(
                plan, self.values, self.variables, read_limit(limit) if limit else self.state.tracker.limit
            )
            problems = [
                *policy.bad_confirmations(self.runbook, missing.digest),
                *missing.uncaptured,
                *missing.targets.problems,
            ]
            if problems := problems + [question.need for question in preflight(plan, missing, policy)]:
                raise RunError(f"nothing was run: {'; '.join(problems)}")
            if limit:
                self.limit_to(limit)
            walk = self.start_walk(plan, policy)
        try:
            if on_event:
                for event in events(walk.advance, walk.wait, lambda: True):
                    on_event(event)
            return walk.run_to_end()
        finally:
            walk.abandon()  # After Ctrl-C or an error in `on_event`, no block may run on unseen.

    def plan(self, selection: Selection, *, attended: bool = False) -> Plan:
        """A plan for this run as it now stands."""
        tracker, marks, undecided = self.state.tracker, {}, {}
        for slug, step in tracker.steps.items():
            # Working out a doubt about the rollback reads earlier runs.
            if reason := (slug != ROLLBACK or slug in selection.steps) and self.decision_for(slug):
                undecided[slug] = reason
            elif (mark := tracker.standing_mark(step)) and (step.numbered or mark.entry is None):
                marks[slug] = mark.status
        to_repeat = [self.runbook.blocks[block_id] for block_id in self.to_repeat]
        plan = make_plan(self.runbook, selection, Progress(marks, undecided, to_repeat), attended=attended)
        return replace(plan, steps=[each for each in plan.steps if each.blocks or not each.inherited])

    def start_walk(self, plan: Plan, policy: Policy, *, by: Operator | None = None) -> Walk:
        """Nothing happens until the walk is advanced."""
        with self._acting():
            if self.walking:
                raise RunError(f"steps of {self.slug} are being run already; let them finish, or stop them")
            self.last_walk = Walk(self, self._context, plan, policy, by)
            return self.last_walk

    @property
    def walking(self) -> bool:
        return bool(self.last_walk and not self.last_walk.result)

    @property
    def busy(self) -> bool:
        return self.walking or bool(self.active_executions())
