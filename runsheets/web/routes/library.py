"""The library's folders and runbooks, and search."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.runbook import search_runbooks
from runsheets.web.request import RequestContext
from runsheets.web.routes.files import render_file


def show(context: RequestContext, slug: str = "") -> Response:
    workspace, slug = context.workspace, slug.strip("/")
    if workspace.library is None:
        raise HTTPException(404, "one runbook is being served, not a library")
    workspace.refresh()
    if folder := workspace.library.folder(slug):
        readme = render_file(workspace, folder.readme) if folder.readme else None
        return context.page("folder", context.view(), selected=slug, folder=folder, readme=readme)
    if (entry := workspace.library.find(slug)) is None:
        raise HTTPException(404, f"the library has no runbook or folder {slug}")
    runbook = workspace.find(slug, fresh=bool(workspace.run_for(slug)))[0]
    view = context.view(runbook and context.as_chosen(runbook))
    return context.page("entry", view, selected=slug, entry=entry)


def find(context: RequestContext) -> Response:
    workspace, query = context.workspace, context.field("q").strip()
    workspace.refresh()
    results = search_runbooks(workspace.runbooks(), query)
    if query:
        context.server.log("debug", f"search for {query}: {len(results)} found")
    view = context.view(None if workspace.library else context.runbook())
    return context.page("search", view, query=context.server.redact(query), results=results)
