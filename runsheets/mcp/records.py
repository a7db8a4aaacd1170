"""The tools that read the records of runs."""

import contextlib
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from runsheets.engine import MASK
from runsheets.errors import RecordError
from runsheets.history import WITHHELD, History, Report, StoredRun, safe_details, safe_overview, safe_warnings
from runsheets.mcp.answers import TEXT, UNTRUSTED, Data, Redactor
from runsheets.record import VERDICTS, RunRecord
from runsheets.redact import is_secret

RunName = Annotated[str, Field(description="As list_runs gives it, or `latest`. It is not a path.")]


class RecordTools:
    def __init__(self, history: History, redact: Redactor, *, allow_output: bool) -> None:
        self._history, self._redact, self._allow_output = history, redact, allow_output

    def list_runs(
        self,
        runbook: Annotated[str | None, Field(description="A runbook's slug, or a folder's.")] = None,
        verdict: Annotated[str | None, Field(description=f"One of {', '.join(VERDICTS)}.")] = None,
        since: Annotated[str | None, Field(description="As in 2026-01-31, or 7d.")] = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 20,
        cursor: Annotated[str | None, Field(description="From the last answer's summary.")] = None,
    ) -> Data:
        """List recorded runs, newest first."""
        report = self._history.list(runbook, verdict=verdict, since=since, limit=limit, cursor=cursor)
        if not self._allow_output:
            return self._answer({"runs": [*map(safe_overview, report.data)]}, report)
        for row in report.data:  # A verdict's reasons quote values.
            with contextlib.suppress(RecordError):
                self._read(RunRecord.load(self._history.root / row["run"]))
        return self._answer({"runs": report.data}, report)

    def show_run(self, run: RunName) -> Data:
        """Show a run's verdict, and how each step and each execution went."""
        stored = self._stored(run)
        report = self._history.show(stored.record.dir)
        if not self._allow_output:
            return self._answer(safe_details(report.data), replace(report, warnings=safe_warnings(stored)))
        data = {key: value for key, value in report.data.items() if key != "dir"}
        inputs = {
            name: MASK if is_secret(name, text) else text for name, text in stored.record.inputs.items()
        }
        notes = [{"at": each["at"], "by": stored.author(each), "note": each["note"]} for each in stored.notes]
        return self._answer(data | {"inputs": inputs, "notes": notes}, report)

    def inspect_run(
        self,
        run: RunName,
        query: Annotated[str | None, Field(description="Only events with this text.")] = None,
    ) -> Data:
        """Show a run's first and last events, or those that match, with no code, output, notes or values."""
        report = self._history.inspect(self._stored(run).record.dir, query)
        return {**report.data, "summary": report.summary, "warnings": report.warnings}

    def read_output(
        self,
        run: RunName,
        block: Annotated[str | None, Field(description="A block's id; by default the last that ran.")] = None,
        attempt: Annotated[int | None, Field(description="From 1; by default the last.")] = None,
        target: Annotated[str | None, Field(description="Needed if it ran on several.")] = None,
    ) -> Data:
        """Read the code of a block that has ended, and the end of its output."""
        record = self._stored(run).record
        report = self._history.output(record.dir, block, attempt=attempt, target=target)
        execution, text = record.execution(report.data["execution"]), self._redact(report.data["text"])
        return {
            "notice": UNTRUSTED,
            **report.data,
            "code": execution and execution.code(),
            "text": text[-TEXT:],
            "is_whole": len(text) <= TEXT and not report.summary["omitted"],
            "warnings": report.warnings,
        }

    def _stored(self, run: str) -> StoredRun:
        if run in ("current", "previous"):  # These may lead out of the runs directory.
            raise RecordError(f"`{run}` is only for a block's own use; try `latest`")
        return self._read(self._history.find(run))

    def _read(self, record: RunRecord) -> StoredRun:
        stored = StoredRun(record)
        for each in (stored.opening, *stored.record.events, stored.record.data):
            self._redact.add_inputs(each.get("inputs") or {})
        return stored

    def _answer(self, data: Data, report: Report) -> Data:
        about = {"notice": UNTRUSTED} if self._allow_output else {"withheld": WITHHELD}
        return about | data | {"summary": report.summary, "warnings": report.warnings}
