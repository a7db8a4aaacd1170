"""The command box."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from runsheets import humanize
from runsheets.errors import ConfirmationRequired, InputError
from runsheets.targets import split_names
from runsheets.web.render import targets
from runsheets.web.request import RequestContext
from runsheets.web.routes.blocks import execution_json


def execute(context: RequestContext) -> Response:
    if not context.workspace.settings.commands:
        raise HTTPException(403, "unplanned commands are off; start runsheets with --commands")
    run, code, on = context.run("running commands"), context.field("code"), context.field("on").strip()
    confirm, timeout = context.field("confirm") or None, _timeout(context.field("timeout").strip())
    try:
        if not on:
            started = [run.execute_command(code, confirm, timeout=timeout, by=context.by)]
        elif names := split_names(context.field("targets")):
            started = run.execute_command_on(on, names, code, confirm, timeout=timeout, by=context.by)
        else:
            listed = run.command_targets(on, by=context.by)
            about = {
                "targets": targets.fold_whole(listed),
                "count": len(listed),
                "pins": run.command_pins(on),
            }
            return JSONResponse({"error": f"confirm the targets of {on}", **about}, 428)
    except ConfirmationRequired as required:
        asked = {"error": str(required), "challenge": required.challenge, "reason": required.reason}
        return JSONResponse(asked, 428)
    return JSONResponse({"executions": [execution_json(each) for each in started]}, 202)


def _timeout(text: str) -> int | None:
    if text and humanize.seconds_in(text) < 1:
        raise InputError("the timeout must be a time such as 90s, 30m or 2h")
    return int(humanize.seconds_in(text)) if text else None
