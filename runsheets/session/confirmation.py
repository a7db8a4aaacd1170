"""The codes that an operator types to run a destructive block."""

import os

from runsheets.errors import ConfirmationRequired, RunError
from runsheets.runbook.model import Block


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
