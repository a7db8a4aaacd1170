"""Options that several commands share, and finding the runbook that one names."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from runsheets.cli.output import warn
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


F = TypeVar("F", bound=Callable[..., Any])

yes_option = click.option("-y", "--yes", is_flag=True, help="Do it without asking, for scripts.")


def where(function: F) -> F:
    """Add `--runs-dir` and `--config`, which `settings` reads in place of the command."""

    @functools.wraps(function)
    def without_them(*, runs_dir: str | None, config: str | None, **others: Any) -> Any:
        return function(**others)

    return cast(F, runs_dir_option(config_option(without_them)))


def settings(**given: object) -> Settings:
    """The two options count before a subcommand's name as well as after it."""
    own = click.get_current_context()
    above = own.parent or own
    config, runs_dir = (own.params[name] or above.params[name] for name in ("config", "runs_dir"))
    return settings_from(config, runs_dir=runs_dir, **given)


def root() -> Path:
    return settings().runs_dir


def example(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  runsheets {command}" for command in commands)


def agreed(question: str, yes: bool) -> bool:
    """Anything but a yes is a no, and so is the end of the input."""
    if yes:
        return True
    click.echo(f"{question} [y/N] ", nl=False)
    answer = sys.stdin.buffer.readline(100) if sys.stdin else b""
    if not (answer and sys.stdin.isatty()):
        click.echo()
    if answer.strip().lower() in (b"y", b"yes"):
        return True
    click.echo("Nothing was changed." + ("" if answer else " A script can pass --yes."))
    return False
