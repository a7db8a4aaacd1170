"""A runbook's own pages: the landing page, each step, and the checks."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.web.request import RequestContext


def landing(visit: RequestContext) -> Response:
    runbook = visit.runbook()
    view = visit.view(runbook)
    return visit.page("landing", view, prose=view.draw_step(runbook.landing))


def step(visit: RequestContext, slug: str) -> Response:
    runbook = visit.runbook()
    if (document := runbook.step(slug)) is None:
        raise HTTPException(404, f"unknown step {slug}")
    # The arrow keys never lead into a rollback.
    path = [each for each in runbook.documents.values() if each is not runbook.rollback or each is document]
    index = path.index(document)
    view = visit.view(runbook)
    return visit.page(
        "step",
        view,
        step=document,
        prose=view.draw_step(document),
        previous=path[index - 1] if index else None,
        following=path[index + 1] if index + 1 < len(path) else None,
    )


def checks(visit: RequestContext) -> Response:
    runbook = visit.runbook()
    if not runbook.verify_documents:
        raise HTTPException(404, f"{runbook.title} has no checks")
    view = visit.view(runbook)
    return visit.page(
        "checks", view, sections=[(each, view.draw_step(each)) for each in runbook.verify_documents]
    )
