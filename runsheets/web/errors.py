"""Error responses: JSON for programs, and a page for people."""

from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from runsheets.errors import ConfirmationRequired, Error, InputError, NotFound, cause
from runsheets.web.state import ServerState

_ERROR_PAGE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


def handle_error(server: ServerState, request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = error_response(server, request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ConfirmationRequired):
        return JSONResponse(
            {"error": str(error), "challenge": error.challenge, "block_id": error.block_id}, 428
        )
    if isinstance(error, NotFound):
        return error_response(server, request, 404, str(error))
    if isinstance(error, Error):
        bad_form = isinstance(error, InputError) and not _is_api(request)
        return error_response(server, request, 422 if bad_form else 409, str(error))
    reason = cause(error) if isinstance(error, OSError) else repr(error)
    server.log("error", f"{request.method} {request.scope['path']} failed: {reason}")
    return error_response(server, request, 500, f"runsheets could not answer: {reason}")


def error_response(server: ServerState, request: Request, status: int, reason: str) -> Response:
    reason = server.redact(reason).encode(errors="replace").decode()
    if status == 409:
        server.log("warn", f"{request.method} {request.scope['path']} refused: {reason}")
    if _is_api(request) or prefers_json(request):
        return JSONResponse({"error": reason}, status)
    # The caller may not be signed in, so this page holds no token and loads no other file.
    page = server.templates.get_template("refusal.html").render(status=HTTPStatus(status), reason=reason)
    return HTMLResponse(page, status, {"Content-Security-Policy": _ERROR_PAGE_POLICY})


def _is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/blocks/", "/executions/")))


def prefers_json(request: Request) -> bool:
    ranked = []
    for offer in request.headers.get("accept", "").replace(" ", "").split(","):
        kind, _, weight = offer.partition(";q=")
        if kind in ("application/json", "text/html"):
            ranked.append((weight or "1", kind))
    return max(ranked, key=lambda pair: pair[0], default=("", ""))[1] == "application/json"
