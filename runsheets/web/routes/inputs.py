"""Giving an open run its values: changing them, answering a step's question, and fetching."""

import contextlib
import threading
from collections.abc import Callable, Mapping

from starlette.responses import Response

from runsheets.engine import Operator, Run
from runsheets.errors import InputError, RunError
from runsheets.web.request import RequestContext


def change(context: RequestContext) -> Response:
    run = context.run("changing its inputs")
    untouched = {name: value for name, value in run.values.items() if name in context.group("inputs")}
    run.change_inputs(untouched | edited_inputs(context, run.values), by=context.by)
    fetch_awaited(context, run)
    return context.redirect("/", run.slug)


def give(context: RequestContext) -> Response:
    """Set the inputs and placeholders that a block asked for, and leave the rest as they are."""
    run = context.run("giving it values")
    if given := context.group("inputs"):
        run.change_inputs(run.values | given, by=context.by)
        _fetch_in_background(run, context.by)
    if filled := context.group("placeholders"):
        run.fill(filled, by=context.by)
    return Response(status_code=204)


def answer(context: RequestContext) -> Response:
    run, kept = context.run("answering its questions"), context.field("keep")
    answers: Mapping[str, str | None] = {kept: None} if kept else context.group("answers")
    if len(answers) != 1:
        raise InputError("send one answer, as answers[NAME]")
    for name, value in answers.items():
        run.answer(name, value, by=context.by)
    fetch_awaited(context, run)
    return Response(status_code=204)


def fetch(context: RequestContext) -> Response:
    fetch_awaited(context, context.run("fetching its inputs"))
    return Response(status_code=204)


def stop_fetching(context: RequestContext) -> Response:
    context.run("stopping a fetch").stop_fetching(by=context.by)
    return Response(status_code=204)


def fetch_awaited(context: RequestContext, run: Run, then: Callable[[], None] = lambda: None) -> None:
    """A program waits for the values. A page does not, as it shows how the fetching goes."""
    if run.unfetched and context.field("fetch") == "background":
        _fetch_in_background(run, context.by, then)
    else:
        run.fetch(by=context.by)
        then()


def _fetch_in_background(run: Run, by: Operator, then: Callable[[], None] = lambda: None) -> None:
    def work() -> None:
        with contextlib.suppress(RunError):  # The page shows each input that is left, and why.
            run.fetch(by=by)
            then()

    if run.unfetched:
        threading.Thread(target=work, name="runsheets-fetch", daemon=True).start()


def edited_inputs(context: RequestContext, offered: dict[str, str]) -> dict[str, str]:
    """A field that comes back as it was shown, which may be redacted, was not given by the operator."""
    return {
        name: text
        for name, text in context.group("inputs").items()
        if name not in offered or text != context.session.redact(offered[name])
    }
