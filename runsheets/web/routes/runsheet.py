"""A run's record as a page, as a download, and its stored output."""

import itertools
import math
import os
from urllib.parse import quote

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from runsheets import clock, limits
from runsheets.errors import RecordError
from runsheets.history import StoredRun, render_export, render_timeline, verify_run
from runsheets.record import ExecutionRecord, RunRecord, read_chunks, runbook_dir
from runsheets.web.request import RequestContext
from runsheets.web.routes.files import SANDBOX
from runsheets.web.view import View

EVENTS_A_PAGE = 100

_DOWNLOADS = {"html": "text/html", "md": "text/markdown"}


def show(context: RequestContext, run_id: str | None = None) -> Response:
    runbook = context.runbook()
    view = context.view(runbook)
    stored = _stored(view, runbook.slug, run_id)
    record = stored.record
    events = sorted(
        [*record.events, *stored.notes],
        key=lambda event: clock.parse_optional(event.get("at")) or record.started_at,
    )
    pages = max(math.ceil(len(events) / EVENTS_A_PAGE), 1)
    page = next((number for number in range(1, pages + 1) if str(number) == context.field("page")), 1)
    return context.page(
        "runsheet",
        view,
        record=record,
        stored=stored,
        titles={step.slug: step.title for step in stored.steps},
        verification=verify_run(record),
        timeline=Markup(render_timeline(stored)),
        drift=[] if stored.unfinished or stored.damaged else record.drift(runbook),
        events=events[(page - 1) * EVENTS_A_PAGE : page * EVENTS_A_PAGE],
        page=page,
        pages=pages,
    )


def download(context: RequestContext, run_id: str) -> Response:
    runbook, kind = context.runbook(), context.field("format")
    record = _record(context.view(runbook), runbook.slug, run_id)
    if kind not in _DOWNLOADS:
        raise HTTPException(422, f"format must be {' or '.join(_DOWNLOADS)}")
    name = quote(f"{runbook.slug.replace('/', '-')}-{record.dir.name}.{kind}", errors="replace")
    headers = SANDBOX | {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(render_export(record, kind).encode(errors="replace"), 200, headers, _DOWNLOADS[kind])


def whole_output(context: RequestContext, run_id: str, execution_id: str) -> Response:
    runbook = context.runbook()
    if execution := _stored(context.view(runbook), runbook.slug, run_id).record.execution(execution_id):
        return stream_output(execution)
    raise HTTPException(404, f"run {run_id} has no execution {execution_id}")


def stream_output(execution: ExecutionRecord) -> Response:
    """Small output opens as text. Large output is a download, as it would freeze a tab."""
    chunks = read_chunks(execution.out_path)
    try:
        first = list(itertools.islice(chunks, 4))
    except OSError:
        raise HTTPException(404, f"the output of execution {execution.id} is gone") from None
    how = "attachment" if sum(map(len, first)) > 3 * limits.MIB else "inline"
    headers = SANDBOX | {"Content-Disposition": f"{how}; filename*=utf-8''{quote(execution.log)}"}
    return StreamingResponse(itertools.chain(first, chunks), 200, headers, "text/plain")


def _stored(view: View, slug: str, run_id: str | None) -> StoredRun:
    record = _record(view, slug, run_id)
    try:
        return StoredRun(record)
    except RecordError:
        return StoredRun(record, damaged=True)


def _record(view: View, slug: str, run_id: str | None) -> RunRecord:
    """Always read from disk, so that an open run does not change while it is rendered."""
    if run_id is None:
        latest = view.run.record if view.run else next(iter(view.past.runs), None)
        if latest is None:
            raise HTTPException(404, f"{slug} has not been run yet")
        run_id = latest.dir.name
    directory = runbook_dir(view.workspace.settings.runs_dir, f"{slug}/{run_id}")
    if directory is None or not os.path.isdir(directory):
        raise HTTPException(404, f"{slug} has no run {run_id}")
    try:
        return RunRecord.load(directory)
    except RecordError as error:
        raise HTTPException(404, str(error)) from None
