"""Who can use this server: its owner, and the colleagues who have been given links."""

import contextlib
import hmac
import mmap
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar, get_args

from runsheets.engine import Operator, Session, clean_name
from runsheets.errors import InputError, NotFound, RunError
from runsheets.record import same_person

Role = Literal["watch", "approve", "operate", "own"]  # Each can do all that those before it can.
ROLES: tuple[Role, ...] = get_args(Role)
LINK_ROLES = ROLES[:-1]
Handler = TypeVar("Handler", bound=Callable[..., object])


def needs(role: Role) -> Callable[[Handler], Handler]:
    """For a route that is not the usual: anyone may GET, and it takes an operator to POST."""

    def mark(handler: Handler) -> Handler:
        handler.role = role  # type: ignore[attr-defined]
        return handler

    return mark


@dataclass(eq=False)
class Person:
    name: str  # The owner's is blank until the session starts.
    role: Role
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    token: str = field(default_factory=lambda: secrets.token_hex(16), repr=False)
    drafts: dict[str, str] = field(default_factory=dict, repr=False)  # By a key that the page makes.
    tabs: set[Callable[[], None]] = field(default_factory=set, repr=False)  # Each closes one socket.
    revoked: bool = False

    def can(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role) and not self.revoked

    def has_token(self, offered: str | None) -> bool:
        return hmac.compare_digest((offered or "").encode(errors="replace"), self.token.encode())

    @property
    def operator(self) -> Operator:
        return Operator(self.name, "page")


class People:
    def __init__(self) -> None:
        self.owner = Person("", "own")
        self._all = [self.owner]  # Replaced, not changed, as other threads read it. It keeps the revoked.
        self._lock = threading.Lock()

    @property
    def everyone(self) -> list[Person]:
        return [each for each in self._all if not each.revoked]

    @property
    def colleagues(self) -> list[Person]:
        return self.everyone[1:]

    def with_token(self, offered: str | None) -> Person | None:
        return next((each for each in self.everyone if each.has_token(offered)), None)

    def is_revoked(self, offered: str | None) -> bool:
        return any(each.revoked and each.has_token(offered) for each in self._all)

    def without_tokens(self, text: str) -> str:
        for each in self._all:
            text = text.replace(each.token, "[token]")
        return text

    def invite(self, session: Session, name: str, role: str) -> Person:
        """The link exists only once the session's record says so."""
        if role not in LINK_ROLES:
            raise InputError(f"a link is to {', '.join(LINK_ROLES[:-1])} or {LINK_ROLES[-1]}")
        with self._lock:
            person = Person(clean_name(session.redact(name)), role)
            if same := next((each for each in self.everyone if same_person(each.name, person.name)), None):
                raise InputError(
                    f"{same.name} has a link already{'; revoke it first' * (same is not self.owner)}"
                )
            for each in (self.owner, person):  # A block could print one, and a watcher would then have it.
                session.conceal("token", each.token)
            if len(self._all) == 1 and (path := _stored_in(session, self.owner.token)):
                raise RunError(
                    f"your own link is on record in {path}, where {person.name} could read it; "
                    "restart runsheets, which gives you a new one"
                )
            session.note(f"gave {person.name} a link to {role}")
            self._all = [*self._all, person]
        session.announce()
        return person

    def revoke(self, session: Session, id: str) -> None:
        """First, and on record after: a full disk must not keep a link alive."""
        with self._lock:
            if (person := next((each for each in self.colleagues if each.id == id), None)) is None:
                raise NotFound("there is no such link")
            person.revoked, person.drafts = True, {}
        for close in list(person.tabs):
            close()
        session.note(f"revoked the link of {person.name}")


def _stored_in(session: Session, token: str) -> Path | None:
    """Tokens are redacted only from the first link on, since redaction delays the echo of some keys."""
    directories = [session.record.dir, *(run.record.dir for run in session.runs)]
    for path in (path for each in directories for path in each.rglob("*")):
        with (
            contextlib.suppress(OSError, ValueError),  # It is a directory, or empty.
            path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if data.find(token.encode()) >= 0:
                return path
    return None
