"""The parts of a loaded runbook that say where its values come from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runsheets import limits
from runsheets.runbook.pattern import matches

if TYPE_CHECKING:
    from runsheets.runbook.conditions import Condition

ENVIRONMENT = "RUNSHEETS_ENVIRONMENT"  # Conditions, `with` and sets read it like an input.


ALWAYS = "*"  # Among the environments in which a step needs approval: any, and none.
APPROVAL_EXPIRES = 3600.0


class Approvers(NamedTuple):
    """An OpenSSH allowed_signers file."""

    name: str  # Of its copy in a record.
    text: str


@dataclass(frozen=True)
class Input:
    name: str
    prompt: str
    default: str | None = field(default=None, repr=False)  # A secret's default is a secret.
    secret: bool = False
    choices: tuple[str, ...] = field(default=(), repr=False)  # So are a secret's choices.
    pattern: str | None = None
    optional: bool = False  # It may be blank.
    fetch: str | None = None  # The shell command that prints its value.
    fetch_in: Path | None = None  # That command's directory, if it is not the runbook's.

    def problem(self, value: str) -> str | None:
        """Why a value is refused, without quoting it. A blank value is refused only when it is used."""
        if value and self.choices and value not in self.choices:
            allowed = "its choices" if self.secret else ", ".join(self.choices)
            return f"{self.name} must be one of {allowed}"
        if not (value and self.pattern) or (matched := self._matches(value)):
            return None
        slow = f", and checking that took over the limit of {limits.PATTERN_SECONDS} s"
        return f"{self.name} must match the pattern {self.pattern}{slow if matched is None else ''}"

    @cached_property
    def _matches(self) -> Callable[[str], bool | None]:
        """Remembered, so that the engine can match a value before it takes its lock, and ask again after."""
        return lru_cache(maxsize=32)(partial(matches, self.pattern or ""))


class Reference(NamedTuple):
    """An input or captured value of the outermost runbook, or TARGET."""

    name: str


class Binding(NamedTuple):
    """An input of an included runbook. Its value is its parts, joined."""

    input: Input
    parts: tuple[str | Reference, ...]

    @property
    def sources(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Reference)]

    @property
    def text(self) -> str:
        return "".join(f"${part.name}" if isinstance(part, Reference) else part for part in self.parts)


def outer_names(names: Iterable[str], bindings: Iterable[Binding]) -> tuple[str, ...]:
    """The values of the outermost runbook that stand behind these names."""
    bound = {each.input.name: each.sources for each in bindings}
    return tuple(dict.fromkeys(outer for name in names for outer in bound.get(name, (name,))))


class When(NamedTuple):
    condition: Condition
    bindings: tuple[Binding, ...] = ()  # If it is written in an included runbook.

    @property
    def needs(self) -> tuple[str, ...]:
        return outer_names(self.condition.names, self.bindings)

    @property
    def text(self) -> str:
        """With what its names stand for, since an edit of `with` changes it as much as one of `when`."""
        read = (each for each in self.bindings if each.input.name in self.condition.names)
        given = [f"{each.input.name}: {each.text}" for each in read if each.text != f"${each.input.name}"]
        return self.condition.text + (f" (where {', '.join(given)})" if given else "")


@dataclass(frozen=True)
class Environment:
    name: str
    inputs: Mapping[str, str] = field(default_factory=dict)  # Only declared ones, and never a secret.
    protected: bool = False
