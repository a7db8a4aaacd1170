"""The codes that an operator types to run a destructive block."""

import secrets


class Codes:
    def __init__(self) -> None:
        self._pending: dict[str, str] = {}

    def challenge(self, block_id: str) -> str:
        """The same code until it is used."""
        return self._pending.setdefault(block_id, secrets.token_hex(2))

    def redeem(self, block_id: str, typed: str | None) -> bool:
        if typed is None or typed.strip() != self._pending.get(block_id):
            return False
        del self._pending[block_id]
        return True

    def void(self) -> None:
        """What the operator was shown beside these codes is no longer what would run."""
        self._pending.clear()
