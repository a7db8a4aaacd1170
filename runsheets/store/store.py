"""`Store`: the disk that a runs directory uses, and plans to free some."""

import os
from collections import Counter
from pathlib import Path

from runsheets import clock, config, humanize
from runsheets.engine.resume import newest_worked_run
from runsheets.errors import RecordError
from runsheets.history.lookup import When, moment
from runsheets.history.result import Report, bounded, tally
from runsheets.store import operations
from runsheets.store.operations import CleanupPlan, Item
from runsheets.store.usage import SessionFiles, holdings, size_of


class Store:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = config.absolute(root or config.runs_dir())

    def usage(self) -> Report:
        """Sessions and runbooks, the largest first. Sizes are in bytes."""
        sessions, by_runbook, runs = [], Counter[str](), Counter[str]()
        for holding in holdings(self.root):
            sizes = {directory: size_of(directory) for directory in holding.directories}
            for run in holding.runs:
                by_runbook[run.slug] += sizes[run.dir]
                runs[run.slug] += 1
            facts = {
                "session": holding.id,
                "status": holding.status,
                "started_at": clock.stamp(holding.started_at),
                "engineer": holding.session and holding.session.engineer,
                "runs": len(holding.runs),
            }
            sessions.append((sum(sizes.values()), facts))
        sessions.sort(key=lambda each: each[0], reverse=True)
        data = {
            "sessions": bounded([facts | {"size": size} for size, facts in sessions]),
            "runbooks": bounded(
                [
                    {"runbook": slug, "runs": runs[slug], "size": size}
                    for slug, size in by_runbook.most_common()
                ]
            ),
        }
        left = sum(item.size for item in self._leftovers())
        warnings = (
            [f"a removal was cut short; the next rm or sweep frees its {humanize.size(left)}"] if left else []
        )
        total = sum(size for size, _ in sessions) + left
        summary = tally(len(sessions) + len(runs), sum(map(len, data.values())), size=total)
        return Report(data, summary, warnings)

    def remove(self, session: str) -> CleanupPlan:
        """One session, by its whole id, with its runs."""
        everything = holdings(self.root)
        holding = next((each for each in everything if each.id == session), None)
        if holding is None:
            alike = humanize.some([each.id for each in everything if session and each.id.startswith(session)])
            hint = f"give the whole id: {alike}" if alike else "`runsheets store` lists them"
            raise RecordError(f"no such session in {self.root}: {session}; {hint}")
        if reason := _untouchable(holding, _nests(everything)):
            raise RecordError(f"session {session} cannot be removed: {reason}")
        return CleanupPlan(self.root, operations.remove, _items(holding) + self._leftovers())

    def sweep(self, before: When) -> CleanupPlan:
        """The sessions begun before that moment."""
        cutoff, everything = moment(before), holdings(self.root)
        old, nests = [each for each in everything if each.started_at < cutoff], _nests(everything)
        resumable = self._resumable({run.slug for holding in old for run in holding.runs})
        plan = CleanupPlan(self.root, operations.remove)
        for holding in old:
            if reason := _untouchable(holding, nests) or _worth_keeping(holding, resumable):
                plan.kept[holding.id] = reason
            else:
                plan.items.extend(_items(holding))
        plan.items.extend(self._leftovers())
        return plan

    def compact(self) -> CleanupPlan:
        """The large outputs and logs of sessions that have ended."""
        plan = CleanupPlan(self.root, operations.compact)
        for holding in holdings(self.root):
            files = list(operations.large_files(holding))
            if holding.is_live():
                plan.kept[holding.id] = "it is live"
            elif files and (holding.open_runs or holding.status == "crashed"):
                plan.kept[holding.id] = "it has not been closed; the next session to start does that"
            else:
                plan.items.extend(files)
        return plan

    def _leftovers(self) -> list[Item]:
        """They go last in a plan, so that one which cannot be deleted holds nothing else up."""
        return [Item(directory, size_of(directory)) for directory in operations.leftovers(self.root)]

    def _resumable(self, slugs: set[str]) -> set[Path]:
        newest = (newest_worked_run(self.root, slug) for slug in slugs)
        return {run.dir for run in newest if run and run.status in ("interrupted", "running")}


def _items(holding: SessionFiles) -> list[Item]:
    return [Item(directory, size_of(directory), holding) for directory in holding.directories]


def _nests(everything: list[SessionFiles]) -> dict[Path, str]:
    """Each directory that has a run somewhere inside it, with the name of one such run."""
    return {parent: run.name for holding in everything for run in holding.runs for parent in run.dir.parents}


def _untouchable(holding: SessionFiles, nests: dict[Path, str]) -> str | None:
    if holding.is_live():
        return "it is live"
    inner = next((nests[run.dir] for run in holding.runs if run.dir in nests), None)
    return inner and f"another run, {inner}, is stored inside one of its own"


def _worth_keeping(holding: SessionFiles, resumable: set[Path]) -> str | None:
    if names := [run.name for run in holding.runs if run.dir in resumable]:
        return f"{humanize.some(names)} was interrupted and can be resumed"
    if holding.unreadable:
        return f"{humanize.some(holding.unreadable)} cannot be read; `store rm` removes it all the same"
    return None
