"""`Store`: reports a runs directory's disk usage, and plans cleanups."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from runsheets import clock, config, humanize
from runsheets.errors import RecordError
from runsheets.history.lookup import When, moment
from runsheets.history.result import Report, Row, bounded, tally
from runsheets.record import finding
from runsheets.record.finding import Found
from runsheets.record.run import RunRecord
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
        links = _links(sessions, _openings(sessions))[found.id]
        warnings = [f"{link.text}; {link.loss}" for link in links]
        return CleanupPlan(self.root, operations.remove, _items(found) + self._leftovers(), warnings=warnings)

    def sweep(self, before: When) -> CleanupPlan:
        """Plan to remove the sessions that started before `before`."""
        cutoff, sessions = moment(before), find_sessions(self.root)
        old, nested = [each for each in sessions if each.started_at < cutoff], _nested_runs(sessions)
        openings = _openings(sessions)
        resumable, links = _resumable(openings), _links(sessions, openings)
        plan = CleanupPlan(self.root, operations.remove)
        for session in old:
            if reason := _reason_to_refuse(session, nested) or _reason_to_keep(session, resumable):
                plan.kept[session.id] = reason
        going = {each.id: each for each in old if each.id not in plan.kept}
        # A chain of resumes stays or goes as a whole, and keeping a session may keep another chain.
        while needed := {id: link for id in going for link in links[id] if link.session not in going}:
            for id, link in needed.items():
                plan.kept[id] = f"{link.text}, which stays"
                del going[id]
        plan.items.extend(item for session in going.values() for item in _items(session))
        plan.items.extend(self._leftovers())
        return plan

    def compact(self) -> CleanupPlan:
        """Plan to gzip the large outputs, logs and saved files of sessions that have ended."""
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


class _Link(NamedTuple):
    """A resume that joins a session's run to that of another session."""

    session: str
    text: str
    loss: str  # What removing this end does to the other.


def _openings(sessions: list[SessionFiles]) -> list[Found]:
    return [
        *filter(None, (finding.read_opening(run.dir, run.slug) for each in sessions for run in each.runs))
    ]


def _links(sessions: list[SessionFiles], openings: list[Found]) -> dict[str, list[_Link]]:
    owners = {run.name: session.id for session in sessions for run in session.runs}
    links = defaultdict(list)
    for later, earlier in ((each.name, "/".join(each.resumes)) for each in openings if each.resumes):
        if earlier in owners and owners[earlier] != owners[later]:
            loss = "that run will lose its start, and its verdict may become unknown"
            links[owners[earlier]].append(_Link(owners[later], f"{earlier} is resumed by {later}", loss))
            loss = "that run will look as if nobody had resumed it"
            links[owners[later]].append(_Link(owners[earlier], f"{later} resumes {earlier}", loss))
    return links


def _resumable(openings: list[Found]) -> set[Path]:
    """The last run to have done anything, of each file in each environment, if it was interrupted."""
    newest = (next(_worked(runs), None) for runs in finding.by_file_and_environment(openings))
    return {run.dir for run in newest if run and run.status in ("interrupted", "running")}


def _worked(runs: list[Found]) -> Iterator[RunRecord]:
    for found in runs:
        try:
            record = RunRecord.load(found.dir)
        except RecordError:
            continue
        if record.did_anything or found.resumes:
            yield record


def _items(session: SessionFiles) -> list[Item]:
    return [Item(directory, size_of(directory), session) for directory in session.directories]


def _nested_runs(sessions: list[SessionFiles]) -> dict[Path, str]:
    """Map each directory that contains a run, at any depth, to the name of one such run."""
    by_slug = {run.slug: run for session in sessions for run in session.runs}
    return {parent: run.name for run in by_slug.values() for parent in run.dir.parents}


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
