"""Asking for a step's approval, and answering."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, PlainTextResponse, Response

from runsheets.engine import Run
from runsheets.errors import InputError, NotFound
from runsheets.record import Approval
from runsheets.web.people import needs
from runsheets.web.request import RequestContext


def request(context: RequestContext, slug: str) -> Response:
    run, digest = context.run("asking for approval"), context.field("digest") or None
    return _described(run.request_approval(slug, context.field("note"), digest=digest, by=context.by), 202)


@needs("approve")
def withdraw(context: RequestContext, slug: str) -> Response:
    run = context.run("withdrawing a request")
    if not context.person.can("operate") and not (
        (last := run.approval(slug)) and last.is_of(context.by.name)
    ):
        raise HTTPException(403, "you can take back only an approval that you gave")
    run.withdraw_approval(slug, by=context.by)
    return Response(status_code=204)


@needs("own")
def override(context: RequestContext, slug: str) -> Response:
    run, digest = context.run("overriding an approval"), context.field("digest") or None
    return _described(run.override_approval(slug, context.field("note"), digest=digest, by=context.by))


@needs("approve")
def download(context: RequestContext, request_id: str) -> Response:
    run, approval = _find(context, request_id)
    if approval.state != "waiting":
        raise NotFound(f"that request is no longer waiting: it was {approval.summary}")
    disposition = f'attachment; filename="{approval.id}.request"'
    return PlainTextResponse(run.request_text(approval), headers={"Content-Disposition": disposition})


@needs("approve")
def answer(context: RequestContext, request_id: str) -> Response:
    run, choice = _find(context, request_id)[0], context.field("answer")
    if text := context.field("text"):
        return _described(run.take_answer(text, by=context.by))
    if choice not in ("approve", "refuse"):
        raise InputError("send answer=approve or answer=refuse, or the text that `runsheets approve` printed")
    approve = choice == "approve"
    return _described(
        run.answer_approval(request_id, context.by, approve=approve, note=context.field("note"))
    )


def _find(context: RequestContext, request_id: str) -> tuple[Run, Approval]:
    for run in context.session.runs:
        for approval in (each for each in run.state.approvals if each.id == request_id):
            return run, approval
    raise NotFound("there is no such request")


def _described(approval: Approval, status: int = 200) -> Response:
    about = {
        "id": approval.id,
        "step": approval.step.slug,
        "state": approval.state,
        "summary": approval.summary,
    }
    return JSONResponse(about, status)
