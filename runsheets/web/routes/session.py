"""Starting, showing, annotating and ending the session."""

import asyncio
import contextlib
import itertools

from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from runsheets import limits
from runsheets.engine import likely_engineer
from runsheets.errors import RunError
from runsheets.record import SessionRecord, read_tail
from runsheets.web.guards import is_local_path
from runsheets.web.people import needs
from runsheets.web.request import RequestContext

_EARLIER_SESSIONS = 10
_LOG_LINES = 100
_LINGER = 0.3  # Seconds for the last page to fetch its style, if that is not cached.


def new(context: RequestContext) -> Response:
    workspace = context.workspace
    if workspace.session:
        return context.redirect("/session")
    engineer = workspace.settings.engineer or likely_engineer()
    return context.page("start", context.view(), engineer=engineer, why=workspace.settings.why or "")


@needs("own")
def start(context: RequestContext) -> Response:
    if context.workspace.session:
        return context.redirect("/session")
    try:
        context.server.start(context.field("engineer"), context.field("why"))
    except RunError as error:
        raise HTTPException(422, str(error)) from None
    return context.redirect("/library" if context.workspace.library else "/")


def show(context: RequestContext) -> Response:
    session = context.session
    if context.workspace.ended:
        return context.page("ended", context.view())
    others = (each for each in SessionRecord.each(session.root) if each.id != session.id)
    earlier = list(itertools.islice(others, _EARLIER_SESSIONS))
    return context.page("session", context.view_on_screen(), earlier=earlier, log=_log_tail(session.record))


def add_note(context: RequestContext) -> Response:
    if not context.field("note").replace("\0", "").strip():
        raise HTTPException(422, "a note needs some text")
    if (scope := context.field("scope")) not in ("", "session"):
        raise HTTPException(422, "scope must be session, or left out")
    run = None if scope else context.open_run(context.slug)
    (run or context.session).note(context.field("note"), by=context.by)
    back = context.field("back")
    return RedirectResponse(back if is_local_path(back) else "/session", 303)


@needs("own")
def end(context: RequestContext) -> Response:
    async def stop_serving() -> None:
        await asyncio.sleep(_LINGER)
        context.server.on_end()

    context.workspace.end("from the page")
    response = context.page("ended", context.view())
    response.background = BackgroundTask(stop_serving)
    return response


def _log_tail(session: SessionRecord) -> str:
    with contextlib.suppress(OSError):
        data, size = read_tail(session.log_path, 32 * limits.KIB)
        lines = data.decode(errors="replace").rstrip("\n").split("\n")
        return "\n".join(lines[size > len(data) :][-_LOG_LINES:])
    return ""
