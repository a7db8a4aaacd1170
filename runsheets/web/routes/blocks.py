"""Running, confirming, stopping and answering blocks, and reading what they printed."""

import difflib
import json
from typing import Any, cast

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets import limits
from runsheets.ansi import to_text
from runsheets.engine import DEFAULT_WINDOW, Execution
from runsheets.errors import RunError
from runsheets.record import ExecutionRecord, Review
from runsheets.web.live import WINDOW
from runsheets.web.request import RequestContext
from runsheets.web.routes.runsheet import stream_output

_COMPARED_BYTES, _COMPARED_LINES = 64 * limits.KIB, 1000


def execute(context: RequestContext, block_id: str) -> Response:
    execution = context.run("executing blocks").execute(
        block_id,
        context.field("confirm") or None,
        digest=context.field("digest") or None,
        review=cast(Review, context.field("review")) or None,
        window=DEFAULT_WINDOW if context.field("pty") else None,
    )
    return _json(_execution_json(execution), 202)


def acknowledge(context: RequestContext, block_id: str) -> Response:
    run = context.run("confirming blocks")
    return _json(
        run.acknowledge(block_id, context.field("note"), digest=context.field("digest") or None), 201
    )


def describe(context: RequestContext, execution_id: str) -> Response:
    return _json(_execution_json(_execution(context, execution_id)))


def whole_output(context: RequestContext, execution_id: str) -> Response:
    return stream_output(_execution(context, execution_id))


def stop(context: RequestContext, execution_id: str) -> Response:
    return _json(_execution_json(context.session.stop(execution_id)), 202)


def type_keys(context: RequestContext, execution_id: str) -> Response:
    _execution(context, execution_id).send(context.field("keys"), hidden=bool(context.field("hidden")))
    return Response(status_code=204)


def earlier(context: RequestContext, block_id: str) -> Response:
    """A block's output when it last succeeded, or with `diff`, how today's differs from it."""
    runbook = context.runbook()
    view, block = context.view(runbook), runbook.find_block(block_id)
    last = view.last_time(block) if block else None
    if last is None or last.execution is None:
        raise HTTPException(404, f"block {block_id} has no earlier output")
    today = view.run.latest(block_id) if view.run else None
    if context.field("diff") and today is None:
        raise RunError("run the block first: there is no output of today's to compare")
    tail = last.execution.tail(_COMPARED_BYTES)
    text = context.server.redact(tail.data.decode(errors="replace"))
    cut, lines = tail.size > _COMPARED_BYTES, None
    if context.field("diff") and today:
        then, now = _lines(context, last.execution), _lines(context, today)
        cut |= today.output_size > _COMPARED_BYTES or _COMPARED_LINES in (len(then), len(now))
        lines = list(difflib.unified_diff(then, now, "last time", "today", lineterm=""))
    html = view.macro("block.html", "earlier", last, text, lines, cut)
    return _json({"html": str(html)})


def _lines(context: RequestContext, execution: ExecutionRecord) -> list[str]:
    text = context.server.redact(to_text(execution.output(_COMPARED_BYTES)))
    return text.removesuffix("\n").split("\n")[-_COMPARED_LINES:] if text else []


def _execution(context: RequestContext, execution_id: str) -> Execution:
    if execution := context.session.execution(execution_id):
        return execution
    raise HTTPException(404, f"no execution {execution_id}")


def _execution_json(execution: Execution) -> dict[str, Any]:
    record = execution.to_dict()  # Read the state first, so that an ended execution has all of its output.
    ended = ExecutionRecord(execution.out_path.parent.parent, record)
    data, size = execution.tail(WINDOW)
    return record | {
        "output": data.decode(errors="replace"),
        "output_size": size,
        "output_truncated": size > len(data),
        "success": ended.success,
        "expected": execution.expected if ended.ended else None,
        "result": execution.result if ended.ended else "running",
    }


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")
