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
from runsheets.web.routes import undo
from runsheets.web.routes.files import SANDBOX
from runsheets.web.routes.history_links import StoredLinks
from runsheets.web.view import View, environment_of, in_environment

EVENTS_A_PAGE = 100

_DOWNLOADS = {"html": "text/html", "md": "text/markdown"}


def show(context: RequestContext, run_id: str | None = None) -> Response:
    runbook = context.runbook()
    view = context.view(runbook)
    stored = StoredRun.as_far_as_readable(_record(view, runbook.slug, run_id))
    if is_unchanged(context, stored):
        return Response(status_code=204)
    runbook = in_environment(runbook, stored.record.environment)[0] or runbook
    return render(
        context,
        view,
        stored,
        links=lambda directory: view,
        drift=[] if stored.unfinished or stored.damaged else stored.record.drift(runbook),
        can_resume=_can_go_on(view, runbook, stored, rollback=False),
        can_roll_back=_can_go_on(view, runbook, stored, rollback=True),
    )


def render(context: RequestContext, view: View, stored: StoredRun, **more: object) -> Response:
    """`more` has `links`, which takes a run's directory and gives an object with a `url` like a view's."""
    parts = parts_of(stored)
    # Each run's heading is a row too, so that one in which nothing was done is still shown.
    rows = [(number, item) for number, part in enumerate(parts) for item in (None, *part.items)]
    pages = math.ceil(len(rows) / EVENTS_A_PAGE)
    page = next((number for number in range(1, pages + 1) if str(number) == context.field("page")), 1)
    return context.page(
        "runsheet",
        view,
        record=stored.record,
        stored=stored,
        place=StoredLinks.of(view.workspace.settings.runs_dir, stored.record.dir),
        environment=environment_of(stored.record),
        stamp=_stamp(stored),
        parts=parts,
        targets=summarize_targets(stored),
        files=undo.listings(context, stored),
        timeline=Markup(render_timeline(stored)),
        rows=rows[(page - 1) * EVENTS_A_PAGE : page * EVENTS_A_PAGE],
        page=page,
        pages=pages,
        **more,
    )


def is_unchanged(context: RequestContext, run: StoredRun) -> bool:
    return context.field("since") == _stamp(run)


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
    runbook = context.runbook()
    return export(context, runbook.slug, _record(context.view(runbook), runbook.slug, run_id))


def export(context: RequestContext, slug: str, record: RunRecord) -> Response:
    if context.field("format") == "runbook":
        return attachment(render_export(record, "runbook"), f"{slug}-{record.dir.name}-draft", "md")
    kind = download_format(context)
    return attachment(render_export(record, kind), f"{slug}-{record.dir.name}", kind)


def download_format(context: RequestContext) -> str:
    if (kind := context.field("format")) not in _DOWNLOADS:
        raise HTTPException(422, f"format must be {' or '.join(_DOWNLOADS)}")
    return kind


def attachment(text: str, name: str, kind: str) -> Response:
    name = quote(f"{name.replace('/', '-')}.{kind}", errors="replace")
    headers = SANDBOX | {"Content-Disposition": f"attachment; filename*=utf-8''{name}"}
    return Response(text.encode(errors="replace"), 200, headers, _DOWNLOADS[kind])


def whole_output(context: RequestContext, run_id: str, execution_id: str) -> Response:
    runbook = context.runbook()
    return output_in(_record(context.view(runbook), runbook.slug, run_id), execution_id)


def output_in(record: RunRecord, execution_id: str) -> Response:
    if execution := StoredRun.as_far_as_readable(record).record.execution(execution_id):
        return stream_output(execution)
    raise HTTPException(404, f"run {record.dir.name} has no execution {execution_id}")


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
