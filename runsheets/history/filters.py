"""Which runs a listing or a timeline is of."""

import re
from datetime import datetime

from runsheets.errors import RecordError
from runsheets.history.cache import RunCache
from runsheets.history.lookup import When, last_moment, moment
from runsheets.history.stored import UNAVAILABLE, StoredRun, live_status, why_of
from runsheets.record.people import assistant_for, same_person
from runsheets.record.run import RunRecord
from runsheets.record.verdict import VERDICTS

STATUSES = ("completed", "partial", "opened", "interrupted", "abandoned", "running", "crashed", UNAVAILABLE)

# Only ASCII, since some scripts put no space between a ticket's number and the words around it.
_NOT_WITHIN_A_WORD = "(?:(?<![a-z0-9])|(?![a-z0-9]))"


class RunFilter:
    def __init__(
        self,
        *,
        status: str | None = None,
        engineer: str | None = None,
        failed: bool = False,
        verdict: str | None = None,
        environment: str | None = None,
        why: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> None:
        if status is not None and status not in STATUSES:
            raise RecordError(f"there is no status {status!r}; choose from {', '.join(STATUSES)}")
        if verdict is not None and verdict not in VERDICTS:
            raise RecordError(f"there is no verdict {verdict!r}; choose from {', '.join(VERDICTS)}")
        if why is not None and not why.strip():
            raise RecordError("the reason to look for is blank")
        self.status, self.engineer, self.failed, self.verdict = status, engineer, failed, verdict
        self.environment, self.why = environment, " ".join((why or "").split())
        self.since = None if since is None else moment(since)
        self.until = None if until is None else last_moment(until)
        if self.since and self.until and self.until < self.since:
            raise RecordError(f"the dates are the wrong way round: {until} is before {since}")

    def is_in_time(self, began: datetime) -> bool:
        return (self.since or began) <= began <= (self.until or began)

    def is_reason(self, reason: str | None) -> bool:
        """Whole words in any case, so that `inc-206` finds INC-206 and not INC-2061."""
        pattern = f"{_NOT_WITHIN_A_WORD}{re.escape(self.why.casefold())}{_NOT_WITHIN_A_WORD}"
        return bool(re.search(pattern, " ".join((reason or "").casefold().split())))

    def matches(self, record: RunRecord, cache: RunCache | None = None) -> bool:
        if not self.is_in_time(record.started_at):
            return False
        if self.environment and self.environment != record.environment:
            return False
        if self.status and live_status(record) != self.status:
            return False
        if self.why and not self.is_reason(why_of(record)):
            return False
        if self.engineer and not _has_acted(self.engineer, StoredRun(record)):
            return False
        if not self.needs_outcome:
            return True
        verdict, has_failure = cache.answer(record, _outcome) if cache else _outcome(StoredRun(record))
        return self.verdict in (None, verdict) and (has_failure or not self.failed)

    @property
    def needs_outcome(self) -> bool:
        return bool(self.verdict or self.failed)

    def matches_unreadable(self, began: datetime) -> bool:
        wanted = self.status in (None, UNAVAILABLE) and self.verdict in (None, "unknown")
        needs_record = self.engineer or self.failed or self.environment or self.why
        return self.is_in_time(began) and wanted and not needs_record


def _has_acted(name: str, run: StoredRun) -> bool:
    return any(same_person(name, each) or same_person(assistant_for(name), each) for each in run.people)


def _outcome(run: StoredRun) -> tuple[str, bool]:
    return run.verdict.state, _has_failure(run)


def _has_failure(run: StoredRun) -> bool:
    """One that was cleared counts, and so does one that is left from a run which this one resumes."""
    return any(map(run.state.went_wrong, run.record.execution_records())) or run.verdict.state == "failed"
