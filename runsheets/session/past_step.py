"""A step of an earlier run, and how to recognise it in a runbook that may have changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from runsheets.record.execution_record import ExecutionRecord
from runsheets.runbook.model import Step, step_name
from runsheets.runbook.steps import LANDING

_Reading = TypeVar("_Reading")


@dataclass(eq=False)
class PastStep:
    """Its blocks go by their numbers within it, since an edit during the run may have changed its slug."""

    slug: str
    title: str | None = None  # The gem records neither titles nor digests,
    digests: dict[str, str] | None = None
    code: dict[str, str | None] = field(default_factory=dict)  # so its steps go by slug and by this.
    mark: str | None = None
    worry: str | None = None
    latest: dict[str, ExecutionRecord] = field(default_factory=dict)
    block_ids: set[str] = field(default_factory=set)  # Of those that ran, or were due to run again.

    def has_title(self, step: Step) -> bool:
        if LANDING in (self.slug, step.slug):
            return self.slug == step.slug
        return step.title == self.title if self.title is not None else step.name == step_name(self.slug)

    def has_code(self, step: Step) -> bool:
        """The same blocks, and at least one."""
        return bool(self.digests or self.code) and self._same_code(step)

    def is_same(self, step: Step) -> bool:
        return self.has_title(step) and self._same_code(step)

    def _same_code(self, step: Step) -> bool:
        if self.digests is not None:
            return list(self.digests.values()) == [block.digest for block in step.blocks]
        now = {block_number(block.id): block.fence for block in step.blocks if block.executable}
        return not self.code or now == self.code

    def doubt(self, step: Step) -> str | None:
        """Why nobody but the operator can say whether this step is to be done again."""
        # Even in a step that was marked done meanwhile: nobody saw how the block ended.
        for cut in (each for each in self.latest.values() if not (each.ended or each.background)):
            return f"block {cut.block_id} was running when the process died, so its outcome is unknown"
        if self.worry:
            return self.worry
        if self.mark == "done" and not self._same_code(step):
            return "its code has changed since it was done"
        if self.mark == "done" and not self.has_title(step):
            return f"its code was run under another title, in step {self.slug}"
        return None

    def block_ids_now(self, step: Step) -> dict[str, str]:
        now = {block_number(block.id): block.id for block in step.blocks}
        return {then: now[block_number(then)] for then in self.block_ids if block_number(then) in now}


def block_number(block_id: str) -> str:
    return block_id.rpartition("-")[2]


def pair(
    readings: Mapping[str, _Reading], pasts: Sequence[PastStep], *tests: Callable[[PastStep, _Reading], bool]
) -> dict[str, PastStep]:
    """The past of each step that has one, by slug. Each test matches, in order, what the last one left."""
    pairs, left = {}, list(pasts)
    for same in tests:
        for slug, reading in readings.items():
            if slug not in pairs and (past := next((each for each in left if same(each, reading)), None)):
                pairs[slug] = past
                left.remove(past)
    return pairs
