"""Resuming an earlier run, or rolling it back."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.engine import plan_resumption
from runsheets.errors import Error, RunError
from runsheets.record import RunRecord, find_run
from runsheets.runbook import Runbook
from runsheets.web.request import RequestContext
from runsheets.web.routes import targets
from runsheets.web.routes.inputs import edited_inputs, fetch_awaited
from runsheets.web.routes.runs import runbook_to_open
from runsheets.web.view import environment_of, step_path


def show(context: RequestContext, run_id: str, *, rollback: bool = False) -> Response:
    runbook, plan, refusal = context.runbook(), None, None
    view, environment = context.view(runbook), None
    try:
        record = _record(context, runbook, run_id)
        environment = environment_of(record)
        if environment:
            runbook = runbook.in_environment(environment.name)
            view = view if view.run else context.view(runbook)
        if not (view.run and view.run.record.dir == record.dir):
            plan = plan_resumption(context.session.root, runbook, record, rollback=rollback)
    except Error as error:
        refusal = context.server.redact(str(error))
    response = context.page(
        "resume", view, run_id=run_id, rollback=rollback, plan=plan, refusal=refusal, environment=environment
    )
    response.status_code = 409 if refusal else 200
    return response


def named(context: RequestContext, run_id: str, *, rollback: bool = False) -> Response:
    runbook = context.runbook()
    return _resume(context, runbook, _record(context, runbook, run_id), rollback=rollback)


def last(context: RequestContext) -> Response:
    """The overview's offer, which is refused if another run has happened since it was shown."""
    return _resume(context, runbook_to_open(context), None, seen=context.field("run"))


def _resume(
    context: RequestContext,
    runbook: Runbook,
    record: RunRecord | None,
    *,
    rollback: bool = False,
    seen: str = "",
) -> Response:
    session = context.session
    if run := session.run_for(runbook.slug):
        where = f" in {run.environment}" if run.environment else ""
        raise RunError(f"run {run.record.id} of {runbook.slug} is open{where}; finish it first")
    runbook = context.choose_environment(runbook, record.environment if record else None)
    offered = plan_resumption(session.root, runbook, record, rollback=rollback).values
    given = edited_inputs(context, offered)
    targets.check_limit(context, runbook, offered | given)
    run = session.resume(
        runbook, given, record=record, rollback=rollback, seen=seen, fetch=False, by=context.by
    )
    targets.apply_limit(context, run)
    context.server.on_screen = runbook.slug
    fetch_awaited(context, run, lambda: run.restart_background(by=context.by))
    return context.redirect(
        step_path(runbook, runbook.rollback.slug) if rollback and runbook.rollback else "/"
    )


def _record(context: RequestContext, runbook: Runbook, run_id: str) -> RunRecord:
    if (found := find_run(context.session.root, runbook, run_id)) is None:
        raise HTTPException(404, f"{runbook.slug} has no run {run_id}")
    return RunRecord.load(found.dir)
