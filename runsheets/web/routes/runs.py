"""Opening and finishing a run, marking its steps, and overriding what holds them back."""

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from runsheets.engine import require_markable
from runsheets.runbook import Runbook
from runsheets.web.guards import is_local_path
from runsheets.web.render import branches
from runsheets.web.request import RequestContext
from runsheets.web.routes import targets
from runsheets.web.routes.inputs import edited_inputs, fetch_awaited
from runsheets.web.view import step_path


def start(context: RequestContext) -> Response:
    runbook, session = runbook_to_open(context), context.session
    run = context.open_run(runbook.slug)  # "Return to the run" must not start another.
    if run is None:
        runbook = context.choose_environment(runbook)
        given = edited_inputs(context, session.starting_values(runbook))
        targets.check_limit(context, runbook, session.starting_values(runbook, given))
        run = session.open(runbook, given, fetch=False, by=context.by)
        targets.apply_limit(context, run)
        context.server.on_screen = runbook.slug
        fetch_awaited(context, run)
    elif context.field("environment") not in ("", run.environment):
        session.open(context.choose_environment(runbook), fetch=False)  # It refuses, and says why.
    context.server.on_screen = runbook.slug
    return context.redirect("/")


def finish(context: RequestContext) -> Response:
    run, back = context.run("finishing it"), context.field("back")
    context.session.finish(run, by=context.by)
    if is_local_path(back):
        return RedirectResponse(back, 303)
    return context.redirect(f"/runs/{run.record.id}", run.slug)


def reset_carried(context: RequestContext) -> Response:
    context.run("resetting its state").reset_carried(by=context.by)
    return Response(status_code=204)


def mark(context: RequestContext, slug: str) -> Response:
    runbook, status = context.runbook(), context.field("status")
    require_markable(runbook, slug, status)  # Report a bad request even if no run is open.
    run = context.run("marking steps")
    run.mark_step(slug, status, context.field("note"), digest=context.field("digest") or None, by=context.by)
    following = branches.following(run, runbook.numbered[slug])
    return context.redirect(step_path(runbook, following.slug) if following else "/", runbook.slug)


def sign_off(context: RequestContext, slug: str) -> Response:
    run = context.run("signing off")
    run.sign_off(
        slug,
        context.field("status"),
        context.field("note"),
        digest=context.field("digest") or None,
        by=context.by,
    )
    return context.redirect("/", run.slug)


def override(context: RequestContext, slug: str) -> Response:
    run = context.run("overriding a condition")
    run.override(slug, context.field("note"), digest=context.field("digest") or None, by=context.by)
    return Response(status_code=204)


def undo_all(context: RequestContext) -> Response:
    context.run("rolling it back").undo_all(context.field("note"), by=context.by)
    return Response(status_code=204)


def repeat(context: RequestContext, slug: str) -> Response:
    context.run("deciding on its steps").decide_to_repeat(slug, by=context.by)
    return Response(status_code=204)


def runbook_to_open(context: RequestContext) -> Runbook:
    slug = (
        context.field("slug")
        or context.field("runbook")
        or (None if context.workspace.library else context.slug)
    )
    runbook, error = context.workspace.find(slug) if slug else (None, "say which runbook, as slug")
    if runbook is None:
        raise HTTPException(404, error or f"no runbook {slug}")
    return runbook
