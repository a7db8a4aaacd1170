"""`History`: the reports on a runs directory. It changes nothing there."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from runsheets import config, limits
from runsheets.errors import RecordError
from runsheets.history import (
    diff,
    events,
    export,
    incident,
    incident_export,
    inspection,
    listing,
    logs,
    run as one_run,
    stats,
)
from runsheets.history.filters import RunFilter
from runsheets.history.lookup import Named, When, locate
from runsheets.history.result import Report, Row, require_between, tally
from runsheets.history.stored import StoredRun
from runsheets.history.verify import Verification, verify_run
from runsheets.record import layout
from runsheets.record.files import read_tail
from runsheets.record.run import RunRecord


class History:
    """Each `run` is a name as the command takes it, or the `Path` of a run's directory."""

    def __init__(self, root: str | os.PathLike[str] | None = None) -> None:
        self.root = config.absolute(root or config.runs_dir())

    def find(self, run: Named) -> RunRecord:
        return RunRecord.load(locate(self.root, run))

    def list(
        self,
        runbook: str | None = None,
        *,
        verdict: str | None = None,
        status: str | None = None,
        engineer: str | None = None,
        since: When | None = None,
        failed: bool = False,
        limit: int = 20,
        cursor: str | None = None,
        environment: str | None = None,
        why: str | None = None,
        until: When | None = None,
    ) -> Report:
        require_between("the limit", limit, 1, limits.ROWS)
        wanted = RunFilter(
            status=status,
            engineer=engineer,
            failed=failed,
            verdict=verdict,
            environment=environment,
            why=why,
            since=since,
            until=until,
        )
        return listing.list_runs(self.root, runbook, wanted, limit, cursor)

    def runbooks(self) -> Sequence[str]:
        """The slugs under which there are runs."""
        return sorted({each.slug for each in layout.all_runs(self.root)})

    def timeline(
        self,
        why: str,
        path: str | os.PathLike[str] | None = None,
        *,
        format: str | None = None,
        zone: str = "UTC",
        since: When | None = None,
        until: When | None = None,
    ) -> str:
        """The runs with that reason as one text, which is written to `path` as by `export`."""
        target = None if path is None else Path(path)
        found = incident.read_incident(self.root, RunFilter(why=why, since=since, until=until), zone)
        text = incident_export.render_incident(found, format or export.format_for(target))
        if target is not None:
            export.save(text, target)
        return text

    def show(self, run: Named) -> Report:
        return one_run.show(self._stored(run))

    def checklist(self, run: Named) -> Report:
        return one_run.checklist(self._stored(run))

    def request(self, run: Named) -> Report:
        return one_run.request(self._stored(run))

    def events(self, run: Named, *, page: int = 1) -> Report:
        stored = self._stored(run)
        rows = events.event_rows(stored)
        require_between("the page", page, 1, pages := -(-len(rows) // limits.ROWS))
        shown = rows[(page - 1) * limits.ROWS : page * limits.ROWS]
        return Report(shown, tally(len(rows), len(shown), page=page, pages=pages), stored.warnings)

    def follow(self, run: Named) -> Iterator[Row]:
        return events.follow(locate(self.root, run))

    def output(
        self, run: Named, block: str | None = None, *, attempt: int | None = None, target: str | None = None
    ) -> Report:
        stored = self._stored(run)
        return logs.output_report(stored, logs.find_execution(stored, block, attempt, target))

    def raw_output(
        self, run: Named, block: str | None = None, *, attempt: int | None = None, target: str | None = None
    ) -> Iterator[bytes]:
        return logs.stream(
            logs.find_execution(self._stored(run), block, attempt, target).out_path, "the output"
        )

    def record(self, run: Named, *, page: int = 1) -> Report:
        """The stored lines, even those of a record too damaged for any other report."""
        path = self._record_file(run)
        report = logs.read_page(path, page)
        if path.name == layout.JOURNAL and read_tail(path, 1).data not in (b"", b"\n"):
            report.warnings.append(f"the last line of {layout.JOURNAL} is torn")
        return report

    def raw_record(self, run: Named) -> Iterator[bytes]:
        return logs.stream(self._record_file(run), "the record")

    def log(self, run: Named, *, page: int = 1) -> Report:
        return logs.read_page(self._log(run), page)

    def grep(self, text: str, run: Named | None = None) -> Report:
        if run is not None:
            report = logs.grep([self._log(run)], text)
            if report.warnings:
                raise RecordError(f"the log was {report.warnings[0]}")
            return report
        layout.require_root(self.root)
        if not (sessions := layout.session_dirs(self.root)):
            raise RecordError(f"no sessions in {self.root}")
        return logs.grep((directory / layout.SESSION_LOG for directory in reversed(sessions)), text)

    def inspect(self, run: Named, query: str | None = None) -> Report:
        return inspection.inspect(self._stored(run), query)

    def verify(self, run: Named, digest: str | None = None) -> Verification:
        return verify_run(locate(self.root, run), digest)

    def export(
        self, run: Named, path: str | os.PathLike[str] | None = None, *, format: str | None = None
    ) -> str:
        """The text, which is also written to `path` if that is given and does not exist."""
        target = None if path is None else Path(path)
        text = export.render_export(self.find(run), format or export.format_for(target))
        if target is not None:
            export.save(text, target)
        return text

    def diff(self, first: Named, second: Named) -> Report:
        return diff.diff(self._stored(first), self._stored(second))

    def stats(self, runbook: str | None = None) -> Report:
        return stats.stats(self.root, runbook)

    def trends(self, runbook: str, *, environment: str | None = None) -> Report:
        """How each step went in each of the runbook's newest runs."""
        return stats.trends(self.root, runbook, environment)

    def _stored(self, run: Named) -> StoredRun:
        return StoredRun(self.find(run))

    def _record_file(self, run: Named) -> Path:
        journal = locate(self.root, run) / layout.JOURNAL
        return journal if os.path.lexists(journal) else journal.with_name(layout.RUN_JSON)

    def _log(self, run: Named) -> Path:
        stored = self._stored(run)
        if stored.session is None:
            raise RecordError(f"no log: the session of {stored.name} cannot be found or read")
        return stored.session.log_path
