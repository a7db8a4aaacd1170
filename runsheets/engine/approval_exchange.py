"""Asking for a step's approval, overriding it, and taking in the answer."""

import contextlib
import os
import threading
from typing import cast

from runsheets import clock, humanize, limits
from runsheets.engine import approving, consent
from runsheets.engine.approval_request import Covered, covered, make_request, require_values
from runsheets.engine.approvals import Approvals, outcome_entry
from runsheets.engine.assistant import require_person
from runsheets.engine.context import clean_text
from runsheets.engine.identity import Operator
from runsheets.errors import Error, InputError, RunError, SignatureError
from runsheets.record import files, layout, signatures
from runsheets.record.approval_shapes import ApprovalAnswer
from runsheets.record.entries import Approved, Requested
from runsheets.record.messages import Message, as_bytes, check_answer, read_message, signer_of
from runsheets.record.people import Approval
from runsheets.runbook import Step

Key = str | os.PathLike[str] | None
_POLL = 0.2  # Seconds between looks for an answer. A runs directory that is shared gives no signal.


class ApprovalExchange(Approvals):
    _watcher: threading.Thread | None = None

    def request_text(self, approval: Approval) -> str:
        """What to send to an approver who does not share the runs directory."""
        return self._message(approval).text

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
            if not self.runbook.needs_approval(step):
                raise InputError(f"step {slug} needs no approval in this run")
            if (last := self._standing_for(slug)) and self._is_under_way(last):
                raise RunError(f"step {slug} is under way, and its approval holds until it has ended")
            self._require_applicable(step)
            self._require_answered(step)
            require_values(self, step)
        for on in dict.fromkeys(block.on for block in step.actions if block.on):
            self.resolve(on, by=by)
        return step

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
        if last := self._standing_for(entry["step"]):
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
                entry: Approved = {
                    "at": at,
                    "by": {"name": answer["name"], "via": via},
                    "type": "approval",
                    "step": approval.step.slug,
                    "approval": approval.id,
                    "answer": answer,
                    "signed": bool(signer),
                }
                if signer:
                    entry["signature"], entry["signer"] = given.signature or "", signer.name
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
            self._write(outcome_entry("approval_rejected", approval, reason))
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
