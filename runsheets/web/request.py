"""One request, as a handler sees it."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from runsheets.engine import Run, Session, choose_environment
from runsheets.errors import RunbookError, RunError
from runsheets.runbook import Runbook
from runsheets.web.people import Person
from runsheets.web.state import ServerState
from runsheets.web.view import View, page_url


class RequestContext:
    def __init__(self, server: ServerState, request: Request) -> None:
        self.server, self.workspace, self.request = server, server.workspace, request
        self.person: Person = request.state.person
        self.by = self.person.operator
        self.is_post = request.method == "POST"
        self.fields: dict[str, str] = request.state.form if self.is_post else dict(request.query_params)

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
        """The runbook that the request names, or else the one on screen."""
        if self.slug is None:
            if self.is_post:
                raise RunError("choose a runbook in the library first")
            raise HTTPException(302, "choose a runbook in the library first", {"Location": "/library"})
        runbook, error = self.workspace.find(self.slug)
        if runbook is None:
            raise HTTPException(409 if self.is_post else 404, error or f"no runbook {self.slug}")
        return self.as_chosen(runbook)

    @property
    def chosen(self) -> str:
        """The environment that a page was asked for in. Only opening a run puts it to use."""
        return "" if self.is_post else self.field("environment")

    def as_chosen(self, runbook: Runbook) -> Runbook:
        """The pages of a runbook that has an open run are that run's, whatever was asked for."""
        if not self.chosen or self.workspace.run_for(runbook.slug):
            return runbook
        try:
            return runbook.in_environment(self.chosen)
        except RunbookError as error:
            raise HTTPException(404, str(error)) from None

    def choose_environment(self, runbook: Runbook, default: str | None = None) -> Runbook:
        """The runbook in the environment that a run is to open in."""
        if self.field("form_version") not in ("", runbook.version):  # It showed other values or commands.
            raise RunError("the runbook changed on disk since this page loaded; reload the page")
        name, typed = self.field("environment") or default, self.field("confirm_environment")
        return choose_environment(runbook, name, typed)

    def run(self, doing: str) -> Run:
        runbook = self.runbook()
        if run := self.open_run(runbook.slug):
            return run
        raise RunError(f"start the run for {runbook.title} before {doing}")

    def open_run(self, slug: str | None) -> Run | None:
        """A request that names its run is refused once that is finished, so it never acts on the next."""
        run, named = self.workspace.run_for(slug), self.field("run")
        if named and not (run and run.record.id == named):
            raise RunError(f"run {named} is not open any more, so nothing was done; reload the page")
        return run

    def view(self, runbook: Runbook | None = None) -> View:
        return View(self.server, self.person, runbook, chosen=self.chosen)

    def view_on_screen(self) -> View:
        """For a page of the session, which keeps the sidebar of whichever runbook it was reached from."""
        runbook = self.workspace.find(self.slug)[0] if self.slug else None
        return self.view(runbook and self.as_chosen(runbook))

    def page(self, template: str, view: View, **context: object) -> Response:
        context.setdefault("environment", view.environment)
        html = self.server.templates.get_template(f"{template}.html").render(view=view, **context)
        return HTMLResponse(html.encode(errors="replace"))

    def redirect(self, path: str, slug: str | None = None) -> Response:
        """Name the page's runbook unless it is on screen, and no colleague could put another there."""
        is_shared = self.workspace.library and self.server.people.colleagues
        url = page_url(path, None if slug == self.server.on_screen and not is_shared else slug)
        return RedirectResponse(url, 303 if self.is_post else 302)
