"""What the commands that use stored records share: where they are, and asking before a change."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from runsheets.cli import options
from runsheets.config import Settings

F = TypeVar("F", bound=Callable[..., Any])

yes_option = click.option("-y", "--yes", is_flag=True, help="Do it without asking, for scripts.")


def where(function: F) -> F:
    """Add `--runs-dir` and `--config`, which `settings` reads in place of the command."""

    @functools.wraps(function)
    def without_them(*, runs_dir: str | None, config: str | None, **others: Any) -> Any:
        return function(**others)

    return cast(F, options.runs_dir_option(options.config_option(without_them)))


def settings(**given: object) -> Settings:
    """The two options count before a subcommand's name as well as after it."""
    own = click.get_current_context()
    above = own.parent or own
    config, runs_dir = (own.params[name] or above.params[name] for name in ("config", "runs_dir"))
    return options.settings_from(config, runs_dir=runs_dir, **given)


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
