"""One request, as a handler sees it."""

import math
import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from runsheets.engine import Run, Session
from runsheets.errors import RunError
from runsheets.runbook import Runbook
from runsheets.web.state import ServerState
from runsheets.web.view import View, page_url

_HISTORY_BUDGET = 0.02  # Seconds that a page may spend on reading earlier runs.


class RequestContext:
    def __init__(self, server: ServerState, request: Request) -> None:
        self.server, self.workspace, self.request = server, server.workspace, request
        self.acting = request.method == "POST"
        self.fields: dict[str, str] = request.state.form if self.acting else dict(request.query_params)
        # A page leaves out what is slow to find, and then asks for itself again, patiently.
        self.patient = "patient" in self.fields

    def field(self, name: str) -> str:
        return self.fields.get(name, "")

    def group(self, name: str) -> dict[str, str]:
        """The fields `name[KEY]`, by key."""
        start = f"{name}["
        fields = self.fields.items()
        return {
            key[len(start) : -1]: text for key, text in fields if key.startswith(start) and key[-1] == "]"
        }

    @property
    def session(self) -> Session:
        if self.workspace.session is None:
            raise RunError("start the session first")
        return self.workspace.session

    @property
    def slug(self) -> str | None:
        return self.field("runbook") or self.request.query_params.get("runbook") or self.server.on_screen

    def runbook(self) -> Runbook:
        """The one that the request names, or else the one on screen."""
        if self.slug is None:
            if self.acting:
                raise RunError("choose a runbook in the library first")
            raise HTTPException(302, "choose a runbook in the library first", {"Location": "/library"})
        runbook, error = self.workspace.find(self.slug)
        if runbook is None:
            raise HTTPException(409 if self.acting else 404, error or f"no runbook {self.slug}")
        return runbook

    def run(self, doing: str) -> Run:
        runbook = self.runbook()
        if run := self.workspace.run_for(runbook.slug):
            return run
        raise RunError(f"start the run for {runbook.title} before {doing}")

    def view(self, runbook: Runbook | None = None) -> View:
        return View(self.server, runbook, math.inf if self.patient else time.monotonic() + _HISTORY_BUDGET)

    def page(self, template: str, view: View, **context: object) -> Response:
        html = self.server.templates.get_template(f"{template}.html").render(view=view, **context)
        return HTMLResponse(html.encode(errors="replace"))

    def go(self, path: str, slug: str | None = None) -> Response:
        """Redirect to a page, naming its runbook only if that is not the one on screen."""
        url = page_url(path, None if slug == self.server.on_screen else slug)
        return RedirectResponse(url, 303 if self.acting else 302)
