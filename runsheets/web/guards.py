"""The checks that every request passes before it reaches a route, and the headers of every response."""

import contextlib
import re
from urllib.parse import quote, urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runsheets import limits
from runsheets.web.errors import error_response
from runsheets.web.people import Person
from runsheets.web.server import WILDCARDS
from runsheets.web.state import ServerState

TOKEN_HEADER = "X-Runsheets-Token"

_READS = ("GET", "HEAD")
_LOCAL_NAMES = ("localhost", "127.0.0.1", "::1")
_LOCAL_PATH = re.compile(r"/(?![/\\])[^\x00-\x20\x7f\\]*")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With `no-referrer`, our own forms would send `Origin: null`.
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def is_local_path(path: str) -> bool:
    return bool(_LOCAL_PATH.fullmatch(path))


class Guards:
    def __init__(self, app: ASGIApp, server: ServerState) -> None:
        self._app, self._server = app, server
        self._names = {*_LOCAL_NAMES, server.workspace.settings.bind.strip("[]").lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            tab = HTTPConnection(scope)
            if self._host_is_ours(tab) and self._origin_is_ours(tab) and (person := self._signed_in(tab)):
                tab.state.person = person
                await self._app(scope, receive, send)
            else:
                await send({"type": "websocket.close"})
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                self._server.log("debug", f"{scope['method']} {scope['path']} {message['status']}")
            await send(message)

        request = Request(scope, receive)
        try:
            response = await self._intercept(request)
        except HTTPException as error:
            response = error_response(self._server, request, error.status_code, error.detail)
        except ClientDisconnect:
            return
        await (response or self._app)(scope, receive, send_with_headers)

    async def _intercept(self, request: Request) -> Response | None:
        reading = request.method in _READS
        if not self._host_is_ours(request):
            raise HTTPException(403, "this server does not answer to that host name")
        people = self._server.people
        if reading and (person := people.with_token(request.query_params.get("token"))):
            return self._sign_in(request, person)
        # A revoked link must not seem to work because of another's cookie in the same browser.
        if not (person := self._signed_in(request)) or (
            reading and people.is_revoked(request.query_params.get("token"))
        ):
            offers = request.query_params.get("token"), *_offers(request)
            how = "open the link that runsheets printed when it started; it holds the token"
            raise HTTPException(
                401, "this link has been revoked" if any(map(people.is_revoked, offers)) else how
            )
        if not reading:
            if not self._origin_is_ours(request):
                raise HTTPException(403, "a page of another site cannot act here")
            form = await _read_form(request)
            # The action is that of whoever's token it carries, even if the cookie is another's.
            tokens = form.pop("_token", None), request.headers.get(TOKEN_HEADER)
            if not (person := next(filter(None, map(people.with_token, tokens)), None)):
                raise HTTPException(403, "the token is missing or wrong; reload the page")
            if not person.can("approve"):
                raise HTTPException(403, "your link is only to watch")
            # An operator may paste the page's link into a note, and the token must not be recorded.
            request.state.form = {name: people.without_tokens(text) for name, text in form.items()}
        request.state.person = person
        return self._require_session(request.scope["path"], reading)

    def _require_session(self, path: str, reading: bool) -> Response | None:
        if reading and path.startswith(f"{self._server.assets}/"):
            return None
        if self._server.workspace.ended and not (reading and path == "/session"):
            raise HTTPException(410, "this session has ended")
        if self._server.workspace.session or path == ("/session/new" if reading else "/session"):
            return None
        if reading:
            return RedirectResponse("/session/new", 302)
        raise HTTPException(409, "start the session first")

    def _sign_in(self, request: Request, person: Person) -> Response:
        path = quote(request.scope["path"])
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        response = RedirectResponse((path if is_local_path(path) else "/") + (query and f"?{query}"), 302)
        secure = request.scope["scheme"] == "https"
        response.set_cookie(_cookie_name(request), person.token, httponly=True, samesite="lax", secure=secure)
        return response

    def _signed_in(self, caller: HTTPConnection) -> Person | None:
        return next(filter(None, map(self._server.people.with_token, _offers(caller))), None)

    def _host_is_ours(self, caller: HTTPConnection) -> bool:
        return (
            self._server.workspace.settings.bind in WILDCARDS
            or _host_and_port(caller.headers.get("host", ""))[0] in self._names
        )

    def _origin_is_ours(self, caller: HTTPConnection) -> bool:
        if (origin := caller.headers.get("origin")) is None:
            return True  # Not a browser.
        name, port = _host_and_port(origin.partition("://")[2])
        our_name, our_port = _host_and_port(caller.headers.get("host", ""))
        same_name = name == our_name or (name in _LOCAL_NAMES and our_name in _LOCAL_NAMES)
        return name is not None and same_name and port == our_port


def _offers(caller: HTTPConnection) -> tuple[str | None, str | None]:
    return caller.headers.get(TOKEN_HEADER), caller.cookies.get(_cookie_name(caller))


def _cookie_name(caller: HTTPConnection) -> str:
    """A browser shares cookies between ports. Use the port that it sees, which a tunnel changes."""
    return f"runsheets_{_host_and_port(caller.headers.get('host', ''))[1] or 80}"


def _host_and_port(authority: str) -> tuple[str | None, int | None]:
    with contextlib.suppress(ValueError):
        parts = urlsplit(f"//{authority}")
        if parts.netloc == authority and "@" not in authority:
            return parts.hostname, parts.port
    return None, None


async def _read_form(request: Request) -> dict[str, str]:
    too_large = HTTPException(
        413, f"the request is over the limit of {limits.format_limit(limits.REQUEST_BODY)}"
    )
    if int(request.headers.get("content-length") or 0) > limits.REQUEST_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.REQUEST_BODY:
            raise too_large

    async def replay() -> Message:
        return {"type": "http.request", "body": bytes(body)}

    try:
        async with Request(request.scope, replay).form(max_files=0) as form:
            return {name: value for name, value in form.items() if isinstance(value, str)}
    except ValueError:
        raise HTTPException(400, "the request's body is not a form") from None
