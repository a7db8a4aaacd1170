"""A fenced block of a loaded runbook."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property

from runsheets.runbook.adoption import PLACEHOLDER_PREFIX as PLACEHOLDER_PREFIX, Adoption, Placeholder
from runsheets.runbook.values import (
    Binding,
    outer_names,
)
from runsheets.shell import base_name, program_call
from runsheets.targets import TargetSet

RUNNABLE = ("run", "destructive", "background")

_BASH = re.compile(r"bash[-0-9.]*")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)")


def short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:16]


@dataclass(frozen=True)
class Block:
    id: str
    step: str
    lang: str
    flags: tuple[str, ...]
    kind: str  # display, run, destructive, background, terminal or expect
    code: str
    line: int  # The file's line of the opening fence, from 1.
    command: tuple[str, ...] = ()  # The interpreter; empty when the language has none.
    disabled: str | None = None  # Why it can never run or be confirmed, when it cannot.
    expect_for: str | None = None
    warnings: tuple[str, ...] = ()
    attempts: int = 1  # With `retry_for`, 1 means no limit on their number.
    delay: float = 0
    retry_for: float | None = None  # Seconds.
    capture: str | None = None
    capture_secret: bool = False
    aliases: tuple[str, ...] = ()  # Other names for what it captures, which only its own inclusion sets.
    interactive: bool = False
    cwd: str | None = None
    on: TargetSet | None = None  # It runs once for each of these: its own set, or its step's.
    local: bool = False  # With `on`: it runs on this machine all the same.
    adoption: Adoption | None = None
    undoes: tuple[str, ...] = ()  # In the rollback: it runs only if one of these steps had started.
    bindings: tuple[Binding, ...] = ()  # The inputs of the included runbook that it is from.
    unplanned: bool = False  # An operator typed it, and it is in no runbook.

    @property
    def executable(self) -> bool:
        return self.kind in RUNNABLE and bool(self.command) and not self.disabled

    @property
    def captures(self) -> tuple[str, ...]:
        return (self.capture, *self.aliases) if self.capture else ()

    @property
    def retries(self) -> bool:
        return self.attempts > 1 or self.retry_for is not None

    @property
    def blocked_reason(self) -> str:
        """Why a block that is meant to run is not executable."""
        return self.disabled or f"{self.lang} has no interpreter"

    @property
    def destructive(self) -> bool:
        return self.kind == "destructive" or bool(self.adoption and self.adoption.danger)

    @property
    def runs_in_bash(self) -> bool:
        return any(_BASH.fullmatch(base_name(program)) for program in program_call(self.command)[:1])

    @property
    def is_remote(self) -> bool:
        return bool(self.on and self.on.is_remote and not self.local)

    @property
    def label(self) -> str:
        return " ".join((self.lang, *self.flags))

    @property
    def fence(self) -> str:
        """The text between the fences, as the author wrote it."""
        return self.adoption.fence if self.adoption else self.code

    @property
    def placeholders(self) -> tuple[Placeholder, ...]:
        return self.adoption.placeholders if self.adoption else ()

    @cached_property
    def digest(self) -> str:
        return short_hash(self.label, self.code)

    @cached_property
    def referenced_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_VARIABLE.findall(self.code)))

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The names that its code and its set of targets refer to, as the run knows them."""
        own = outer_names(self.referenced_variables, self.bindings)
        return tuple(dict.fromkeys((*own, *(self.on.variables if self.on else ()))))
