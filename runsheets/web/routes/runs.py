"""Opening a run, and all that changes one but running its blocks."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.engine.resume import plan_resumption
from runsheets.engine.run import MARKS
from runsheets.errors import RunError
from runsheets.runbook import Runbook
from runsheets.web.request import RequestContext
from runsheets.web.view import step_path


def start(visit: RequestContext) -> Response:
    runbook, session = _chosen(visit), visit.session
    session.open(runbook, _inputs(visit, session.starting_values(runbook)))
    visit.desk.on_screen = runbook.slug
    return visit.go("/")


def resume(visit: RequestContext) -> Response:
    runbook, session = _chosen(visit), visit.session
    plan = plan_resumption(session.root, runbook)
    if visit.field("run") not in ("", plan.record.id):
        raise RunError(f"run {plan.record.id} has happened since this page loaded; reload the page")
    offered = session.starting_values(runbook, plan.inputs)
    session.resume(runbook, _inputs(visit, offered), plan=plan)
    visit.desk.on_screen = runbook.slug
    return visit.go("/")


def change_inputs(visit: RequestContext) -> Response:
    run = visit.run("changing its inputs")
    run.change_inputs(_inputs(visit, run.values))
    return visit.go("/", run.slug)


def give_values(visit: RequestContext) -> Response:
    """Set the inputs and placeholders that a block asked for, and leave the rest as they are."""
    run = visit.run("giving it values")
    if given := visit.group("inputs"):
        run.change_inputs(run.values | given)
    if filled := visit.group("placeholders"):
        run.fill(filled)
    return Response(status_code=204)


def reset_carried(visit: RequestContext) -> Response:
    visit.run("resetting its state").reset_carried()
    return Response(status_code=204)


def mark(visit: RequestContext, slug: str) -> Response:
    runbook, status = visit.runbook(), visit.field("status")
    step = runbook.numbered.get(slug)
    if step is None and runbook.step(slug) is None:
        raise HTTPException(404, f"unknown step {slug}")
    if step is None or step.position is None:
        raise HTTPException(422, f"{slug} is not a numbered step")
    if status not in MARKS:
        raise HTTPException(422, "status must be done or skipped")
    run = visit.run("marking steps")
    run.mark_step(slug, status, visit.field("note"), digest=visit.field("digest") or None)
    following = runbook.steps[step.position :]
    return visit.go(step_path(runbook, following[0].slug) if following else "/", runbook.slug)


def repeat(visit: RequestContext, slug: str) -> Response:
    visit.run("deciding on its steps").decide_to_repeat(slug)
    return Response(status_code=204)


def _inputs(visit: RequestContext, offered: dict[str, str]) -> dict[str, str]:
    """A value that was shown redacted, and comes back untouched, still means the value itself."""
    return {
        name: offered[name] if name in offered and text == visit.session.redact(offered[name]) else text
        for name, text in visit.group("inputs").items()
    }


def _chosen(visit: RequestContext) -> Runbook:
    slug = visit.field("slug") or visit.field("runbook") or (None if visit.desk.library else visit.slug)
    runbook, error = visit.desk.find(slug) if slug else (None, "say which runbook, as slug")
    if runbook is None:
        raise HTTPException(404, error or f"no runbook {slug}")
    return runbook
