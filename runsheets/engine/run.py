"""One runbook being worked through in a session."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

from runsheets import clock, humanize, limits
from runsheets.engine import assistant
from runsheets.engine.applicability import Applicability
from runsheets.engine.commands import Commands
from runsheets.engine.identity import Operator
from runsheets.engine.missing import MissingValues
from runsheets.engine.plan import Plan, Progress, Selection, make_plan
from runsheets.engine.progress import Event, WalkResult, events
from runsheets.engine.questions import Policy, Question, preflight
from runsheets.engine.resume import Resumption
from runsheets.engine.target_lists import Choice, read_limit
from runsheets.engine.walk import Walk
from runsheets.errors import RunError
from runsheets.record.entries import Entry, Review, Tested
from runsheets.record.running import OtherRun
from runsheets.record.tracker import ROLLBACK
from runsheets.runbook import Step


class Run(Commands):
    """Adds what takes many actions in turn: walking, and taking over from an earlier run."""

    others: Sequence[OtherRun] = ()  # Of the same runbook, as this one opened.
    last_walk: Walk | None = None
    _last_whole_walk: Walk | None = None  # One that was not of named steps or checks.

    def inherit(self, resumption: Resumption, by: Operator | None) -> None:
        """Take over what the resumed run had finished."""
        self._to_repeat = [self.state.tracker.blocks[block.id] for block in resumption.to_repeat]
        self.variables.restore(resumption.variables)
        for block in self.runbook.blocks.values():
            last = self.state.tracker.blocks[block.id].last
            for name in block.captures if last and not last.passed else ():
                if self.variables.value(name) is None:
                    self.variables.fail_capture(name)
        if any((restored := self.variables.snapshot()).values()):
            self._writer.write_fact({"at": clock.stamp(), "type": "variables", **restored})
        for step in self.runbook.steps:
            if status := resumption.inherited.get(step.slug):
                when = cast(Tested | None, self.state.inapplicable(step.slug))
                why = f"; {Applicability('not_applicable', **when).reason}" if when else ""
                self._mark(step.slug, status, when, f"carried over from {resumption.record.id}{why}", by)

    def limit_to(self, names: Sequence[str], *, by: Operator | None = None) -> None:
        with self._acting():
            if self.walking:  # A target that was taken out might be left partway.
                raise RunError(
                    "steps are being run; let them finish, or stop them, before you change the limit"
                )
            super().limit_to(names, by=by)

    def restart_background(self, *, by: Operator | None = None) -> None:
        """The first block that needs a person or a value, and all after it, wait in `to_repeat`."""
        blocks = (self.runbook.blocks[block_id] for block_id in self.to_repeat)
        with contextlib.suppress(RunError):
            for block in itertools.takewhile(
                lambda block: block.kind == "background" and not block.on, blocks
            ):
                self.execute(block.id, by=by)

    def mark_step(
        self,
        slug: str,
        status: str = "done",
        note: str | None = None,
        *,
        digest: str | None = None,
        by: Operator | None = None,
    ) -> None:
        """Outside a walk, this also reaches the steps that follow, and marks any that do not apply."""
        with self._acting(digest):
            super().mark_step(slug, status, note, digest=digest, by=by)
            if not self.walking:
                self._pass_over_after(self.runbook.numbered[slug], by)

    def _pass_over_after(self, marked: Step, by: Operator | None) -> None:
        tracker = self.state.tracker
        for step in filter(None, (*self.runbook.steps[marked.position :], self.runbook.verify)):
            tracked = tracker.steps[step.slug]
            if tracked.last or self.applicability(step).state != "not_applicable":
                return
            if tracker.standing_mark(tracked):
                continue
            if step.position:
                super().mark_step(step.slug, "skipped", by=by)
            else:
                self.sign_off(step.slug, "skipped", None, by=by)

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
        rollback_on_failure: bool = False,
        wait_for_approval: float | None = None,
        override_approval: str | None = None,
        on_event: Callable[[Event], Any] | None = None,
    ) -> WalkResult:
        """Run the steps that have no mark yet, or those named, with nobody there to ask."""
        if any(isinstance(each, str) for each in (steps, skip, confirm, limit)):
            raise TypeError("steps, skip, confirm and limit each take a list of names")
        with self._without_review() if review == "waived" else contextlib.nullcontext():
            self.fetch()
            with self._acting():
                policy = Policy(
                    review=review != "waived",
                    preconfirmed=confirm,
                    changed_targets=targets,
                    wait_for_approval=wait_for_approval,
                    override_approval=override_approval,
                )
                rest = not (steps or start)
                plan = self.plan(Selection(steps, start, skip, rest, rollback_on_failure=rollback_on_failure))
                missing = self.missing(plan, read_limit(limit) if limit else self.state.tracker.limit)
                problems = [
                    *policy.bad_confirmations(self.runbook, missing.digest),
                    *missing.uncaptured,
                    *missing.targets.problems,
                ]
                asked = preflight(plan, missing, policy)
                if problems := problems + [each.need for each in asked if not self._is_approved(each)]:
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

    def _is_approved(self, question: Question) -> bool:
        return question.kind == "approval" and not self.unapproved(question.planned.blocks[-1])

    @contextlib.contextmanager
    def _without_review(self) -> Iterator[None]:
        """For as long as it lasts, an adopted runbook is read with no guesses."""
        with self._acting():
            reviewed = self.runbook
            if (unreviewed := reviewed.without_review(self.variables.filled)) is not reviewed:
                self._take_up(unreviewed)
            for warning in (each for each in unreviewed.warnings if each not in reviewed.warnings):
                self._log("warn", warning)
        try:
            yield
        finally:
            with self._context.changing():
                if self.runbook is unreviewed is not reviewed and not self.ending:
                    self._take_up(reviewed)

    def record_lint(self, problems: Sequence[str]) -> None:
        """For a test. It goes last, and so shows that the test got to its end."""
        with self._acting():
            redacted = [humanize.clip(self._context.secrets.redact(each)) for each in problems[: limits.ROWS]]
            self._write({**self._line(None), "type": "lint", "problems": redacted})
            for problem in redacted:
                self._log("error", f"lint: {problem}")

    def missing(self, plan: Plan, limit: Collection[str] | None) -> MissingValues:
        found = ((each.step.slug, self.applicability(each.step)) for each in plan.steps)
        return MissingValues(
            plan,
            self.values,
            self.variables,
            limit,
            fetched=self._fetched,
            unanswered=self.unanswered,
            tracker=self.state.tracker,
            known={slug: each for slug, each in found if each.state == "overridden"},
        )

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
            if by and by.is_assistant:
                if plan.selection != assistant.IN_ORDER:
                    assistant.require_person(by, "choose which steps to walk")
                has_worked = self.last_walk or self.executions or self._resumes
                policy = assistant.assistant_policy(plan, after_other_work=bool(has_worked))
            self.last_walk = Walk(self, self._context, plan, policy, by)
            if not (plan.selection.steps or plan.selection.checks):
                self._last_whole_walk = self.last_walk
            return self.last_walk

    @property
    def walking(self) -> bool:
        return bool(self.last_walk and not self.last_walk.result)

    @property
    def cleanups_due(self) -> list[Step]:
        """The steps with `always` that were left out when a walk or the resumed run was given up."""
        if walk := self._last_whole_walk:
            return walk.cleanups_due if walk.result and not walk.result.ok else []
        tracker = self.state.tracker
        always = (step for step in self.runbook.steps if step.always and self._resumes)
        return [step for step in always if tracker.is_cleanup_due(tracker.steps[step.slug])]

    @property
    def busy(self) -> bool:
        return self.walking or bool(self.active_executions())

    def require_may_finish(self, by: Operator | None) -> None:
        """An assistant could otherwise get round a failure or a stop, by opening a new run."""
        walk = self.last_walk
        if not (walk and walk.started_by == self.opened_by == by and walk.result and walk.result.ok):
            assistant.require_person(by, "finish a run that the assistant did not open and walk to its end")
        elif any(not each.background for each in self.active_executions()):
            assistant.require_person(by, "finish a run in which a block is running")

    def _write(self, entry: Entry) -> None:
        walk = self.last_walk if self.walking else None
        walked = walk.current.slug if walk and walk.current and not walk.question else None
        assistant.require_may_write(entry, walked)
        super()._write(entry)
