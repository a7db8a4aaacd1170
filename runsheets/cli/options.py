"""Options that several commands share, and finding the runbook that one names."""

import os
from pathlib import Path

import click

from runsheets.cli.messages import warn
from runsheets.config import Settings, absolute, load_settings
from runsheets.errors import RunbookError

_PACKAGE = Path(__file__).parent.parent

config_option = click.option(
    "-c", "--config", type=click.Path(), metavar="FILE", help="Read FILE in place of ./config/runsheets.yml."
)
runs_dir_option = click.option(
    "--runs-dir",
    type=click.Path(readable=False),
    metavar="DIR",
    help="Where the records are kept [~/.local/share/runsheets/runs].",
)
engineer_option = click.option("-e", "--engineer", metavar="NAME", help="Who is running the session.")
why_option = click.option("-w", "--why", metavar="TEXT", help="Why: a ticket, an alert, a sentence.")
adopt_option = click.option("--adopt", is_flag=True, help="Treat plain markdown as runbooks, with review.")
log_level_option = click.option(
    "--log-level", metavar="LEVEL", help="What reaches session.log: debug, info, warn, error, fatal."
)
verbose_option = click.option("--verbose", is_flag=True, help="The same as --log-level debug.")


def settings_from(config: str | None, **given: object) -> Settings:
    if given.pop("verbose", False):
        given["log_level"] = "debug"
    settings = load_settings(given, config)
    for warning in settings.warnings:
        warn(warning)
    return settings


def locate(runbook: str | None, settings: Settings) -> Path:
    """What RUNBOOK means: a path from here, else under the `dir` setting. With none, `dir` or the example."""
    if not runbook:
        # A wheel has its own copy of the example; a checkout has the original.
        bundled = _PACKAGE / "bundled" / "hello"
        return settings.dir or (bundled if bundled.is_dir() else _PACKAGE.parent / "examples" / "hello")
    places = [absolute(runbook)]
    if settings.dir:
        places.append(settings.dir / runbook)
    for place in (*places, *(Path(f"{place}.md") for place in places)):
        if os.path.exists(place):
            return place
    also = f", here or under {settings.dir}" if settings.dir else ""
    raise RunbookError(f"no such runbook or directory: {runbook}{also}")
