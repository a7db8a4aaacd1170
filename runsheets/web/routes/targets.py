"""Resolving a step's targets, limiting a run to some, skipping them, and acting on a block for many."""

from collections.abc import Mapping
from typing import Literal

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.engine import PlannedTargets, Run, read_limit
from runsheets.errors import InputError, NotFound
from runsheets.runbook import Runbook
from runsheets.targets import fold, split_names
from runsheets.web.render import targets
from runsheets.web.request import RequestContext

_CHOICES: dict[str, Literal["recorded", "current"] | None] = {
    "": None,
    "recorded": "recorded",
    "current": "current",
}


def resolve(context: RequestContext) -> Response:
    run, text, use = context.run("listing its targets"), context.field("set"), context.field("use")
    if use not in _CHOICES:
        raise HTTPException(422, "use must be recorded or current")
    sets = targets.sets_of(*run.runbook.documents.values())
    if (on := next((on for on in sets if on.text == text), None)) is None:
        raise NotFound(f"{run.slug} has no set of targets {text}")
    run.resolve(on, use=_CHOICES[use], by=context.by)
    return Response(status_code=204)


def change_limit(context: RequestContext) -> Response:
    run = context.run("limiting its targets")
    check_limit(context, run.runbook, run.values)
    apply_limit(context, run)
    return Response(status_code=204)


def check_limit(context: RequestContext, runbook: Runbook, values: Mapping[str, str]) -> None:
    """Ahead of opening a run, so that a mistyped limit does not leave one open that has no limit."""
    if (limit := _limit(context)) and not runbook.has_targets:
        raise InputError(f"{runbook.slug} has no targets to limit")
    if problems := PlannedTargets(runbook, (), values, limit).problems:
        raise InputError("; ".join(problems))


def apply_limit(context: RequestContext, run: Run) -> None:
    """A blank field lifts the limit, and a request without the field keeps it."""
    if "limit" in context.fields and set(_limit(context) or ()) != set(run.state.tracker.limit or ()):
        run.limit_to([context.field("limit").strip() or "all"], by=context.by)


def _limit(context: RequestContext) -> list[str] | None:
    return read_limit([text]) if (text := context.field("limit").strip()) else None


def skip(context: RequestContext, slug: str) -> Response:
    context.run("skipping targets").skip_targets(slug, _names(context), context.field("note"), by=context.by)
    return Response(status_code=204)


def acknowledge(context: RequestContext, block_id: str) -> Response:
    """Every name is checked first, so that a mistyped one leaves none of them confirmed."""
    run, names = context.run("confirming blocks"), _names(context)
    known = set(run.targets(block_id, by=context.by))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"block {block_id} has no target {fold(unknown)} in this run")
    for name in names:
        run.acknowledge(
            block_id,
            context.field("note"),
            digest=context.field("digest") or None,
            target=name,
            by=context.by,
        )
    return Response(status_code=204)


def stop(context: RequestContext, block_id: str) -> Response:
    """Stop a block on all its targets, and a walk that would only start it on the next ones."""
    run = context.run("stopping blocks")
    commands = (each for each in run.state.commands if each.id == block_id)
    if (block := run.state.tracker.blocks.get(block_id) or next(commands, None)) is None:
        raise NotFound(f"unknown block {block_id}")
    executions, walk = targets.running(run, block), run.last_walk
    if walk and block_id in targets.being_started(run):
        walk.stop(by=context.by)
    for execution in executions:
        execution.stop(by=context.by)
    return Response(status_code=204)


def _names(context: RequestContext) -> list[str]:
    if names := split_names(context.field("targets"), items=True):
        return names
    raise InputError("say which targets, such as web1 or web[01-04]")
