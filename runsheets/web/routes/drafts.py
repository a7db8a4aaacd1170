"""Text that was typed into a page and not yet sent. It stays in memory, and is never recorded."""

import re

from starlette.responses import JSONResponse, Response

from runsheets.redact import is_secret
from runsheets.web.request import RequestContext

_VALUE_KEY = re.compile(r"(?:inputs|placeholders)\[(\w+)\]$")


def save(context: RequestContext) -> Response:
    drafts = context.person.drafts
    drafts.update(context.group("keep"))
    for key in context.group("drop"):
        drafts.pop(key, None)
    return Response(status_code=204)


def show(context: RequestContext) -> Response:
    """A note comes back redacted. A value that holds a secret does not come back, as it would be wrong."""
    shown = {}
    for key, text in context.person.drafts.copy().items():
        redacted, value = context.server.redact(text), _VALUE_KEY.search(key)
        if not (value and (redacted != text or is_secret(value[1], text))):
            shown[key] = redacted
    return JSONResponse({"drafts": shown})
