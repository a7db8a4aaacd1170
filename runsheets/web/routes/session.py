"""Starting, showing, annotating and ending the session."""

import asyncio
import contextlib
import itertools

from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse, Response

from runsheets import limits
from runsheets.engine import identity
from runsheets.errors import RunError
from runsheets.record.files import read_tail
from runsheets.record.session import SessionRecord
from runsheets.web.guards import is_local_path
from runsheets.web.request import RequestContext

_EARLIER_SESSIONS = 10
_LOG_LINES = 100
_LINGER = 0.3  # Seconds for the last page to fetch its style, if that is not cached.


def ask_who_and_why(visit: RequestContext) -> Response:
    desk = visit.desk
    if desk.session:
        return visit.go("/session")
    engineer = desk.settings.engineer or identity.likely_engineer()
    return visit.page("start", visit.view(), engineer=engineer, why=desk.settings.why or "")


def start(visit: RequestContext) -> Response:
    if visit.desk.session:
        return visit.go("/session")
    try:
        visit.desk.start(visit.field("engineer"), visit.field("why"))
    except RunError as error:
        raise HTTPException(422, str(error)) from None
    return visit.go("/library" if visit.desk.library else "/")


def show(visit: RequestContext) -> Response:
    session = visit.session
    if visit.desk.ended:
        return visit.page("ended", visit.view())
    others = (each for each in SessionRecord.each(session.root) if each.id != session.id)
    earlier = list(itertools.islice(others, _EARLIER_SESSIONS))
    runbook = visit.desk.find(visit.slug)[0] if visit.slug else None
    return visit.page("session", visit.view(runbook), earlier=earlier, log=_log_tail(session.record))


def add_note(visit: RequestContext) -> Response:
    if not visit.field("note").replace("\0", "").strip():
        raise HTTPException(422, "a note needs some text")
    visit.session.note(visit.field("note"))
    back = visit.field("back")
    return RedirectResponse(back if is_local_path(back) else "/session", 303)


def end(visit: RequestContext) -> Response:
    async def stop_serving() -> None:
        await asyncio.sleep(_LINGER)
        visit.desk.on_end()

    visit.desk.end("from the page")
    response = visit.page("ended", visit.view())
    response.background = BackgroundTask(stop_serving)
    return response


def _log_tail(session: SessionRecord) -> str:
    with contextlib.suppress(OSError):
        data, size = read_tail(session.log_path, 32 * limits.KIB)
        lines = data.decode(errors="replace").rstrip("\n").split("\n")
        return "\n".join(lines[size > len(data) :][-_LOG_LINES:])
    return ""
