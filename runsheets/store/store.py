"""`Store`: reports a runs directory's disk usage, and plans cleanups."""

import os
from collections import Counter
from pathlib import Path

from runsheets import clock, config, humanize
from runsheets.errors import RecordError
from runsheets.history.lookup import When, moment
from runsheets.history.result import Report, Row, bounded, tally
from runsheets.record.run import newest_worked_run
from runsheets.store import operations
from runsheets.store.operations import CleanupPlan, Item
from runsheets.store.usage import SessionFiles, find_sessions, size_of


class Store:
    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = config.absolute(root or config.runs_dir())

    def usage(self) -> Report:
        """Sessions and runbooks, the largest first. Sizes are in bytes."""
        rows, by_runbook, runs = list[Row](), Counter[str](), Counter[str]()
        for session in find_sessions(self.root):
            sizes = {directory: size_of(directory) for directory in session.directories}
            for run in session.runs:
                by_runbook[run.slug] += sizes[run.dir]
                runs[run.slug] += 1
            row = {
                "session": session.id,
                "status": session.status,
                "started_at": clock.stamp(session.started_at),
                "engineer": session.record and session.record.engineer,
                "runs": len(session.runs),
                "size": sum(sizes.values()),
            }
            rows.append(row)
        rows.sort(key=lambda row: row["size"], reverse=True)
        runbooks = [{"runbook": slug, "runs": runs[slug], "size": n} for slug, n in by_runbook.most_common()]
        data = {"sessions": bounded(rows), "runbooks": bounded(runbooks)}
        left = sum(item.size for item in self._leftovers())
        warnings = (
            [f"a removal was cut short; the next rm or sweep frees its {humanize.size(left)}"] if left else []
        )
        total = sum(row["size"] for row in rows) + left
        summary = tally(len(rows) + len(runs), sum(map(len, data.values())), size=total)
        return Report(data, summary, warnings)

    def remove(self, session: str) -> CleanupPlan:
        """Plan to remove one session, named by its whole id, with its runs."""
        sessions = find_sessions(self.root)
        found = next((each for each in sessions if each.id == session), None)
        if found is None:
            similar = humanize.some([each.id for each in sessions if session and each.id.startswith(session)])
            hint = f"give the whole id: {similar}" if similar else "`runsheets store` lists them"
            raise RecordError(f"no such session in {self.root}: {session}; {hint}")
        if reason := _reason_to_refuse(found, _nested_runs(sessions)):
            raise RecordError(f"session {session} cannot be removed: {reason}")
        return CleanupPlan(self.root, operations.remove, _items(found) + self._leftovers())

    def sweep(self, before: When) -> CleanupPlan:
        """Plan to remove the sessions that started before `before`."""
        cutoff, sessions = moment(before), find_sessions(self.root)
        old, nested = [each for each in sessions if each.started_at < cutoff], _nested_runs(sessions)
        resumable = self._resumable({run.slug for session in old for run in session.runs})
        plan = CleanupPlan(self.root, operations.remove)
        for session in old:
            if reason := _reason_to_refuse(session, nested) or _reason_to_keep(session, resumable):
                plan.kept[session.id] = reason
            else:
                plan.items.extend(_items(session))
        plan.items.extend(self._leftovers())
        return plan

    def compact(self) -> CleanupPlan:
        """Plan to gzip the large outputs and logs of sessions that have ended."""
        plan = CleanupPlan(self.root, operations.compact)
        for session in find_sessions(self.root):
            files = list(operations.large_files(session))
            if session.is_live():
                plan.kept[session.id] = "it is live"
            elif files and (session.open_runs or session.status == "crashed"):
                plan.kept[session.id] = "it has not been closed; the next session to start does that"
            else:
                plan.items.extend(files)
        return plan

    def _leftovers(self) -> list[Item]:
        """Leftovers go last in a plan, so that one that cannot be deleted blocks nothing else."""
        return [Item(directory, size_of(directory)) for directory in operations.leftovers(self.root)]

    def _resumable(self, slugs: set[str]) -> set[Path]:
        newest = (newest_worked_run(self.root, slug) for slug in slugs)
        return {run.dir for run in newest if run and run.status in ("interrupted", "running")}


def _items(session: SessionFiles) -> list[Item]:
    return [Item(directory, size_of(directory), session) for directory in session.directories]


def _nested_runs(sessions: list[SessionFiles]) -> dict[Path, str]:
    """Map each directory that contains a run, at any depth, to the name of one such run."""
    return {parent: run.name for session in sessions for run in session.runs for parent in run.dir.parents}


def _reason_to_refuse(session: SessionFiles, nested: dict[Path, str]) -> str | None:
    if session.is_live():
        return "it is live"
    inner = next((nested[run.dir] for run in session.runs if run.dir in nested), None)
    return inner and f"another run, {inner}, is stored inside one of its own"


def _reason_to_keep(session: SessionFiles, resumable: set[Path]) -> str | None:
    if names := [run.name for run in session.runs if run.dir in resumable]:
        return f"{humanize.some(names)} was interrupted and can be resumed"
    if session.unreadable:
        return f"{humanize.some(session.unreadable)} cannot be read; `store rm` removes it all the same"
    return None
