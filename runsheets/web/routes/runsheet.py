"""A run's record as a page, as a download, and its stored output."""

import contextlib
import itertools
import math
import os
from urllib.parse import quote

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from runsheets import clock, limits
from runsheets.errors import RecordError
from runsheets.history import timeline
from runsheets.history.export import render
from runsheets.history.stored import StoredRun
from runsheets.history.verify import verify
from runsheets.record import layout
from runsheets.record.execution import ExecutionRecord
from runsheets.record.files import read_chunks
from runsheets.record.run import RunRecord
from runsheets.web.request import RequestContext
from runsheets.web.routes.files import SANDBOX
from runsheets.web.view import View

EVENTS_A_PAGE = 100

_QUICK_TO_VERIFY = 8 * limits.MIB
_DOWNLOADS = {"html": "text/html", "md": "text/markdown"}


def show(visit: RequestContext, run_id: str | None = None) -> Response:
    runbook = visit.runbook()
    view = visit.view(runbook)
    record = _record(view, runbook.slug, run_id)
    try:
        stored = StoredRun(record)
    except RecordError:
        stored = StoredRun(record, damaged=True)
    events = sorted(
        [*record.events, *stored.notes],
        key=lambda event: clock.parse_optional(event.get("at")) or record.started_at,
    )
    pages = max(math.ceil(len(events) / EVENTS_A_PAGE), 1)
    page = next((number for number in range(1, pages + 1) if str(number) == visit.field("page")), 1)
    verified = visit.patient or _output_size(record) <= _QUICK_TO_VERIFY
    view.unfinished |= not verified
    return visit.page(
        "runsheet",
        view,
        record=record,
        stored=stored,
        titles={step.slug: step.title for step in stored.steps},
        verification=verify(record) if verified else None,
        timeline=Markup(timeline.draw(stored)),
        drift=[] if stored.unfinished or stored.damaged else record.drift(runbook),
        events=events[(page - 1) * EVENTS_A_PAGE : page * EVENTS_A_PAGE],
        page=page,
        pages=pages,
    )


def download(visit: RequestContext, run_id: str) -> Response:
    runbook, kind = visit.runbook(), visit.field("format")
    record = _record(visit.view(runbook), runbook.slug, run_id)
    if kind not in _DOWNLOADS:
        raise HTTPException(422, f"format must be {' or '.join(_DOWNLOADS)}")
    name = quote(f"{runbook.slug.replace('/', '-')}-{record.dir.name}.{kind}", errors="replace")
    headers = SANDBOX | {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(render(record, kind).encode(errors="replace"), 200, headers, _DOWNLOADS[kind])


def whole_output(visit: RequestContext, run_id: str, execution_id: str) -> Response:
    runbook = visit.runbook()
    if execution := _record(visit.view(runbook), runbook.slug, run_id).execution(execution_id):
        return stream_output(execution)
    raise HTTPException(404, f"run {run_id} has no execution {execution_id}")


def stream_output(execution: ExecutionRecord) -> Response:
    """Small output opens as text; a tab would choke on large output, so that is a download."""
    chunks = read_chunks(execution.out_path)
    try:
        first = list(itertools.islice(chunks, 4))
    except OSError:
        raise HTTPException(404, f"the output of execution {execution.id} is gone") from None
    how = "attachment" if sum(map(len, first)) > 3 * limits.MIB else "inline"
    headers = SANDBOX | {"Content-Disposition": f"{how}; filename*=utf-8''{quote(execution.log)}"}
    return StreamingResponse(itertools.chain(first, chunks), 200, headers, "text/plain")


def _record(view: View, slug: str, run_id: str | None) -> RunRecord:
    """Always read from disk, so that an open run holds still while it is drawn."""
    if run_id is None:
        latest = view.run.record if view.run else next(iter(view.past.runs), None)
        if latest is None:
            raise HTTPException(404, f"{slug} has not been run yet")
        run_id = latest.dir.name
    directory = layout.runbook_dir(view.desk.settings.runs_dir, f"{slug}/{run_id}")
    if directory is None or not os.path.isdir(directory):
        raise HTTPException(404, f"{slug} has no run {run_id}")
    try:
        return RunRecord.load(directory)
    except RecordError as error:
        raise HTTPException(404, str(error)) from None


def _output_size(record: RunRecord) -> int:
    with contextlib.suppress(OSError):
        return sum(execution.out_path.lstat().st_size for execution in record.execution_records())
    return _QUICK_TO_VERIFY + 1  # Compacted, or damaged: there is no telling.
