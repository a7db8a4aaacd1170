"""Who else is running a runbook now."""

import contextlib
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from runsheets import clock, humanize
from runsheets.errors import RecordError, RunError
from runsheets.record import finding, layout
from runsheets.record.run import RunRecord
from runsheets.record.session import OpenSessions, SessionRecord
from runsheets.runbook import Runbook


class OtherRun(NamedTuple):
    name: str  # Who has it now.
    host: str | None
    since: datetime
    why: str
    run: str
    environment: str | None

    def __str__(self) -> str:
        where = f" in {self.environment}" * bool(self.environment) + f" on {self.host}" * bool(self.host)
        age = humanize.span(clock.seconds_between(self.since, clock.now()), whole=True)
        return (
            f"{self.name} has been running it{where} since {self.since.astimezone():%Y-%m-%d %H:%M %Z} "
            f"({age} ago), as run {self.run}, for: {humanize.clip(self.why, 200)}"
        )


def others_running(sessions: OpenSessions, runbook: Runbook, but: str | None = None) -> list[OtherRun]:
    """The open runs of this runbook in its environment, in every live session except `but`."""
    found = []
    for session, title, opening in () if runbook.blank else _open_runs(sessions, but):
        if _is_of(opening, title, runbook):
            holder, name = _holder(opening.dir) or session.engineer, f"{opening.slug}/{opening.dir.name}"
            found.append(
                OtherRun(holder, session.host, opening.began, session.why, name, opening.environment)
            )
    return found


def open_runs(root: Path) -> list[Path]:
    """The directory of each run that a live session has open, the latest first."""
    found = (opening for _, _, opening in _open_runs(OpenSessions(root), None))
    return [each.dir for each in sorted(found, key=lambda each: each.began, reverse=True)]


def _open_runs(
    sessions: OpenSessions, but: str | None
) -> Iterator[tuple[SessionRecord, str | None, finding.Found]]:
    for session in (each for each in sessions if each.id != but and each.is_live()):
        for listed in (each for each in session.data["runs"] if each["status"] == "running"):
            name = f"{listed['runbook']}/{str(listed.get('dir')).rpartition('/')[2]}"
            directory = layout.runbook_dir(sessions.root, name)
            if opening := directory and finding.read_opening(directory, listed["runbook"]):
                yield session, listed.get("title"), opening


def require_free(sessions: OpenSessions, runbook: Runbook, but: str | None = None) -> list[OtherRun]:
    """Return the other runs, or refuse if the runbook allows none."""
    others = others_running(sessions, runbook, but)
    if others and runbook.exclusive:
        raise RunError(f"{runbook.slug} is exclusive, and {others[0]}")
    return others


def _is_of(run: finding.Found, title: str | None, runbook: Runbook) -> bool:
    """A colleague has a checkout of their own, so another file counts if it has the same name and title."""
    is_alike = title == runbook.title and os.path.basename(run.slug) == os.path.basename(runbook.slug)
    if is_alike and "/" in run.slug and "/" in runbook.slug:  # Not `prod/failover` and `staging/failover`.
        is_alike = f"/{run.slug}".endswith(f"/{runbook.slug}") or runbook.slug.endswith(f"/{run.slug}")
    is_there = run.environment == runbook.environment_name or not run.path  # The gem has no environments.
    return is_there and not run.is_test and (is_alike or run.is_of(runbook))


def _holder(directory: Path) -> str | None:
    with contextlib.suppress(RecordError):
        return RunRecord.load(directory).state.tracker.people.holder
    return None
