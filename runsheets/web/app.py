"""The table of routes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from runsheets.web import live
from runsheets.web.errors import handle_error
from runsheets.web.guards import Guards
from runsheets.web.request import RequestContext
from runsheets.web.routes import (
    approvals,
    blocks,
    commands,
    drafts,
    files,
    history,
    inputs,
    library,
    pages,
    people,
    resume,
    runs,
    runsheet,
    session,
    targets,
    undo,
    walk,
)
from runsheets.web.state import ServerState

ROUTES: tuple[tuple[str, str, Callable[..., Response]], ...] = (
    ("GET", "/session/new", session.new),
    ("POST", "/session", session.start),
    ("GET", "/session", session.show),
    ("POST", "/session/notes", session.add_note),
    ("POST", "/session/end", session.end),
    ("GET", "/people", people.show),
    ("POST", "/links", people.invite),
    ("POST", "/links/{link_id}/revoke", people.revoke),
    ("GET", "/drafts", drafts.show),
    ("POST", "/drafts", drafts.save),
    ("GET", "/library", library.show),
    ("GET", "/library/{slug:path}", library.show),
    ("GET", "/search", library.find),
    ("GET", "/", pages.landing),
    ("GET", "/steps/{slug}", pages.step),
    ("GET", "/verify", pages.checks),
    ("POST", "/runs", runs.start),
    ("POST", "/run/resume", resume.last),
    ("POST", "/run/finish", runs.finish),
    ("POST", "/run/handover", people.hand_over),
    ("POST", "/run/commands", commands.execute),
    ("POST", "/run/inputs", inputs.change),
    ("POST", "/run/values", inputs.give),
    ("POST", "/run/answer", inputs.answer),
    ("POST", "/run/fetch", inputs.fetch),
    ("POST", "/run/fetch/stop", inputs.stop_fetching),
    ("POST", "/run/undo-all", runs.undo_all),
    ("POST", "/run/reset", runs.reset_carried),
    ("POST", "/run/limit", targets.change_limit),
    ("POST", "/run/targets", targets.resolve),
    ("POST", "/run/walk", walk.start),
    ("POST", "/run/walk/answer", walk.answer),
    ("POST", "/run/walk/pause", walk.pause),
    ("POST", "/run/walk/stop", walk.stop),
    ("POST", "/steps/{slug}/mark", runs.mark),
    ("POST", "/steps/{slug}/sign-off", runs.sign_off),
    ("POST", "/steps/{slug}/override", runs.override),
    ("POST", "/steps/{slug}/repeat", runs.repeat),
    ("POST", "/steps/{slug}/skip-targets", targets.skip),
    ("POST", "/steps/{slug}/approval", approvals.request),
    ("POST", "/steps/{slug}/approval/withdraw", approvals.withdraw),
    ("POST", "/steps/{slug}/approval/override", approvals.override),
    ("POST", "/approvals/{request_id}", approvals.answer),
    ("GET", "/approvals/{request_id}/request", approvals.download),
    ("POST", "/blocks/{block_id}/acknowledge-targets", targets.acknowledge),
    ("POST", "/blocks/{block_id}/stop", targets.stop),
    ("POST", "/blocks/{block_id}/execute", blocks.execute),
    ("POST", "/blocks/{block_id}/acknowledge", blocks.acknowledge),
    ("POST", "/blocks/{block_id}/place", blocks.choose_place),
    ("POST", "/blocks/{block_id}/script", blocks.edit_script),
    ("GET", "/blocks/{block_id}/earlier", blocks.earlier),
    ("GET", "/executions/{execution_id}", blocks.describe),
    ("GET", "/executions/{execution_id}/output", blocks.whole_output),
    ("POST", "/executions/{execution_id}/stop", blocks.stop),
    ("POST", "/executions/{execution_id}/keys", blocks.type_keys),
    ("GET", "/run", runsheet.show),
    ("GET", "/runs/{run_id}", runsheet.show),
    ("GET", "/runs/{run_id}/resume", resume.show),
    ("POST", "/runs/{run_id}/resume", resume.named),
    ("GET", "/runs/{run_id}/rollback", partial(resume.show, rollback=True)),
    ("POST", "/runs/{run_id}/rollback", partial(resume.named, rollback=True)),
    ("GET", "/runs/{run_id}/download", runsheet.download),
    ("GET", "/runs/{run_id}/output/{execution_id}", runsheet.whole_output),
    ("GET", "/history", history.list_runs),
    ("GET", "/history/compare", history.compare),
    ("GET", "/history/trends", history.trends),
    ("GET", "/history/timeline", history.timeline),
    ("GET", "/history/{slug:path}/runs/{run_id}", history.show),
    ("GET", "/history/{slug:path}/runs/{run_id}/undo", undo.show),
    ("POST", "/history/{slug:path}/runs/{run_id}/undo", undo.apply),
    ("GET", "/history/{slug:path}/runs/{run_id}/download", history.download),
    ("GET", "/history/{slug:path}/runs/{run_id}/output/{execution_id}", history.whole_output),
    ("GET", "/docs/{path:path}", files.document),
    ("GET", "/files/{path:path}", files.file),
)


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "private, max-age=86400"  # For the "Session ended" page.
        return response


def create_app(server: ServerState) -> ASGIApp:
    def route(method: str, path: str, handler: Callable[..., Response]) -> Route:
        role = getattr(handler, "role", "watch" if method == "GET" else "operate")

        def endpoint(request: Request) -> Response:
            try:
                if not (person := request.state.person).can(role):
                    owner = f"only {server.people.owner.name}, who started runsheets, can do that"
                    raise HTTPException(
                        403, owner if role == "own" else f"your link is only to {person.role}"
                    )
                return handler(RequestContext(server, request), **request.path_params)
            except Exception as error:
                return handle_error(server, request, error)

        return Route(path, endpoint, methods=[method])

    return Starlette(
        routes=[
            *(route(*each) for each in ROUTES),
            WebSocketRoute("/live", partial(live.follow, server)),
            Mount(server.assets, _Assets(directory=Path(__file__).parent / "static")),
        ],
        middleware=[Middleware(Guards, server=server)],
        exception_handlers=dict.fromkeys((404, 405), partial(handle_error, server)),
    )
