"""A run's side of approval: asking, taking in the answer, and letting only what was approved run."""

import contextlib
import os
import threading
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

from runsheets import clock, humanize, limits
from runsheets.engine import approving, consent
from runsheets.engine.approval_request import Covered, covered, make_request, require_values
from runsheets.engine.assistant import require_person
from runsheets.engine.branches import Branches
from runsheets.engine.context import clean_text
from runsheets.engine.identity import Operator
from runsheets.errors import ApprovalRequired, Error, InputError, RunError, SignatureError
from runsheets.record import files, layout, signatures
from runsheets.record.approval_shapes import ApprovalAnswer, Signed
from runsheets.record.entries import Approved, Requested, Voided
from runsheets.record.messages import Message, as_bytes, check_answer, read_message, signer_of
from runsheets.record.people import Approval
from runsheets.runbook import Block, Step

Key = str | os.PathLike[str] | None
_POLL = 0.2  # Seconds between looks for an answer. A runs directory that is shared gives no signal.


class Approvals(Branches):
    _watcher: threading.Thread | None = None

    @cached_property
    def _standing(self) -> dict[Approval, Covered]:
        """Those that wait or hold, each with what it covers."""
        return {}

    def needs_approval(self, step: Step) -> bool:
        return self.runbook.needs_approval(step)

    def approval(self, slug: str) -> Approval | None:
        """The step's last request or override in this run."""
        tracked = self.state.tracker.steps.get(slug)
        return next((each for each in reversed(self.state.approvals) if each.step is tracked), None)

    @property
    def waiting(self) -> list[Approval]:
        return [each for each in list(self._standing) if each.state == "waiting"]

    def request_text(self, approval: Approval) -> str:
        """What to send to an approver who does not share the runs directory."""
        return self._message(approval).text

    def request_path(self, approval: Approval) -> Path:
        """A file with that text, while the request waits."""
        return self.record.dir / layout.APPROVALS / f"{approval.id}.request"

    def unapproved(self, block: Block, targets: Collection[str | None] = (None,)) -> str | None:
        """Why the block may not start now, on all of these targets."""
        if not self.needs_approval(self.runbook.documents[block.step]):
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
        return self.approval(step.slug) in self._standing and any(
            not self.unapproved(each, [name]) for each, name in work
        )

    def request_approval(
        self,
        slug: str,
        note: str | None = None,
        *,
        key: Key = None,
        digest: str | None = None,
        by: Operator | None = None,
    ) -> Approval:
        """Call it without the session's lock, as it may run programs. A request that waits is returned."""
        require_person(by, "ask for approval")
        step, by = self._prepare(slug, digest, by), by or self._context.operator
        with self._acting():
            if (last := self.approval(slug)) and last.state == "waiting":
                return last
            entry, then = self._draft(step, note, by)
            approvers = self.runbook.approvers
        if approvers:  # Outside the lock: the key may need a passphrase or a touch.
            request = entry["request"]
            signature = signatures.sign(as_bytes(request), key or self._context.key, approvers.text, by.name)
            signer = signer_of(Message(request, signature), request, approvers.text, clock.stamp())
            entry |= {"signature": signature, "signer": signer.name}
        with self._acting():
            if (last := self.approval(slug)) and last.state == "waiting":
                return last
            if self.runbook.step(slug) != step or covered(self, step).change_since(then):
                raise RunError(f"step {slug} changed while its request was being made; ask again")
            if approvers:
                entry["approvers"] = f"{layout.VERSIONS}/{self.runbook.version}/{approvers.name}"
            approval = self._open_approval(entry, then, by)
            self._log("warn", f"approval wanted: request {approval.id}", slug, by=by)
            self._await_answer(approval)
            self._notify("approval_wanted", step, request=approval.id, requested_by=by.name)
            return approval

    def override_approval(
        self, slug: str, reason: str, *, digest: str | None = None, by: Operator | None = None
    ) -> Approval:
        """Let a step run with no second person. Only whoever started runsheets may."""
        if by not in (None, self._context.operator):
            raise RunError(
                f"only {self._context.operator.name}, who started runsheets, can override approval"
            )
        if not reason.strip():
            raise InputError("say why the approval is overridden, for the record")
        step, by = self._prepare(slug, digest, by), self._context.operator
        with self._acting():
            entry, now = self._draft(step, reason, by)
            approval = self._open_approval(entry | {"type": "approval_override"}, now, by)
            self._log("warn", f"APPROVAL OVERRIDDEN: {approval.note}", slug, by=by)
            return approval

    def withdraw_approval(self, slug: str, *, by: Operator | None = None) -> None:
        """Take back a request, or give up an approval. Harmless if the step has neither."""
        require_person(by, "withdraw an approval")
        with self._acting():
            if (approval := self.approval(slug)) in self._standing and approval:
                self._void(approval, "it was withdrawn", by or self._context.operator)

    def give_up_waiting(self, slug: str, reason: str) -> None:
        """As `withdraw_approval`, but nobody chose it."""
        with self._acting():
            if (approval := self.approval(slug)) in self._standing and approval:
                self._void(approval, reason)

    def answer_approval(
        self, request: str, by: Operator, *, approve: bool = True, note: str | None = None, key: Key = None
    ) -> Approval:
        """Answer the request with this id. With approvers, only a refusal can do without a `key`."""
        require_person(by, "answer a request for approval")
        with self._acting():
            approval = self._waiting(request)
            note = clean_text(note, "the note", self._context.secrets)
        asked = self._message(approval)
        if asked.approvers and approve and not key:
            raise SignatureError("this approval must be signed: answer it with `runsheets approve`")
        answer = approving.make_answer(asked, by.name, approve=approve, note=note, key=key, sign=bool(key))
        return self._take(approval, answer, by.via, may_be_unsigned=not (approve or key))

    def take_answer(self, text: str, *, by: Operator | None = None) -> Approval:
        """Take in what `runsheets approve` printed. An answer that is not accepted changes nothing."""
        require_person(by, "pass on an approver's answer")
        return self._take_text(text, by or self._context.operator)

    def _take_text(self, text: str, carrier: Operator | None) -> Approval:
        message = read_message(text)
        if message.body["type"] != "answer":
            raise InputError("that is the request; the approver answers it with `runsheets approve`")
        with self._acting():
            approval = self._waiting(message.body["request"])
        return self._take(approval, message, "file", carrier)

    def _prepare(self, slug: str, digest: str | None, by: Operator | None) -> Step:
        with self._acting(digest):
            step = consent.find_step(self._as_seen(digest), slug, digest)
            if not self.needs_approval(step):
                raise InputError(f"step {slug} needs no approval in this run")
            if (last := self.approval(slug)) in self._standing and last and self._is_under_way(last):
                raise RunError(f"step {slug} is under way, and its approval holds until it has ended")
            self._require_applicable(step)
            self._require_answered(step)
            require_values(self, step)
        for on in dict.fromkeys(block.on for block in step.actions if block.on):
            self.resolve(on, by=by)
        return step

    def _is_under_way(self, approval: Approval) -> bool:
        running = (each.result == "running" and not each.background for each in approval.attempts)
        return self._is_rolling(approval) or any(running)

    def _is_rolling(self, approval: Approval) -> bool:
        return self._rolling == approval.step.slug and bool(approval.attempts)

    def _draft(self, step: Step, note: str | None, by: Operator) -> tuple[Requested, Covered]:
        now, secrets = covered(self, step), self._context.secrets
        if self.runbook.step(step.slug) != step or None in now.targets.values():
            raise RunError(f"step {step.slug} changed while its request was being made; ask again")
        request = make_request(
            self, step, now, secrets, name=by.name, note=clean_text(note, "the note", secrets)
        )
        if len(as_bytes(request)) > limits.APPROVAL_REQUEST // 2:
            limit = limits.format_limit(limits.APPROVAL_REQUEST // 2)
            raise RunError(f"the request for step {step.slug} is over the limit of {limit}; split the step")
        return {"at": request["at"], "type": "approval_request", "step": step.slug, "request": request}, now

    def _open_approval(self, entry: Requested, now: Covered, by: Operator) -> Approval:
        if (last := self.approval(entry["step"])) in self._standing and last:
            expired = last.answered and clock.now() > last.expires_at
            self._end(last, *(("it had expired", None) if expired else ("another has taken its place", by)))
        self._write({**entry, **self._line(by)})
        self._standing[approval := self.state.approvals[-1]] = now
        return approval

    def _message(self, approval: Approval) -> Message:
        approvers = self.runbook.approvers if "signature" in approval.asked else None
        return Message(
            approval.request, approval.asked.get("signature"), approvers.text if approvers else None
        )

    def _waiting(self, request: str) -> Approval:
        approval = next((each for each in self.state.approvals if each.id == request), None)
        if approval is None:
            raise RunError("this run made no such request; an approval holds only in the run that asked")
        if approval.state != "waiting":
            raise RunError(f"that request is no longer waiting: it was {approval.summary}")
        return approval

    def _take(
        self,
        approval: Approval,
        given: Message,
        via: str,
        carrier: Operator | None = None,
        *,
        may_be_unsigned: bool = False,
    ) -> Approval:
        answer, at = cast(ApprovalAnswer, given.body), clock.stamp()
        try:
            asked = self._message(approval)
            signer = None if may_be_unsigned else check_answer(asked, approval.asked["at"], given, at)
            with self._acting():
                self._waiting(approval.id)
                names = [answer["name"], *approving.names_of(signer)]
                signers = [each.asked.get("signer", "") for each in self.state.tracker.people.approvals]
                approving.require_second_person(names, [*self.state.tracker.people.operators, *signers])
                approving.require_whole(answer)
                if self._context.secrets.found_in(f"{answer['name']}\n{answer['note']}"):
                    raise RunError("the answer holds a secret of this run, so it cannot go on record")
                signed: Signed = {"signature": given.signature or "", "signer": signer.name} if signer else {}
                entry: Approved = {
                    "at": at,
                    "by": {"name": answer["name"], "via": via},
                    "type": "approval",
                    "step": approval.step.slug,
                    "approval": approval.id,
                    "answer": answer,
                    "signed": bool(signer),
                    **signed,
                }
                if carrier:
                    entry["passed_on_by"] = carrier.to_dict()
                self._write(entry)
                self._settle(approval, holds=answer["approved"])
                self._log("info" if answer["approved"] else "warn", approval.summary, approval.step.slug)
                return approval
        except Error as error:
            self._reject(approval, str(error))
            raise

    def _reject(self, approval: Approval, reason: str) -> None:
        reason = humanize.clip(self._context.secrets.redact(reason))
        with contextlib.suppress(RunError), self._acting():
            self._write(_outcome("approval_rejected", approval, reason))
            self._log("warn", f"an answer was not accepted: {reason}", approval.step.slug)

    def _await_answer(self, approval: Approval) -> None:
        self._context.waiting[approval] = self.slug
        try:
            files.make_directories(self.request_path(approval).parent, self._context.modes)
            files.replace(
                self.request_path(approval), [self.request_text(approval).encode()], self._context.modes
            )
        except OSError as error:
            self._context.on_write_error(error)
        if self._watcher is None:
            self._watcher = threading.Thread(target=self._watch, name="runsheets-approvals", daemon=True)
            self._watcher.start()

    def _watch(self) -> None:
        """Take in the answers that `runsheets approve` leaves in the run's directory."""
        while not self._halted.wait(_POLL):
            for path in approving.answers_in(self.record.dir):
                with contextlib.suppress(Error, OSError):  # The record says why, if it answers a request.
                    self._take_text(approving.read_file(path), None)
                with contextlib.suppress(OSError):
                    path.unlink()
            with self._context.lock:
                if not self.waiting:
                    self._watcher = None
                    return

    def _require_approval(self, block: Block, target: str | None) -> str | None:
        """Return the id of the approval under which the block starts, if it needs one."""
        self._check_approvals()
        if reason := self.unapproved(block, [target]):
            self._log("warn", f"block {block.id} refused: needs approval", block.step)
            raise ApprovalRequired(f"step {block.step} needs a second person's approval, and {reason}")
        approval = (
            self.approval(block.step) if self.needs_approval(self.runbook.documents[block.step]) else None
        )
        return approval.id if approval else None

    def _require_approval_to_finish(self, step: Step) -> None:
        """A mark of done would say that work was done which nobody allowed."""
        tracker = self.state.tracker
        tracked = tracker.steps[step.slug]
        last = next((each for each in reversed(tracker.people.approvals) if each.step is tracked), None)
        was_allowed = last and last.attempts and not last.void  # In this run, or in one that it resumes.
        if not self.needs_approval(step) or was_allowed:
            return
        is_done = all(tracker.is_current(block) for block in tracked.blocks if block.kind)
        if not is_done and (reason := self.unapproved(step.actions[0])):
            raise ApprovalRequired(
                f"step {step.slug} needs a second person's approval, and {reason}; to pass over it, skip it"
            )

    def _step_marked(self, slug: str, status: str, by: Operator | None) -> None:
        if (approval := self.approval(slug)) in self._standing and approval:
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
            entry = _outcome("approval_void", approval, reason)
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


def _outcome(kind: Literal["approval_void", "approval_rejected"], approval: Approval, reason: str) -> Voided:
    return {
        "at": clock.stamp(),
        "type": kind,
        "step": approval.step.slug,
        "approval": approval.id,
        "reason": reason,
    }
