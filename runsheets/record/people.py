"""Who has worked on a run, who has it now, and what was approved."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from runsheets import clock
from runsheets.record.approval_shapes import ApprovalRequest
from runsheets.record.gem import Event
from runsheets.record.tracked import Attempt, TrackedRun, TrackedStep

State = Literal["waiting", "approved", "refused", "overridden", "not answered"]


def same_person(one: str, other: str) -> bool:
    """A name is typed, so its case and its blanks do not count."""
    return _folded(one) == _folded(other)


def is_assistant(by: object) -> bool:
    """`by` is an entry's. Its name is that of the person whom the assistant acted for."""
    return isinstance(by, dict) and by.get("via") == "mcp"


def assistant_for(name: str) -> str:
    return f"assistant for {name}"


def author_of(by: Mapping[str, object]) -> str:
    """Who took an action, as every view of the record names them."""
    return assistant_for(str(by["name"])) if is_assistant(by) else str(by["name"])


def names_in(entries: Iterable[Mapping[str, object]]) -> list[str]:
    """Whoever opened a run, and then each other who acted in it."""
    people = People()
    for entry in entries:
        people.note_who(dict(entry))
    return people.names


def _folded(name: str) -> str:
    return "".join(filter(str.isprintable, "".join(unicodedata.normalize("NFKC", name).casefold().split())))


@dataclass(eq=False)
class Approval:
    """A request and what came of it, or an override."""

    step: TrackedStep
    run: TrackedRun
    asked: Event  # The entry of the request, or of the override.
    answered: Event | None = None
    void: str | None = None  # Why it no longer counts.
    rejected: list[str] = field(default_factory=list)  # Why each answer that was not accepted was not.
    attempts: list[Attempt] = field(default_factory=list)  # What was done under it.

    @property
    def request(self) -> ApprovalRequest:
        request: ApprovalRequest = self.asked["request"]
        return request

    @property
    def id(self) -> str:
        return self.request["id"]

    @property
    def state(self) -> State:
        if self.asked["type"] == "approval_override":
            return "overridden"
        if self.answered:
            return "approved" if self.answered["answer"]["approved"] else "refused"
        return "waiting" if self.run.live and not (self.void or self.run.ended) else "not answered"

    @property
    def name(self) -> str:
        """Who answered, or else who asked or overrode."""
        return str(self.answered["answer"]["name"] if self.answered else self.request["name"])

    def is_of(self, name: str) -> bool:
        """Whether this person approved it."""
        return self.state == "approved" and same_person(name, self.name)

    @property
    def note(self) -> str:
        return str(self.answered["answer"]["note"] if self.answered else self.request["note"])

    @property
    def signer(self) -> str | None:
        """Who signed the answer, as the list of approvers names them."""
        return self.answered.get("signer") if self.answered else None

    @property
    def expires_at(self) -> datetime:
        """By when its step must start. The approver's clock counts only within the time that it waited."""
        given = asked = clock.parse(self.asked["at"])
        if self.answered:
            given = min(
                max(clock.parse(self.answered["answer"]["at"]), asked), clock.parse(self.answered["at"])
            )
        return given + timedelta(seconds=self.request["expires"])

    @property
    def summary(self) -> str:
        """As in `approved by dba (not signed): go ahead`. It always says whether an answer was signed."""
        if self.answered:
            signed = f"signed by {self.signer}" if self.signer else "not signed"
            carrier = self.answered.get("passed_on_by")
            if carrier and not (self.signer or same_person(carrier["name"], self.name)):
                signed += f", passed on by {carrier['name']}"
            text = f"{self.state} by {self.name} ({signed})"
        elif self.state == "overridden":
            text = f"overridden by {self.name}"
        else:
            text = f"asked for by {self.name}, and {'waiting' if self.state == 'waiting' else 'not answered'}"
        return (
            text + (f": {self.note}" if self.note else "") + (f"; void, as {self.void}" if self.void else "")
        )


class People:
    """Across a run and those that it resumes. The lists are replaced, as other threads read them."""

    def __init__(self) -> None:
        self.opener = self.holder = ""  # Of the last run. The gem's records name nobody.
        self.operators: list[str] = []  # All who have done more than write a note or answer a request.
        self.names: list[str] = []  # And those too, each as `author_of` names them.
        self.assisted: str | None = None  # Whom an assistant has acted for, in the last run.
        self.handovers: list[Event] = []  # Of the last run.
        self.approvals: list[Approval] = []

    def has_operated(self, name: str) -> bool:
        return any(same_person(name, each) for each in self.operators)

    def approval(self, id: str | None) -> Approval | None:
        return next((each for each in self.approvals if each.id == id), None)

    def refusal_before(self, approval: Approval) -> Approval | None:
        """The last answer about its step before it, if that was a no."""
        earlier = reversed(self.approvals[: self.approvals.index(approval)])
        last = next((each for each in earlier if each.step is approval.step and each.answered), None)
        return last if last and last.state == "refused" else None

    def note_who(self, entry: Event) -> None:
        kind, by = entry["type"], entry.get("by")
        name = by.get("name") if isinstance(by, dict) else entry.get("engineer") if kind == "open" else None
        if not isinstance(name, str) or kind == "closed":  # Ending a session closes everyone's runs.
            return
        if kind == "open":
            self.holder, self.handovers, self.assisted = name, [], None
            self.opener = "" if is_assistant(by) else name  # Then no action's author goes without saying.
        if is_assistant(by):
            self.assisted = name
            self._add(name, operates=True, shown=assistant_for(name))
        else:
            is_aside = kind in ("approval", "approval_void") or (kind == "note" and "status" not in entry)
            self._add(name, operates=not is_aside)
        if kind == "handover":
            self.holder, self.handovers = entry["to"], [*self.handovers, entry]
            self._add(entry["to"], operates=True)

    def _add(self, name: str, *, operates: bool, shown: str | None = None) -> None:
        if (shown := shown or name) not in self.names:
            self.names = [*self.names, shown]
        if operates and name not in self.operators:
            self.operators = [*self.operators, name]

    def note_outcome(self, entry: Event) -> None:
        if (approval := self.approval(entry.get("approval"))) is None:
            return
        if entry["type"] == "approval":
            approval.answered = entry
        elif entry["type"] == "approval_void":
            approval.void = entry["reason"]
        else:
            approval.rejected = [*approval.rejected, entry["reason"]]
