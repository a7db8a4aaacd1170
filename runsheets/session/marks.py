"""Which step each mark is about. The record keeps marks by slug, and an edit can give a slug to another."""

from collections.abc import Iterator

from runsheets.record.run_record import RunRecord
from runsheets.runbook.model import Runbook, step_name


class Marks:
    def __init__(self, record: RunRecord) -> None:
        self._record = record
        self._made_in: dict[str, Runbook] = {}
        self._displaced: frozenset[str] = frozenset()

    def of(self, slug: str) -> str | None:
        return None if slug in self._displaced else self._record.steps.get(slug)

    def made(self, slug: str, runbook: Runbook) -> None:
        self._made_in[slug] = runbook
        self._displaced -= {slug}

    def follow(self, edited: Runbook) -> None:
        self._displaced = frozenset(self._taken_over(edited))

    def adrift(self, runbook: Runbook) -> dict[str, str]:
        """The marks of steps that an edit has renumbered or removed, unless they have been marked again."""
        placed = {step_name(step.slug) for step in runbook.steps if self.of(step.slug)}
        return {
            slug: mark
            for slug, mark in self._record.steps.items()
            if slug in self._displaced or step_name(slug) not in placed
        }

    def _taken_over(self, edited: Runbook) -> Iterator[str]:
        """Slugs that went to a step of the same title. A step that was only reworded keeps its mark."""
        now = _digests(edited)
        for slug, runbook in self._made_in.items():
            then = _digests(runbook)
            if slug in now and now[slug] != then[slug]:
                came_here, went_elsewhere = now[slug] in then.values(), then[slug] in now.values()
                if came_here or went_elsewhere:
                    yield slug


def _digests(runbook: Runbook) -> dict[str, str]:
    return {step.slug: step.digest for step in runbook.steps}
