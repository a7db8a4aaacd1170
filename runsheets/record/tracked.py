"""Steps and blocks that keep their identity when the runbook is edited, and what was done with each."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from runsheets import humanize
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import NOT_RECORDED, Event
from runsheets.record.outline import words_in
from runsheets.redact import is_secret

Result = Literal[
    "running", "ok", "failed", "mismatch", "not_captured", "unreachable", "lost", "stopped", "unknown"
]
Values = Mapping[str, str]
Machine = (
    tuple[Values, Values | None] | None
)  # What a target's name stood for: its list's pins, and its address.

WRONG: tuple[Result, ...] = ("failed", "mismatch", "not_captured", "unreachable")
WORDS = {
    "mismatch": "output not as expected",
    "not_captured": "value not captured",
    "unknown": "outcome unknown",
    "running": "running",
}


def result_of(execution: ExecutionRecord, *, live: bool) -> Result:
    if not execution.ended:
        return "running" if live else "unknown"
    if reach := execution.details.reach:
        return "lost" if reach == "lost" else "unreachable"
    if not execution.success:
        return "failed" if execution.failure else "stopped" if execution.state == "stopped" else "unknown"
    if execution.details.problem:
        return "not_captured"
    return "mismatch" if execution.details.matched is False else "ok"


def outcome_of(execution: ExecutionRecord, *, live: bool) -> str:
    """The result in words, with the exit status or the error."""
    return humanize.clip(WORDS.get(result_of(execution, live=live), execution.verdict))


def changed(then: Values, now: Values, names: Collection[str]) -> list[str]:
    """Those of `names` that have a value in both, and not the same one."""
    return [name for name in names if name in then and name in now and then[name] != now[name]]


def pairs(values: Values, names: Collection[str]) -> str:
    return ", ".join(
        f"{name}={'[secret]' if is_secret(name, values[name]) else humanize.clip(values[name], 60)}"
        for name in names
    )


def condition_values(values: Mapping[str, str | None]) -> str:
    """The values that a condition read."""
    return ", ".join(
        f"no {name}" if value is None else pairs({name: value}, [name]) for name, value in values.items()
    )


class Code(NamedTuple):
    """Hashes of a block. The gem's records have only `text`, and our first release's only `digest`."""

    digest: str | None = None
    text: str | None = None
    setting: str | None = None  # Its expect block, directory and interpreter.

    def differs(self, other: Code) -> bool:
        return any(mine and theirs and mine != theirs for mine, theirs in zip(self, other, strict=True))


@dataclass(eq=False)
class TrackedRun:
    id: str
    live: bool = False  # A process is still at work on it.
    ended: bool = False  # It was closed by its own process, which therefore was not killed.
    rollback_decided: bool = False  # The operator chose to roll back with this run's values.
    undoes_all: bool = False  # And to undo steps that had not started, too.
    undoes_anyway: frozenset[TrackedBlock] = frozenset()  # Or to run these, whatever they would undo.
    is_test: bool = False
    is_blank: bool = False
    cut_short: str | None = None  # Why the rest of a blank run's piped commands were not run.
    lint: Sequence[str] | None = None  # What a test found, once it has got to its end.


@dataclass(eq=False)
class Attempt:
    """An execution of a block, or the operator's word that they ran it."""

    block: TrackedBlock
    run: TrackedRun
    order: int  # Among all that was done, in this run and in those that it resumes.
    code: Code
    values: Values
    entry: Event
    execution: ExecutionRecord | None
    target: str | None = None
    machine: Machine = None
    read: Mapping[str, tuple[TrackedBlock, str]] = field(default_factory=dict)  # What earlier blocks gave it.

    @property
    def background(self) -> bool:
        return bool(self.execution and self.execution.background)

    @property
    def result(self) -> Result:
        return result_of(self.execution, live=self.run.live) if self.execution else "ok"

    @property
    def outcome(self) -> str:
        return outcome_of(self.execution, live=self.run.live) if self.execution else "confirmed"

    @property
    def passed(self) -> bool:
        """A background block is meant to run until something ends it."""
        return self.result not in (*WRONG, "lost") if self.background else self.result == "ok"

    @property
    def is_setback(self) -> bool:
        """It went wrong, or nobody knows that it did not."""
        return not self.passed and self.result not in ("running", "stopped")

    def has_aim_of(self, other: Attempt) -> bool:
        """The same target and the same values."""
        return (self.target, self.machine) == (other.target, other.machine) and not other.differs_from(
            self.values
        )

    def supersedes(self, setback: Attempt) -> bool:
        """An unknown outcome does not take the place of a failure."""
        says_as_much = self.passed or (self.result in WRONG) == (setback.result in WRONG)
        return says_as_much and not self.code.differs(setback.code) and self.has_aim_of(setback)

    def read_otherwise(self, since: int = 0) -> str | None:
        """In words, the values that it read and that their blocks have since given differently."""
        then = {name: value for name, (giver, value) in self.read.items() if giver.gave_anew_at > since}
        now = {name: self.read[name][0].gave[name] for name in then}
        return (
            f"{pairs(then, names)}, not {pairs(now, names)}" if (names := changed(then, now, then)) else None
        )

    def differs_from(self, values: Values) -> list[str]:
        """The inputs and placeholders on which it depends, and for which it had other values than these."""
        if self.block.uses is not None or self.values == values:
            return changed(self.values, values, self.block.uses or ())
        # The record does not say what the block uses, so only what its code mentions is known.
        words = set(words_in((self.execution and self.execution.code()) or ""))
        known = (name for name, value in self.values.items() if value != NOT_RECORDED)
        return changed(self.values, values, [name for name in known if name in words])


@dataclass(eq=False)
class TrackedBlock:
    id: str  # As it was last seen.
    step: TrackedStep
    code: Code = field(default_factory=Code)
    kind: str | None = None  # None if it is only shown, or the record does not say.
    required: bool = False  # Its step is not done without it.
    uses: Collection[str] | None = None
    present: bool = True  # In the runbook as it was last read.
    ran_before: bool = False  # In a resumed run, even if that can no longer be read.
    on: str | None = None  # Its set of targets.
    undoes: Sequence[str] = ()
    left_out: Event | None = None  # The entry that says why it was passed over.
    reads: Collection[str] = ()  # The captured and carried values that it may read.
    gave: Values = field(default_factory=dict)  # Those that it last captured or carried, less any secret.
    gave_anew_at: int = 0
    attempts: list[Attempt] = field(default_factory=list)
    by_target: dict[str | None, list[Attempt]] = field(default_factory=dict)

    def add(self, attempt: Attempt) -> None:
        self.by_target.setdefault(attempt.target, []).append(attempt)
        self.attempts.append(attempt)

    def last_on(self, target: str | None) -> Attempt | None:
        return attempts[-1] if (attempts := self.by_target.get(target)) else None

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    def latest(self, run: TrackedRun | None = None) -> list[Attempt]:
        """The last attempt on each target, in one run or in any."""
        latest = (attempts[-1] for attempts in list(self.by_target.values()) if attempts)
        return [each for each in latest if run in (None, each.run)]

    def setbacks(self) -> Iterator[tuple[Attempt, Attempt | None]]:
        """The last failure or unknown outcome of each piece of work, with any pass that has cleared it.

        Only a pass on the same target, with the same values, clears one. A stop says nothing. New code can
        clear a failure of the code that it replaced.
        """
        for attempts in list(self.by_target.values()):
            yield from self._setbacks(attempts)

    def _setbacks(self, attempts: list[Attempt]) -> Iterator[tuple[Attempt, Attempt | None]]:
        later: list[Attempt] = []
        for attempt in reversed(attempts):
            if attempt.passed:
                later.append(attempt)
            elif attempt.is_setback and not any(each.supersedes(attempt) for each in later):
                replaced = attempt.code.differs(self.code)
                passes = (each for each in later if replaced and each.passed and each.has_aim_of(attempt))
                yield attempt, next(passes, None)
                later.append(attempt)

    def unresolved(self) -> list[Attempt]:
        return [attempt for attempt, cleared_by in self.setbacks() if not cleared_by]

    def failures(self) -> list[Attempt]:
        return [each for each in self.unresolved() if each.result in WRONG]


@dataclass(eq=False)
class Mark:
    status: str
    order: int
    codes: list[Code] | None  # Of the step's blocks. The gem's records name only those that ran.
    values: Values
    entry: Event | None  # None until a resumed run has made again the mark that it inherits.
    lists: Mapping[str, Event] = field(default_factory=dict)  # Of targets, as they then were.
    limit: Collection[str] | None = None
    origin: tuple[TrackedRun, Event] | None = None  # Where it was first made, if that is on record.
    when: Event | None = None  # The condition and its values, if the step did not apply.
    basis: Mapping[str, object] = field(default_factory=dict)  # `Replay.standing_of` each of those values.
    is_cleanup: bool = False  # The step ran out of its place, as a walk was given up.


@dataclass(eq=False)
class TrackedStep:
    slug: str  # As it was last seen.
    numbered: bool
    title: str | None = None  # The gem records none.
    kind: str | None = None
    digest: str | None = None
    uses: Collection[str] | None = None
    present: bool = True
    blocks: list[TrackedBlock] = field(default_factory=list)  # In the order in which it last had them.
    removed: list[TrackedBlock] = field(default_factory=list)
    mark: Mark | None = None
    skipped: dict[str, Event] = field(default_factory=dict)  # Targets, each with the entry that skipped it.
    undecided: str | None = None  # Why a resumed run cannot go on with it unasked.
    mistaken_for: str | None = None  # The slug under which it was marked, if that may have been another step.
    when: str | None = None
    tested: Event | None = None  # The last `condition` entry.
    tested_basis: Mapping[str, object] = field(default_factory=dict)  # As for a Mark.
    was_done: bool = False  # At any time, even if the mark has gone since.
    always: bool = False
    only_asks: bool = False  # It changes nothing, so nothing can undo it.
    needs_approval: bool = False
    needed_approval: bool = False  # In any version of the runbook.
    cleaned_at: int = 0  # When it was last worked on out of its place.
    cleaning: bool = False  # It has had no mark since, and no other step has been worked on.

    @property
    def is_work(self) -> bool:
        """Whether it is a part of the procedure itself, and not a question, check, clean-up or rollback."""
        return self.numbered and self.kind != "verify" and not (self.always or self.only_asks)

    @property
    def all_blocks(self) -> list[TrackedBlock]:
        return self.blocks + self.removed

    @property
    def last(self) -> Attempt | None:
        """The last attempt at any of its blocks."""
        attempts = (block.last for block in self.all_blocks if block.last)
        return max(attempts, key=lambda each: each.order, default=None)

    def failures(self) -> list[Attempt]:
        return [each for block in self.all_blocks for each in block.failures()]
