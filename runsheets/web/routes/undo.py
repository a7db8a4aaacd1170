"""Undoing a run's files from its runsheet. It shows saved contents and writes files, so it is the owner's."""

import hashlib
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runsheets.errors import RecordError, RunError
from runsheets.history import StoredRun
from runsheets.undo import RunFiles, Undo, refusal
from runsheets.web.people import needs
from runsheets.web.request import RequestContext
from runsheets.web.routes.history_links import StoredLinks


class Listing(NamedTuple):
    """One run's part of a runsheet's list."""

    files: RunFiles
    place: StoredLinks
    refusal: str | None


def listings(context: RequestContext, run: StoredRun) -> list[Listing]:
    """For each run of the chain that wrote something."""
    root = context.workspace.settings.runs_dir
    found = (
        Listing(RunFiles(each), StoredLinks.of(root, each.record.dir), refusal(each)) for each in run.chain
    )
    return [each for each in found if each.files.changed or each.files.outside]


@needs("own")
def show(context: RequestContext, slug: str, run_id: str) -> Response:
    return _page(context, StoredLinks(slug, run_id), _plan(context, slug, run_id), results=None)


@needs("own")
def apply(context: RequestContext, slug: str, run_id: str) -> Response:
    place, undo = StoredLinks(slug, run_id), _plan(context, slug, run_id)
    if context.field("seen") != _digest(undo):
        raise RunError("the files have changed since that page loaded, so nothing was done; look again")
    results = undo.apply(engineer=context.person.name, why=context.session.record.why)
    return _page(context, place, undo, results=results)


def _plan(context: RequestContext, slug: str, run_id: str) -> Undo:
    root, name, force = context.workspace.settings.runs_dir, f"{slug}/{run_id}", bool(context.field("force"))
    try:
        undo = Undo(root, name, all=True, force=force)
        if not (wanted := context.field("file")):
            return undo
        # By its number, since a path need not be text that an address can hold.
        paths = {str(number): each.path for number, each in enumerate(undo.changed, 1)}
        if wanted not in paths:
            raise HTTPException(404, f"{name} changed no such file")
        return Undo(root, name, paths[wanted], force=force)
    except RecordError as error:
        raise HTTPException(409, str(error)) from None


def _digest(undo: Undo) -> str:
    plan = [(file.path, file.action, file.now) for file in undo.files]
    return hashlib.sha256(ascii(plan).encode()).hexdigest()


def _page(context: RequestContext, place: StoredLinks, undo: Undo, **more: object) -> Response:
    chosen = {name: text for name in ("file", "force", "diff") if (text := context.field(name))}
    view = context.view_on_screen()
    return context.page("undo", view, place=place, undo=undo, chosen=chosen, seen=_digest(undo), **more)
