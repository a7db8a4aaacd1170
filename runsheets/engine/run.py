"""One runbook being worked through in a session."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from runsheets import clock
from runsheets.engine.actions import Actions
from runsheets.engine.identity import Operator
from runsheets.engine.plan import MissingValues, Plan, Progress, Selection, make_plan
from runsheets.engine.progress import Event, WalkResult, events
from runsheets.engine.questions import Policy, preflight
from runsheets.engine.resume import Resumption
from runsheets.engine.walk import Walk
from runsheets.errors import RunError
from runsheets.record.entries import Review


class Run(Actions):
    """Adds what takes many actions in turn: walking, and taking over from an earlier run."""

    last_walk: Walk | None = None
    _preamble_inherited = False  # A preamble can have no mark.

    def inherit(self, resumption: Resumption) -> None:
        """Take over what the resumed run had finished."""
        self.undecided = dict(resumption.undecided)
        self._preamble_inherited = self.runbook.landing.slug in resumption.inherited
        self.to_repeat = [block.id for block in resumption.to_repeat]
        self.variables.restore(resumption.variables)
        self.variables.forget(
            [name for name, value in resumption.inputs.items() if self.values[name] != value]
        )
        if any((restored := self.variables.snapshot()).values()):
            self._writer.write_fact({"at": clock.stamp(), "type": "variables", **restored})
        for step in self.runbook.steps:
            if mark := resumption.inherited.get(step.slug):
                self.mark_step(step.slug, mark, f"carried over from {resumption.record.id}")
        # The first block that needs a person, and all after it, wait in `to_repeat`.
        with contextlib.suppress(RunError):
            for block in itertools.takewhile(lambda block: block.kind == "background", resumption.to_repeat):
                self.execute(block.id)

    def walk(
        self,
        *,
        steps: Sequence[str] = (),
        start: str | None = None,
        skip: Sequence[str] = (),
        confirm: Collection[str] = (),
        review: Review | None = None,
        on_event: Callable[[Event], Any] | None = None,
    ) -> WalkResult:
        """Run the steps that have no mark yet, or those named, with nobody there to ask."""
        if any(isinstance(each, str) for each in (steps, skip, confirm)):
            raise TypeError("steps, skip and confirm each take a list of names")
        policy = Policy(review=review != "waived", preconfirmed=confirm)
        with self._acting():
            plan = self.plan(Selection(steps, start, skip, rest=not steps))
            missing = MissingValues(plan, self.values, self.variables)
            problems = [*policy.bad_confirmations(self.runbook), *missing.uncaptured]
            if problems := problems + [question.need for question in preflight(plan, missing, policy)]:
                raise RunError(f"nothing was run: {'; '.join(problems)}")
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
        marks = {slug: mark for slug in self.runbook.numbered if (mark := self.state.mark(slug))}
        if self._preamble_inherited:
            marks[self.runbook.landing.slug] = "done"
        to_repeat = [block for block in self.runbook.blocks.values() if block.id in self.to_repeat]
        progress = Progress(marks if selection.rest else {}, self.undecided, to_repeat)
        return make_plan(self.runbook, selection, progress, attended=attended)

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
