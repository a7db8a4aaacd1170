"""Which step each mark is about. The record keeps marks by slug, and an edit can give a slug to another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runsheets.runbook import Runbook, step_name

if TYPE_CHECKING:
    from runsheets.engine.run import Run


class Marks:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._made_in: dict[str, Runbook] = {}

    def of(self, slug: str) -> str | None:
        return None if self._taken_over(slug) else self._run.record.steps.get(slug)

    def made(self, slug: str) -> None:
        self._made_in[slug] = self._run.runbook

    def orphaned(self) -> dict[str, str]:
        """The marks of steps that an edit has renumbered or removed, unless they have been marked again."""
        placed = {step.name for step in self._run.runbook.steps if self.of(step.slug)}
        return {
            slug: mark
            for slug, mark in self._run.record.steps.items()
            if self._taken_over(slug) or step_name(slug) not in placed
        }

    def _taken_over(self, slug: str) -> bool:
        """Whether the slug went to a step of the same title. One that was only reworded keeps its mark."""
        then, now = self._made_in.get(slug), self._run.runbook
        if then is None or slug not in now.numbered:
            return False
        marked, holder = then.numbered[slug].digest, now.numbered[slug].digest
        return marked != holder and (_has(then, holder) or _has(now, marked))


def _has(runbook: Runbook, digest: str) -> bool:
    return any(step.digest == digest for step in runbook.steps)
