"""Run step, Run the rest and Run all: starting a walk, answering it, pausing it and stopping it."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, Response

from runsheets.engine import Answer, Selection, Walk
from runsheets.errors import RunError
from runsheets.web.render import targets
from runsheets.web.request import RequestContext
from runsheets.web.routes import inputs


def start(context: RequestContext) -> Response:
    run, step = context.run("running its steps"), context.field("step")
    selections = {
        "step": Selection(steps=[step]),
        "rest": Selection(start=step or None, rest=True),
        "checks": Selection(checks=True),
        "block": Selection(steps=[step], blocks=[context.field("block")]),
        "target": Selection(steps=[step], targets=[context.field("target")]),
        "failed": Selection(steps=[step], targets=targets.failed_in(run.state.grids(step))),
    }
    if (selection := selections.get(scope := context.field("scope"))) is None:
        raise HTTPException(422, f"scope must be one of {', '.join(selections)}")
    if scope == "failed" and not selection.targets:  # No names would mean all of them.
        raise RunError(f"no target of step {step} has failed")
    walk = context.workspace.walk(run, selection, context.field("version"), context.by)
    return JSONResponse({"walk": walk.id}, 202)


def answer(context: RequestContext) -> Response:
    walk = _walk(context)
    question_id, _, choice = context.field("answer").partition(":")
    if walk.question and walk.question.id == question_id:  # A form that is out of date changes no value.
        inputs.give(context)
    walk.answer(question_id, Answer(choice, context.group("text").get(question_id, ""), context.by))
    return Response(status_code=204)


def pause(context: RequestContext) -> Response:
    _walk(context).pause(by=context.by)
    return Response(status_code=204)


def stop(context: RequestContext) -> Response:
    _walk(context).stop(by=context.by)
    return Response(status_code=204)


def _walk(context: RequestContext) -> Walk:
    walk = context.run("running its steps").last_walk
    if walk is None or walk.id != context.field("walk"):
        raise RunError("those steps are no longer being run; reload the page")
    return walk
