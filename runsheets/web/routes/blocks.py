"""Running, confirming, stopping and answering blocks, and reading what they printed."""

import json
from typing import Any, cast

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets import limits
from runsheets.ansi import to_text
from runsheets.engine import DEFAULT_WINDOW, Execution
from runsheets.history import line_changes
from runsheets.record import ExecutionRecord, Review
from runsheets.web.live import WINDOW
from runsheets.web.request import RequestContext
from runsheets.web.routes.runsheet import stream_output

_SHOWN_BYTES, _COMPARED_BYTES = 64 * limits.KIB, limits.MIB


def execute(context: RequestContext, block_id: str) -> Response:
    execution = context.run("executing blocks").execute(
        block_id,
        context.field("confirm") or None,
        digest=context.field("digest") or None,
        review=cast(Review, context.field("review")) or None,
        target=context.field("target") or None,
        window=DEFAULT_WINDOW if context.field("pty") else None,
        by=context.by,
    )
    return _json(execution_json(execution), 202)


def acknowledge(context: RequestContext, block_id: str) -> Response:
    run = context.run("confirming blocks")
    digest, target = context.field("digest") or None, context.field("target") or None
    return _json(
        run.acknowledge(block_id, context.field("note"), digest=digest, target=target, by=context.by), 201
    )


def choose_place(context: RequestContext, block_id: str) -> Response:
    run, place = context.run("reviewing blocks"), context.field("place")
    if filled := {name: value for name, value in context.group("needed").items() if value}:
        run.fill(filled, by=context.by)
    place = context.field("target") if place == "target" else place
    run.choose_place(block_id, place, digest=context.field("digest") or None, by=context.by)
    return Response(status_code=204)


def edit_script(context: RequestContext, block_id: str) -> Response:
    script = None if context.field("undo") else context.field("script")
    digest = context.field("digest") or None
    context.run("reviewing blocks").edit_script(block_id, script, digest=digest, by=context.by)
    return Response(status_code=204)


def describe(context: RequestContext, execution_id: str) -> Response:
    return _json(execution_json(_execution(context, execution_id)))


def whole_output(context: RequestContext, execution_id: str) -> Response:
    return stream_output(_execution(context, execution_id))


def stop(context: RequestContext, execution_id: str) -> Response:
    return _json(execution_json(context.session.stop(execution_id, by=context.by)), 202)


def type_keys(context: RequestContext, execution_id: str) -> Response:
    _execution(context, execution_id).send(
        context.field("keys"), hidden=bool(context.field("hidden")), by=context.by
    )
    return Response(status_code=204)


def earlier(context: RequestContext, block_id: str) -> Response:
    """A block's output when it last succeeded, or with `diff`, how today's differs from it."""
    runbook = context.runbook()
    view, block = context.view(runbook), runbook.find_block(block_id)
    last = view.last_time(block) if block else None
    if last is None or last.execution is None:
        raise HTTPException(404, f"block {block_id} has no earlier output")
    if not context.field("diff"):
        data, size = last.execution.tail(_SHOWN_BYTES)
        text = context.server.redact(data.decode(errors="replace"))
        return _json({"html": view.macro("block.html", "earlier", last, text, size > len(data))})
    target = last.execution.target
    today = view.run.latest(block_id, target) if target and view.run else view.latest(block_id)
    if today is None or today.active:
        return _json({"html": view.macro("block.html", "no_diff_yet", today)})
    outputs = last.execution, today
    cut = any(each.details.incomplete or each.tail(0).size > _COMPARED_BYTES for each in outputs)
    lines = line_changes(*(_lines(context, each) for each in outputs))
    return _json({"html": view.macro("block.html", "earlier_diff", last, lines, cut)})


def _lines(context: RequestContext, execution: ExecutionRecord) -> list[str]:
    text = context.server.redact(to_text(execution.output(_COMPARED_BYTES)))
    return text.removesuffix("\n").split("\n") if text else []


def _execution(context: RequestContext, execution_id: str) -> Execution:
    if execution := context.session.execution(execution_id):
        return execution
    raise HTTPException(404, f"no execution {execution_id}")


def execution_json(execution: Execution) -> dict[str, Any]:
    record = execution.to_dict()  # Read the state first, so that an ended execution has all of its output.
    ended = ExecutionRecord(execution.out_path.parent.parent, record)
    if ended.ended:  # A caller that is told so may go and read run.json, which is saved just after.
        execution.wait()
    data, size = execution.tail(WINDOW)
    return record | {
        **({"block_id": execution.block_id, "target": execution.target} if execution.target else {}),
        **({"unplanned": True} if execution.unplanned else {}),
        "output": data.decode(errors="replace"),
        "output_size": size,
        "output_truncated": size > len(data),
        "success": ended.success,
        "expected": execution.expected if ended.ended else None,
        "result": execution.result if ended.ended else "running",
    }


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")
