"""The values that blocks would lack, worked out without running them."""

import re
from collections.abc import Mapping, Sequence

from runsheets.engine import launch
from runsheets.engine.resume import Resumption
from runsheets.engine.variables import Variables
from runsheets.redact import Secrets
from runsheets.runbook import Block, Runbook


class Wants:
    """For `blocks` run in the order given."""

    def __init__(
        self,
        runbook: Runbook,
        blocks: Sequence[Block],
        values: Mapping[str, str],
        resumption: Resumption | None = None,
    ) -> None:
        self.blank: dict[str, str] = {}  # Each by its name, with the first block to use it.
        self.unfilled: dict[str, str] = {}
        self.ungiven: list[str] = []
        variables = Variables(Secrets())
        variables.restore(resumption.variables if resumption else {})
        earlier: set[str] = set()
        given: set[str | None] = set()
        for block in (block for block in blocks if block.executable):
            preview = launch.preview(runbook, block, values, variables)
            for name in (name for name in preview.blank if name not in given):
                self.blank.setdefault(name, block.id)
            for placeholder in preview.unfilled:
                self.unfilled.setdefault(placeholder.name, block.id)
            self.ungiven += [
                f"block {block.id} needs {name}, and block {giver}, which gives it, would not run before it"
                for name, giver in preview.awaited.items()
                if giver not in earlier and name not in given
            ]
            earlier.add(block.id)
            given |= {block.capture, *(re.findall(r"\b(\w+)=", block.code) if runbook.carry else ())}
