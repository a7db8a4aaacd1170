"""What a walk does at a step that needs a second person: ask, wait, and go on or fail."""

import contextlib
import time
from collections.abc import Mapping, Sequence

from runsheets import humanize
from runsheets.engine.plan import PlannedStep
from runsheets.engine.progress import ApprovalSettled, ApprovalWanted, Running
from runsheets.engine.questions import Question
from runsheets.engine.waiting import Waiting
from runsheets.engine.walk_control import Failure, Skipped, Updates
from runsheets.errors import Error, RunError
from runsheets.record.people import Approval
from runsheets.runbook import Block

Work = Mapping[Block, Sequence[str | None]]  # The blocks that are about to start, each with its targets.


class AwaitingApproval(Waiting):
    def _unapproved(self, work: Work) -> str | None:
        return next(filter(None, (self._run.unapproved(block, names) for block, names in work.items())), None)

    def _get_approval(self, planned: PlannedStep, work: Work) -> Updates[None]:
        policy, run, slug = self._policy, self._run, planned.step.slug
        while reason := self._unapproved(work):
            if not policy.can_get_approval:
                raise Failure(slug, f"it needs a second person's approval, and {reason}")
            yield from self._gather_values(planned)
            if policy.override_approval:
                note = policy.override_approval
                approval = yield from self._aside(planned, lambda: run.override_approval(slug, note))  # noqa: B023
            else:
                approval = yield from self._request(planned)
            yield ApprovalSettled(approval)
            if approval.void or approval.state == "refused":
                raise Failure(slug, f"its approval was {approval.summary}")
            if approval.answered and policy.attended and policy.wait_before_steps:  # They may have left.
                answer = yield from self._ask(Question("start", planned, ("start", "skip")))
                if answer.choice == "skip":
                    raise Skipped(answer)
            elif self._unapproved(work) and not (policy.attended and approval.answered):  # It came too late.
                raise Failure(slug, f"it needs a second person's approval, and {self._unapproved(work)}")

    def _gather_values(self, planned: PlannedStep) -> Updates[None]:
        """For the whole step, since a value that came later would void the approval."""
        for block in (each for each in planned.step.actions if each.executable):
            yield from self._fetch_for(planned, block)
            if self._policy.attended and (names := self._run.preview(block).missing):
                yield from self._ask(Question("values", planned, ("continue",), block, names=names))
                yield from self._fetch_for(planned, block)

    def _request(self, planned: PlannedStep) -> Updates[Approval]:
        run, slug = self._run, planned.step.slug
        earlier, is_over = run.approval(slug), False

        def withdraw_if_over() -> None:
            """Nobody is left to act on an answer."""
            last = run.approval(slug)
            if is_over and last and last is not earlier and last.state == "waiting":
                with contextlib.suppress(RunError):
                    run.withdraw_approval(slug, by=self._stopped_by or self._by)

        def ask() -> Approval:
            try:
                return run.request_approval(slug, by=self._by)
            except Error as error:  # As when ssh-keygen is missing.
                raise RunError(str(error)) from None
            finally:
                withdraw_if_over()  # Signing may outlast the walk.

        try:
            approval = yield from self._aside(planned, ask)
            yield ApprovalWanted(approval, run.request_path(approval))
            yield from self._await_answer(planned, approval)
        finally:
            is_over = True
            withdraw_if_over()
        return run.approval(slug) or approval

    def _await_answer(self, planned: PlannedStep, approval: Approval) -> Updates[None]:
        if not self._policy.attended:
            deadline = time.monotonic() + (patience := self._policy.wait_for_approval or 0)
            while approval.state == "waiting":
                if (left := deadline - time.monotonic()) <= 0:
                    reason = f"nobody approved it within {humanize.span(patience, whole=True)}"
                    self._run.give_up_waiting(planned.step.slug, reason)
                    raise Failure(planned.step.slug, reason)
                yield Running(None, left)
                self._check(planned)
            return
        question = Question("approval", planned, ("skip",))
        answer = yield from self._ask(question, settled=lambda: approval.state != "waiting")
        if answer.choice == "skip":
            raise Skipped(answer)
