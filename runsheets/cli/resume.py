"""`runsheets resume RUN` and `runsheets rollback RUN`: go on from a run that is on record, or undo it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from runsheets.cli import options
from runsheets.cli.run import read_options, run_options
from runsheets.cli.terminal.run_command import run_at_terminal
from runsheets.config import Settings
from runsheets.errors import RunbookError, RunError
from runsheets.history import History
from runsheets.record import RunRecord, SessionRecord
from runsheets.runbook import Runbook, load_runbook

_runbook_option = click.option(
    "--runbook",
    type=click.Path(readable=False),
    metavar="PATH",
    help="Where the run's runbook is, if it has moved.",
)


@click.command(epilog=options.example("resume latest", "resume ops/purge/20260304T031209 --skip vacuum"))
@click.argument("run")
@_runbook_option
@run_options
def resume(**given: Any) -> int:
    """Continue RUN as a new run, with its runbook, inputs and captured values.

    Finished steps are not repeated. RUN is a name from `runsheets history list`, or `latest`.
    """
    return _go_on(given, rollback=False)


@click.command(epilog=options.example("rollback latest", "rollback ops/purge/20260304T031209 --dry-run"))
@click.argument("run")
@_runbook_option
@run_options
def rollback(**given: Any) -> int:
    """Run the rollback of RUN's runbook, with that run's inputs and captured values.

    RUN is a name from `runsheets history list`, or `latest`.
    """
    if given["start"] or set(given["steps"]) - {"rollback"}:
        raise click.UsageError("rollback runs only the rollback; for other steps, use `runsheets resume RUN`")
    return _go_on(given | {"steps": ("rollback",)}, rollback=True)


def _go_on(given: dict[str, Any], *, rollback: bool) -> int:
    name, path, adopt = given.pop("run"), given.pop("runbook"), given.pop("adopt")
    request, settings = read_options(given)
    record = History(settings.runs_dir).find(name)
    if record.is_blank:
        raise RunError(f"run {record.id} has no runbook, so there is nothing to go on with or to undo")
    if record.opening and not settings.why:  # Who is there may differ, but the reason stands.
        settings = replace(settings, why=record.opening["why"])
    request = request._replace(resume=True, record=record, rollback=rollback)
    return run_at_terminal(lambda: _runbook_of(record, path, settings, adopt=adopt), request, settings)


def _runbook_of(record: RunRecord, given: str | None, settings: Settings, *, adopt: bool) -> Runbook:
    """It gets the run's slug, which may be from a library, so that the new run is listed beside the old."""
    path = options.locate(given, settings) if given else _last_seen_at(record, settings)
    adopted = any(each.details.fence is not None for each in record.execution_records())
    adopt = adopt or adopted or bool(record.opening and record.opening.get("adopt"))
    return load_runbook(path, adopt=adopt, slug=record.runbook)


def _last_seen_at(record: RunRecord, settings: Settings) -> Path:
    if record.opening:
        places = [Path(record.opening["path"])]
    else:  # The gem records only the library.
        session = SessionRecord.find(settings.runs_dir, record.session)
        library = session.data.get("library") if session else None
        places = [Path(str(library), record.runbook + suffix) for suffix in ("", ".md") if library]
    if found := next(filter(os.path.exists, places), None):
        return found
    where = f"is no longer at {places[0]}" if places else "is not named in its record"
    raise RunbookError(f"the runbook of run {record.id} {where}; give --runbook PATH")
