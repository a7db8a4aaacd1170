"""History: every run in the runs directory, whether or not its runbook is being served."""

import contextlib
import os
import re
from collections.abc import Iterator
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.errors import RecordError
from runsheets.history import History, StoredRun, headline
from runsheets.record import VERDICTS, RunRecord, find_run, runbook_dir
from runsheets.runbook import Runbook
from runsheets.web.render import history as charts
from runsheets.web.request import RequestContext
from runsheets.web.routes import runsheet
from runsheets.web.routes.history_links import StoredLinks
from runsheets.web.view import View, page_url

RUNS_A_PAGE = 25

_FILTERS = ("runbook", "environment", "engineer", "verdict", "since", "until", "why")


def list_runs(context: RequestContext) -> Response:
    history = _history(context)
    chosen = {name: text for name in (*_FILTERS, "against") if (text := _text(context, name))}
    runbook, environment, engineer, verdict, since, until, why = map(chosen.get, _FILTERS)
    report = problem = None
    try:
        report = history.list(
            runbook,
            environment=environment,
            engineer=engineer,
            verdict=verdict,
            since=since,
            until=until,
            why=why,
            limit=RUNS_A_PAGE,
            cursor=context.field("cursor") or None,
        )
    except RecordError as error:  # Shown with the form, so that what was typed can be corrected.
        problem = context.server.redact(str(error))
    response = _page(
        context,
        "history",
        report=report,
        problem=problem,
        chosen=chosen,
        is_later_page=bool(context.field("cursor")),
        runbooks=history.runbooks(),
        verdicts=VERDICTS,
    )
    response.status_code = 422 if problem else 200
    return response


def compare(context: RequestContext) -> Response:
    names = [*dict.fromkeys(context.request.query_params.getlist("run"))]
    if len(names) != 2:
        raise HTTPException(422, f"choose two runs to compare, not {len(names)}")
    records = [_record(context, *StoredLinks.named(name)) for name in names]
    records.sort(key=lambda record: record.started_at)
    history = _history(context)
    with _refused_as(422):
        report = history.diff(*(record.dir for record in records))
        runs = [history.show(record.dir).data for record in records]
    places = [StoredLinks.of(history.root, record.dir) for record in records]
    return _page(context, "history_compare", report=report, sides=[*zip(runs, places, strict=True)])


def trends(context: RequestContext) -> Response:
    if not (slug := _text(context, "runbook")):
        raise HTTPException(422, "name a runbook to plot")
    with _refused_as(404):
        report = _history(context).trends(slug, environment=_text(context, "environment") or None)
    return _page(context, "history_trends", report=report, slug=slug, charts=charts)


def timeline(context: RequestContext) -> Response:
    why, kind = _text(context, "why"), runsheet.download_format(context)
    since, until = (_text(context, name) or None for name in ("since", "until"))
    with _refused_as(422):
        zone = _text(context, "zone") or "UTC"
        text = _history(context).timeline(why, format=kind, zone=zone, since=since, until=until)
    return runsheet.attachment(text, "-".join(["timeline", *re.findall(r"\w+", why[:60])]), kind)


def show(context: RequestContext, slug: str, run_id: str) -> Response:
    with _refused_as(404):
        stored = StoredRun.as_far_as_readable(_record(context, slug, run_id))
    if runsheet.is_unchanged(context, stored):
        return Response(status_code=204)
    links, served = partial(StoredLinks.of, _history(context).root), _served(context, stored.record)
    return runsheet.render(context, _view(context), stored, links=links, detached=True, served=served)


def download(context: RequestContext, slug: str, run_id: str) -> Response:
    return runsheet.export(context, slug, _record(context, slug, run_id))


def whole_output(context: RequestContext, slug: str, run_id: str, execution_id: str) -> Response:
    return runsheet.output_in(_record(context, slug, run_id), execution_id)


def _history(context: RequestContext) -> History:
    return History(context.workspace.settings.runs_dir)


def _text(context: RequestContext, name: str) -> str:
    """A field that the page may show again."""
    return context.server.redact(context.field(name).strip())


def _view(context: RequestContext) -> View:
    """Here the field `runbook` is a filter, and does not choose the runbook in the sidebar."""
    workspace = context.workspace
    only = None if workspace.library else context.server.on_screen
    return context.view(workspace.find(only)[0] if only else None)


def _page(context: RequestContext, template: str, **more: object) -> Response:
    helpers = {"headline": headline, "page_url": page_url, "place_of": StoredLinks.named}
    return context.page(template, _view(context), environment=None, **helpers, **more)


@contextlib.contextmanager
def _refused_as(status: int) -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        raise HTTPException(status, str(error)) from None


def _record(context: RequestContext, slug: str, run_id: str) -> RunRecord:
    history = _history(context)
    directory = runbook_dir(history.root, f"{slug}/{run_id}")
    if directory is None or not os.path.isdir(directory):
        raise HTTPException(404, f"there is no run {slug}/{run_id}")
    with _refused_as(404):
        return history.find(directory)


def _served(context: RequestContext, record: RunRecord) -> Runbook | None:
    """The run's runbook, if this server has it."""
    root, name = _history(context).root, record.runbook.rpartition("/")[2]
    for runbook in context.workspace.runbooks():
        found = runbook.slug.rpartition("/")[2] == name and find_run(root, runbook, record.dir.name)
        if found and found.is_of(runbook) and os.path.samefile(found.dir, record.dir):
            return runbook
    return None
