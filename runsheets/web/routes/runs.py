"""Opening and finishing a run, changing its values, and marking its steps."""

from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from runsheets.engine import require_markable
from runsheets.runbook import Runbook
from runsheets.web.guards import is_local_path
from runsheets.web.request import RequestContext
from runsheets.web.routes import targets
from runsheets.web.view import step_path


def start(context: RequestContext) -> Response:
    runbook, session = runbook_to_open(context), context.session
    context.open_run(runbook.slug)  # "Return to the run" must not start another.
    given, is_new = (
        edited_inputs(context, session.starting_values(runbook)),
        not session.run_for(runbook.slug),
    )
    if is_new:
        targets.check_limit(context, runbook, session.starting_values(runbook, given))
    run = session.open(runbook, given)
    if is_new:
        targets.apply_limit(context, run)
    context.server.on_screen = runbook.slug
    return context.redirect("/")


def finish(context: RequestContext) -> Response:
    run, back = context.run("finishing it"), context.field("back")
    context.session.finish(run)
    if is_local_path(back):
        return RedirectResponse(back, 303)
    return context.redirect(f"/runs/{run.record.id}", run.slug)


def change_inputs(context: RequestContext) -> Response:
    run = context.run("changing its inputs")
    untouched = {name: value for name, value in run.values.items() if name in context.group("inputs")}
    run.change_inputs(untouched | edited_inputs(context, run.values))
    return context.redirect("/", run.slug)


def give_values(context: RequestContext) -> Response:
    """Set the inputs and placeholders that a block asked for, and leave the rest as they are."""
    run = context.run("giving it values")
    if given := context.group("inputs"):
        run.change_inputs(run.values | given)
    if filled := context.group("placeholders"):
        run.fill(filled)
    return Response(status_code=204)


def reset_carried(context: RequestContext) -> Response:
    context.run("resetting its state").reset_carried()
    return Response(status_code=204)


def mark(context: RequestContext, slug: str) -> Response:
    runbook, status = context.runbook(), context.field("status")
    require_markable(runbook, slug, status)  # Report a bad request even if no run is open.
    run = context.run("marking steps")
    run.mark_step(slug, status, context.field("note"), digest=context.field("digest") or None)
    following = runbook.steps[runbook.numbered[slug].position :]
    return context.redirect(step_path(runbook, following[0].slug) if following else "/", runbook.slug)


def sign_off(context: RequestContext, slug: str) -> Response:
    run = context.run("signing off")
    run.sign_off(slug, context.field("status"), context.field("note"), digest=context.field("digest") or None)
    return context.redirect("/", run.slug)


def repeat(context: RequestContext, slug: str) -> Response:
    context.run("deciding on its steps").decide_to_repeat(slug)
    return Response(status_code=204)


def edited_inputs(context: RequestContext, offered: dict[str, str]) -> dict[str, str]:
    """A field that comes back as it was shown, which may be redacted, was not given by the operator."""
    return {
        name: text
        for name, text in context.group("inputs").items()
        if name not in offered or text != context.session.redact(offered[name])
    }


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
