"""Running, confirming, stopping and answering blocks, and reading what they printed."""

import difflib
import json
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets import limits
from runsheets.ansi import to_text
from runsheets.engine.consent import Review
from runsheets.engine.execution import Execution
from runsheets.engine.launch import DEFAULT_WINDOW
from runsheets.errors import RunError
from runsheets.record.execution import ExecutionRecord
from runsheets.web.live import WINDOW
from runsheets.web.request import RequestContext
from runsheets.web.routes.runsheet import stream_output

_REVIEWS: dict[str, Review] = {"agreed": "agreed", "here": "here"}  # A page cannot waive a review.
_COMPARED_BYTES, _COMPARED_LINES = 64 * limits.KIB, 1000


def execute(visit: RequestContext, block_id: str) -> Response:
    execution = visit.run("executing blocks").execute(
        block_id,
        visit.field("confirm") or None,
        digest=visit.field("digest") or None,
        review=_REVIEWS.get(visit.field("review")),
        window=DEFAULT_WINDOW if visit.field("pty") else None,
    )
    return _json(_described(execution), 202)


def acknowledge(visit: RequestContext, block_id: str) -> Response:
    run = visit.run("confirming blocks")
    return _json(run.acknowledge(block_id, visit.field("note"), digest=visit.field("digest") or None), 201)


def describe(visit: RequestContext, execution_id: str) -> Response:
    return _json(_described(_execution(visit, execution_id)))


def whole_output(visit: RequestContext, execution_id: str) -> Response:
    return stream_output(_execution(visit, execution_id))


def stop(visit: RequestContext, execution_id: str) -> Response:
    return _json(_described(visit.session.stop(execution_id)), 202)


def type_keys(visit: RequestContext, execution_id: str) -> Response:
    execution = _execution(visit, execution_id)
    # The prompt may have timed out, and a password typed at the next one would be echoed onto the record.
    if visit.field("hidden") and not execution.hidden_input:
        raise RunError("the program is no longer asking for a hidden answer, so nothing was sent")
    execution.send(visit.field("keys"))
    return Response(status_code=204)


def earlier(visit: RequestContext, block_id: str) -> Response:
    """A block's output when it last succeeded, or with `diff`, how today's differs from it."""
    runbook = visit.runbook()
    view, block = visit.view(runbook), runbook.find_block(block_id)
    last = view.last_time(block) if block else None
    if last is None or last.execution is None:
        raise HTTPException(404, f"block {block_id} has no earlier output")
    today = view.run.latest(block_id) if view.run else None
    if visit.field("diff") and today is None:
        raise RunError("run the block first: there is no output of today's to compare")
    tail = last.execution.tail(_COMPARED_BYTES)
    text = visit.desk.redact(tail.data.decode(errors="replace"))
    cut, lines = tail.size > _COMPARED_BYTES, None
    if visit.field("diff") and today:
        then, now = _lines(visit, last.execution), _lines(visit, today)
        cut |= today.output_size > _COMPARED_BYTES or _COMPARED_LINES in (len(then), len(now))
        lines = list(difflib.unified_diff(then, now, "last time", "today", lineterm=""))
    html = view.macro("block.html", "earlier", last, text, lines, cut)
    return _json({"html": str(html)})


def _lines(visit: RequestContext, execution: ExecutionRecord) -> list[str]:
    text = visit.desk.redact(to_text(execution.output(_COMPARED_BYTES)))
    return text.removesuffix("\n").split("\n")[-_COMPARED_LINES:] if text else []


def _execution(visit: RequestContext, execution_id: str) -> Execution:
    if execution := visit.session.execution(execution_id):
        return execution
    raise HTTPException(404, f"no execution {execution_id}")


def _described(execution: Execution) -> dict[str, Any]:
    record = execution.to_dict()  # First, so that whoever sees it ended has all of the output.
    ended = ExecutionRecord(execution.run.record.dir, record)
    data, size = execution.tail(WINDOW)
    return record | {
        "output": data.decode(errors="replace"),
        "output_size": size,
        "output_truncated": size > len(data),
        "success": ended.success,
        "expected": execution.expected if ended.ended else None,
    }


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")
