"""A run's record as a page, as a download, and its stored output."""

import itertools
import math
import os
from urllib.parse import quote

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from runsheets import limits
from runsheets.engine import require_resumable
from runsheets.errors import Error, RecordError
from runsheets.history import StoredRun, parts_of, render_export, render_timeline, summarize_targets
from runsheets.record import ExecutionRecord, RunRecord, find_run, read_chunks, runbook_dir
from runsheets.runbook import Runbook
from runsheets.web.request import RequestContext
from runsheets.web.routes.files import SANDBOX
from runsheets.web.view import View, environment_of, in_environment

EVENTS_A_PAGE = 100

_DOWNLOADS = {"html": "text/html", "md": "text/markdown"}


def show(context: RequestContext, run_id: str | None = None) -> Response:
    runbook = context.runbook()
    view = context.view(runbook)
    stored = _stored(view, runbook.slug, run_id)
    record, stamp = stored.record, _stamp(stored)
    if context.field("since") == stamp:
        return Response(status_code=204)
    parts = parts_of(stored)
    runbook = in_environment(runbook, record.environment)[0] or runbook
    # Each run's heading is a row too, so that one in which nothing was done is still shown.
    rows = [(number, item) for number, part in enumerate(parts) for item in (None, *part.items)]
    pages = math.ceil(len(rows) / EVENTS_A_PAGE)
    page = next((number for number in range(1, pages + 1) if str(number) == context.field("page")), 1)
    return context.page(
        "runsheet",
        view,
        record=record,
        stored=stored,
        environment=environment_of(record),
        stamp=stamp,
        parts=parts,
        targets=summarize_targets(stored),
        timeline=Markup(render_timeline(stored)),
        drift=[] if stored.unfinished or stored.damaged else record.drift(runbook),
        can_resume=_can_go_on(view, runbook, stored, rollback=False),
        can_roll_back=_can_go_on(view, runbook, stored, rollback=True),
        rows=rows[(page - 1) * EVENTS_A_PAGE : page * EVENTS_A_PAGE],
        page=page,
        pages=pages,
    )


def _stamp(run: StoredRun) -> str:
    """Changes when an open run's runsheet would."""
    printed = sum(each.tail(0).size for each in run.record.execution_records() if not each.ended)
    notes = len(run.session.notes) if run.session else 0
    ended = sum(each.ended for each in run.record.execution_records())
    return f"{run.status}.{len(run.entries or run.record.events)}.{ended}.{notes}.{printed}"


def _can_go_on(view: View, runbook: Runbook, run: StoredRun, *, rollback: bool) -> bool:
    try:
        require_resumable(view.workspace.settings.runs_dir, runbook, run.record, rollback=rollback)
    except Error:
        return False
    return True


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
    runs = {view.run.record.dir.name: view.run.record.dir} if view.run else {}
    if run_id not in runs and view.past:
        runs |= {run.name: run.dir for run in view.past.runs if run.name not in runs}
    if run_id is None and (run_id := next(iter(runs), None)) is None:
        raise HTTPException(404, f"{slug} has not been run yet")
    # The file's runs may be stored under other slugs too. `past` has no tests, and only one environment.
    root = view.workspace.settings.runs_dir
    if run_id not in runs and view.runbook and (found := find_run(root, view.runbook, run_id)):
        runs |= {run_id: found.dir} if found.is_of(view.runbook) else {}
    directory = runs.get(run_id) or runbook_dir(root, f"{slug}/{run_id}")
    if directory is None or not os.path.isdir(directory):
        raise HTTPException(404, f"{slug} has no run {run_id}")
    try:
        return RunRecord.load(directory)
    except RecordError as error:
        raise HTTPException(404, str(error)) from None
