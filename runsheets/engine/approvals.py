"""Letting only what was approved run, and voiding an approval when what it covers changes."""

import contextlib
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from runsheets import clock
from runsheets.engine.approval_request import Covered, covered
from runsheets.engine.assistant import require_person
from runsheets.engine.branches import Branches
from runsheets.engine.identity import Operator
from runsheets.errors import ApprovalRequired
from runsheets.record import layout
from runsheets.record.entries import Voided
from runsheets.record.people import Approval
from runsheets.runbook import Block, Step


class Approvals(Branches):
    @cached_property
    def _standing(self) -> dict[Approval, Covered]:
        """Those that wait or hold, each with what it covers."""
        return {}

    def approval(self, slug: str) -> Approval | None:
        """The step's last request or override in this run."""
        tracked = self.state.tracker.steps.get(slug)
        return next((each for each in reversed(self.state.approvals) if each.step is tracked), None)

    def _standing_for(self, slug: str) -> Approval | None:
        return last if (last := self.approval(slug)) in self._standing else None

    @property
    def waiting(self) -> list[Approval]:
        return [each for each in list(self._standing) if each.state == "waiting"]

    def request_path(self, approval: Approval) -> Path:
        """A file with that text, while the request waits."""
        return self.record.dir / layout.APPROVALS / f"{approval.id}.request"

    def unapproved(self, block: Block, targets: Collection[str | None] = (None,)) -> str | None:
        """Why the block may not start now, on all of these targets."""
        if not self.runbook.needs_approval(self.runbook.documents[block.step]):
            return None
        if (approval := self.approval(block.step)) is None:
            return "it has not been asked for"
        if approval.state not in ("approved", "overridden") or approval.void:
            return f"it was {approval.summary}"
        tracked = self.state.tracker.blocks[block.id]
        attempts = (each for target in targets for each in tracked.by_target.get(target, ()))
        earlier = [each for each in attempts if each.entry.get("approval") == approval.id]
        if approval not in self._standing or any(each.passed or each.result == "running" for each in earlier):
            return "the last one has been used"
        # A step that has started goes on to its end, but what has failed is tried again only in time.
        if (earlier or not approval.attempts) and clock.now() > approval.expires_at:
            return f"the last one expired at {approval.expires_at.astimezone():%H:%M:%S %Z}"
        return None

    def holds_approval(self, step: Step) -> bool:
        """Whether an approval or an override lets any of the step's blocks start now."""
        tracker = self.state.tracker
        places = ((each, tracker.names_in(each.on.text) if each.on else [None]) for each in step.actions)
        work = (
            (each, name)
            for each, names in places
            for name in names
            if not name or tracker.is_within_limit(name)
        )
        return bool(self._standing_for(step.slug)) and any(
            not self.unapproved(each, [name]) for each, name in work
        )

    def withdraw_approval(self, slug: str, *, by: Operator | None = None) -> None:
        """Take back a request, or give up an approval. Harmless if the step has neither."""
        require_person(by, "withdraw an approval")
        with self._acting():
            if approval := self._standing_for(slug):
                self._void(approval, "it was withdrawn", by or self._context.operator)

    def give_up_waiting(self, slug: str, reason: str) -> None:
        """As `withdraw_approval`, but nobody chose it."""
        with self._acting():
            if approval := self._standing_for(slug):
                self._void(approval, reason)

    def _is_under_way(self, approval: Approval) -> bool:
        running = (each.result == "running" and not each.background for each in approval.attempts)
        return self._is_rolling(approval) or any(running)

    def _is_rolling(self, approval: Approval) -> bool:
        return self._rolling == approval.step.slug and bool(approval.attempts)

    def _require_approval(self, block: Block, target: str | None) -> str | None:
        """Return the id of the approval under which the block starts, if it needs one."""
        self._check_approvals()
        if reason := self.unapproved(block, [target]):
            self._log("warn", f"block {block.id} refused: needs approval", block.step)
            raise ApprovalRequired(f"step {block.step} needs a second person's approval, and {reason}")
        approval = (
            self.approval(block.step)
            if self.runbook.needs_approval(self.runbook.documents[block.step])
            else None
        )
        return approval.id if approval else None

    def _require_approval_to_finish(self, step: Step) -> None:
        """A mark of done would say that work was done which nobody allowed."""
        tracker = self.state.tracker
        tracked = tracker.steps[step.slug]
        last = next((each for each in reversed(tracker.people.approvals) if each.step is tracked), None)
        was_allowed = last and last.attempts and not last.void  # In this run, or in one that it resumes.
        if not self.runbook.needs_approval(step) or was_allowed:
            return
        is_done = all(tracker.is_current(block) for block in tracked.blocks if block.kind)
        if not is_done and (reason := self.unapproved(step.actions[0])):
            raise ApprovalRequired(
                f"step {step.slug} needs a second person's approval, and {reason}; to pass over it, skip it"
            )

    def _step_marked(self, slug: str, status: str, by: Operator | None) -> None:
        if approval := self._standing_for(slug):
            if status == "done" and approval.state != "waiting":
                self._settle(approval, holds=False)
            else:
                self._end(approval, f"the step was marked {status}", by or self._context.operator)

    def _values_changed(self, by_block: Block | None = None) -> None:
        self._check_approvals(by_block)
        super()._values_changed(by_block)

    def _check_approvals(self, by_block: Block | None = None) -> None:
        """At each change, so that one which is changed back still voids."""
        if not self._standing:
            return
        with self._context.lock:
            for approval, then in list(self._standing.items()):
                if not approval.step.present or (step := self.runbook.step(approval.step.slug)) is None:
                    self._void(approval, "the step has been removed")
                    continue
                now = covered(self, step)
                if by_block and any(each.block.id == by_block.id for each in approval.attempts):
                    self._standing[approval] = then = replace(then, captured=now.captured, shell=now.shell)
                if approval.attempts:
                    now = now.as_started(then, step, rolling=self._is_rolling(approval))
                if reason := now.change_since(then):
                    self._void(approval, reason)

    def _end(self, approval: Approval, reason: str, by: Operator | None) -> None:
        """One that has been used is simply over."""
        if approval.attempts:
            self._settle(approval, holds=False)
        else:
            self._void(approval, reason, by)

    def _void(self, approval: Approval, reason: str, by: Operator | None = None) -> None:
        self._settle(approval, holds=False)
        if self.digest is None:
            entry = outcome_entry("approval_void", approval, reason)
            self._writer.write_fact(entry | {"by": by.to_dict()} if by else entry)
            self._writer.save_views()
            self._log("warn", f"the approval is void, as {reason}", approval.step.slug, by=by)
            self._announce()

    def _settle(self, approval: Approval, *, holds: bool) -> None:
        if not holds:
            self._standing.pop(approval, None)
        self._context.waiting.pop(approval, None)
        with contextlib.suppress(OSError):
            self.request_path(approval).unlink()

    def close(self, by: Operator | None = None) -> None:
        for approval in list(self._standing):
            self._settle(approval, holds=False)
        with contextlib.suppress(OSError):
            (self.record.dir / layout.APPROVALS).rmdir()
        super().close(by)


def outcome_entry(
    kind: Literal["approval_void", "approval_rejected"], approval: Approval, reason: str
) -> Voided:
    return {
        "at": clock.stamp(),
        "type": kind,
        "step": approval.step.slug,
        "approval": approval.id,
        "reason": reason,
    }
