"""A runbook's own pages: the landing page, each step, and the checks."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.web.request import RequestContext
from runsheets.web.view import step_path


def landing(context: RequestContext) -> Response:
    runbook = context.runbook()
    view = context.view(runbook)
    if runbook.blank:
        return context.page("blank", view)
    return context.page("landing", view, prose=view.render_step(runbook.landing))


def step(context: RequestContext, slug: str) -> Response:
    runbook = context.runbook()
    view = context.view(runbook)
    if (document := view.step(slug)) is None:
        raise HTTPException(404, f"unknown step {slug}")
    if document.slug != slug:
        return context.redirect(step_path(runbook, document.slug), runbook.slug)
    # The arrow keys never lead into a rollback.
    path = [each for each in runbook.documents.values() if each is not runbook.rollback or each is document]
    index = path.index(document)
    return context.page(
        "step",
        view,
        step=document,
        prose=view.render_step(document),
        previous=path[index - 1] if index else None,
        following=path[index + 1] if index + 1 < len(path) else None,
    )


def checks(context: RequestContext) -> Response:
    runbook = context.runbook()
    if not runbook.verify_documents:
        raise HTTPException(404, f"{runbook.title} has no checks")
    return context.page("checks", context.view(runbook))
