"""The library's folders and runbooks, and search."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.runbook import search_runbooks
from runsheets.web.request import RequestContext
from runsheets.web.routes.files import draw_file

_MOST_RESULTS = 100


def show(visit: RequestContext, slug: str = "") -> Response:
    desk, slug = visit.desk, slug.strip("/")
    if desk.library is None:
        raise HTTPException(404, "one runbook is being served, not a library")
    desk.refresh()
    if folder := desk.library.folder(slug):
        view = visit.view()
        readme = draw_file(view, folder.readme) if folder.readme else None
        return visit.page("folder", view, selected=slug, folder=folder, readme=readme)
    if (entry := desk.library.find(slug)) is None:
        raise HTTPException(404, f"the library has no runbook or folder {slug}")
    runbook = desk.find(slug, fresh=bool(desk.run_for(slug)))[0]
    return visit.page("entry", visit.view(runbook), selected=slug, entry=entry)


def find(visit: RequestContext) -> Response:
    desk, query = visit.desk, visit.field("q").strip()
    desk.refresh()
    results = search_runbooks(desk.runbooks(), query)
    if query:
        desk.log("debug", f"search for {query}: {len(results)} found")
    view = visit.view(None if desk.library else visit.runbook())
    return visit.page(
        "search", view, query=desk.redact(query), results=results[:_MOST_RESULTS], found=len(results)
    )
