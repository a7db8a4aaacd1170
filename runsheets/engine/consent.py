"""Which blocks may be run or confirmed and which steps marked, and on whose word."""

import os
from typing import Literal

from runsheets.errors import ConfirmationRequired, ReviewRequired, RunError
from runsheets.runbook import Block, Runbook

# The operator read the script; read it and chose to run it here, not elsewhere; or waived reading it.
Review = Literal["agreed", "here", "waived"]

_STALE = "changed on disk since this page loaded; reload the page"


def find_block(runbook: Runbook, block_id: str, seen: str | None) -> Block:
    """`seen` is the digest or fingerprint of the block as the caller showed it."""
    block = runbook.find_block(block_id)
    if block is None:
        raise RunError(f"unknown block {block_id}")
    if seen and seen not in (block.digest, runbook.fingerprint(block)):
        raise RunError(f"block {block_id} {_STALE}")
    return block


def require_markable(runbook: Runbook, slug: str, seen: str | None) -> None:
    """`seen` is the digest of the step as the caller showed it."""
    step = runbook.numbered.get(slug)
    if step is None:
        raise RunError(f"{slug} is not a numbered step" if runbook.step(slug) else f"unknown step {slug}")
    if seen and seen != step.digest:
        raise RunError(f"step {slug} {_STALE}")


def require_executable(block: Block, review: Review | None) -> None:
    if block.disabled:
        raise RunError(f"block {block.id} is not executable ({block.disabled})")
    if block.adoption and block.adoption.elsewhere and block.command:
        if review != "here":
            raise ReviewRequired(f"block {block.id} belongs in your own terminal: {block.adoption.elsewhere}")
    elif not block.executable:
        raise RunError(f"block {block.id} is not executable ({block.kind})")


def require_review(block: Block, review: Review | None) -> None:
    if block.adoption and review not in ("agreed", "here", "waived"):
        raise ReviewRequired(f"block {block.id} was not marked to run by its author; review its script first")


def require_terminal(block: Block) -> None:
    if block.kind != "terminal":
        raise RunError(f"block {block.id} is not a terminal block ({block.kind})")
    if block.disabled:
        raise RunError(f"block {block.id} cannot be confirmed ({block.disabled})")


class Codes:
    def __init__(self) -> None:
        self._pending: dict[str, str] = {}

    def challenge(self, block_id: str) -> str:
        """The same code until it is used."""
        return self._pending.setdefault(block_id, os.urandom(2).hex())

    def confirm(self, block: Block, typed: str | None, approved: str | None) -> str:
        """How the block was confirmed, as the journal says it. A code is good once."""
        if approved is not None:
            if approved != block.digest:
                raise RunError(f"block {block.id} is not the one approved: it now reads as {block.digest}")
            return "flag"
        if typed is None or typed.strip() != self._pending.get(block.id):
            raise ConfirmationRequired(block.id, self.challenge(block.id))
        del self._pending[block.id]
        return "code"

    def void(self) -> None:
        """What the operator was shown beside these codes is no longer what would run."""
        self._pending.clear()
