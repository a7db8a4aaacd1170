"""Which blocks may be run or confirmed and which steps marked, and on whose word."""

import os
from collections.abc import Collection, Sequence
from typing import Literal

from runsheets.engine.assistant import require_person
from runsheets.engine.identity import Operator
from runsheets.errors import ConfirmationRequired, InputError, NotFound, ReviewRequired, RunError
from runsheets.record.entries import Review
from runsheets.runbook import Block, Runbook, Step

Confirmed = Literal["code", "flag"]

_STALE = "changed on disk since this page loaded; reload the page"


def find_block(runbook: Runbook, block_id: str, seen: str | None) -> Block:
    """`seen` is the digest or fingerprint of the block as the caller showed it."""
    block = runbook.find_block(block_id)
    if block is None:
        raise RunError(f"unknown block {block_id}")
    if seen and seen not in (block.digest, runbook.fingerprint(block)):
        raise RunError(f"block {block_id} {_STALE}")
    return block


def find_step(runbook: Runbook, slug: str, seen: str | None) -> Step:
    if (step := runbook.step(slug)) is None:
        raise NotFound(f"unknown step {slug}")
    _require_seen(step, seen)
    return step


def require_markable(runbook: Runbook, slug: str, status: str, seen: str | None = None) -> None:
    """`seen` is the digest of the step as the caller showed it."""
    step = runbook.numbered.get(slug)
    if step is None:
        raise (
            InputError(f"{slug} is not a numbered step")
            if runbook.step(slug)
            else NotFound(f"unknown step {slug}")
        )
    _require_mark(step, status, seen)


def require_signable(runbook: Runbook, slug: str, status: str, seen: str | None) -> None:
    if (step := runbook.step(slug)) is None:
        raise NotFound(f"unknown step {slug}")
    if slug in runbook.numbered:
        raise InputError(f"{slug} is a numbered step, so mark it")
    _require_mark(step, status, seen)


def _require_mark(step: Step, status: str, seen: str | None) -> None:
    if status not in ("done", "skipped"):
        raise InputError(f"a step is marked done or skipped, not {status!r}")
    _require_seen(step, seen)


def _require_seen(step: Step, seen: str | None) -> None:
    if seen and seen != step.digest:
        raise RunError(f"step {step.slug} {_STALE}")


def require_executable(block: Block, review: Review | None) -> None:
    if block.disabled:
        raise RunError(f"block {block.id} is not executable ({block.disabled})")
    if block.adoption and block.adoption.elsewhere and block.command:
        if review != "here":
            raise ReviewRequired(f"block {block.id} belongs in your own terminal: {block.adoption.elsewhere}")
    elif not block.executable:
        raise RunError(f"block {block.id} is not executable ({block.kind})")


def require_review(block: Block, review: Review | None, by: Operator) -> None:
    """`agreed`: the operator read the script. `here`: and chose to run it here. `waived`: nobody reads it."""
    if block.adoption and not (review in ("agreed", "here") or (review == "waived" and _may_waive(by))):
        raise ReviewRequired(f"block {block.id} was not marked to run by its author; review its script first")


def without_review(runbook: Runbook, block: Block, filled: Collection[str]) -> Block:
    unreviewed = runbook.without_review(filled).find_block(block.id)
    if not (unreviewed and unreviewed.adoption):
        raise ReviewRequired(f"block {block.id} may not be a command; review its script first")
    return unreviewed


def require_terminal(block: Block) -> None:
    if block.kind != "terminal":
        raise RunError(f"block {block.id} is not a terminal block ({block.kind})")
    if block.disabled:
        raise RunError(f"block {block.id} cannot be confirmed ({block.disabled})")


def require_confirmed_values(runbook: Runbook, block: Block, preconfirmed: str, values_digest: str) -> None:
    """One that covers only the code may have been made for staging."""
    covered = preconfirmed.partition(".")[2]
    if covered and covered != values_digest:
        raise RunError(f"the confirmation of {block.id} was made for other values")
    if not covered and runbook.environment and runbook.environment.protected:
        name = runbook.environment.name
        raise RunError(f"{name} is protected, so a confirmation of {block.id} must cover its values")


def _may_waive(by: Operator) -> bool:
    """Only the program that started the session may answer ahead of time. Whoever has a link may not."""
    return by.via in ("cli", "api")


class Codes:
    """The codes that an operator types to run destructive blocks."""

    def __init__(self) -> None:
        self._pending: dict[tuple[str, ...], str] = {}  # By the block's id and the targets that it is for.
        self._granted: dict[tuple[str, str], Confirmed] = {}  # By block and target, until it is used.

    def challenge(self, block_id: str, targets: Sequence[str] = ()) -> str:
        """The same code until it is used."""
        return self._pending.setdefault((block_id, *targets), os.urandom(2).hex())

    def confirm(
        self, block: Block, typed: str | None, digest: str | None, by: Operator, targets: Sequence[str] = ()
    ) -> Confirmed:
        """Return how it was confirmed: by its code, which is good once, or ahead of time by its digest."""
        require_person(by, f"confirm block {block.id}")
        if digest is not None and _may_waive(by):
            if digest.partition(".")[0] != block.digest:
                raise RunError(f"block {block.id} is not the one confirmed: it now reads as {block.digest}")
            return "flag"
        if typed is None or typed.strip() != self._pending.get((block.id, *targets)):
            raise ConfirmationRequired(block.id, self.challenge(block.id, targets))
        del self._pending[block.id, *targets]
        return "code"

    def grant(self, block: Block, targets: Sequence[str], how: Confirmed) -> None:
        self._granted |= {(block.id, name): how for name in targets}

    def take_grant(self, block: Block, target: str | None) -> Confirmed | None:
        return self._granted.pop((block.id, target or ""), None)

    def revoke_grants(self) -> None:
        self._granted.clear()

    def void(self) -> None:
        """What the operator was shown beside these codes is no longer what would run."""
        self._pending.clear()
