"""The options that several commands share, and turning them into settings and a runbook's path."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from runsheets import runbook as runbooks  # Its names load on first use, so `--help` pays for none.
from runsheets.cli.output import warn
from runsheets.config import Settings, absolute, load_settings
from runsheets.errors import Error, RunbookError

F = TypeVar("F", bound=Callable[..., Any])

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
key_option = click.option(
    "--key", type=click.Path(readable=False), metavar="FILE", help="The SSH key to sign with [the agent's]."
)
verbose_option = click.option("--verbose", is_flag=True, help="The same as --log-level debug.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do it without asking, for scripts.")


def runbook_so_far(context: click.Context) -> "runbooks.Runbook | None":
    """For shell completion: the runbook on the command line, if it loads."""
    params = context.params
    # While an option lacks its value, click leaves the arguments unassigned.
    name = params.get("runbook") or params.get("path") or next(iter(context.args), None)
    with contextlib.suppress(Error, OSError):
        path = locate(name, load_settings(None, params.get("config")))
        return runbooks.Runbook.load(path, adopt=bool(params.get("adopt")))
    return None


def _environment_names(context: click.Context, parameter: click.Parameter, word: str) -> list[str]:
    runbook = runbook_so_far(context)
    return [name for name in (runbook.environments if runbook else ()) if name.startswith(word)]


env_option = click.option(
    "--env",
    "environment",
    metavar="NAME",
    shell_complete=_environment_names,
    help="Choose one of the runbook's environments.",
)


def settings_from(config: str | None, **overrides: object) -> Settings:
    if overrides.pop("verbose", False):
        overrides["log_level"] = "debug"
    settings = load_settings(overrides, config)
    for warning in settings.warnings:
        warn(warning)
    return settings


def locate(runbook: str | None, settings: Settings) -> Path:
    """Find RUNBOOK in the working directory, then under `dir`. The default is `dir`, or the example."""
    if not runbook:
        # A wheel has its own copy of the example; a checkout has the original.
        bundled = _PACKAGE / "bundled" / "hello"
        return settings.dir or (bundled if bundled.is_dir() else _PACKAGE.parent / "examples" / "hello")
    candidates = [absolute(runbook)]
    if settings.dir:
        candidates.append(settings.dir / runbook)
    for path in (*candidates, *(Path(f"{path}.md") for path in candidates)):
        if os.path.exists(path):
            return path
    also = f", here or under {settings.dir}" if settings.dir else ""
    if runbook in ("resume", "rollback"):
        also += f"; the command needs a run, as in `runsheets {runbook} latest`"
    if runbook == "approve":
        also += "; the command needs a request, as in `runsheets approve latest`"
    if runbook == "mcp":
        also += "; the command needs a path, as in `runsheets mcp ops/runbooks`"
    raise RunbookError(f"no such runbook or directory: {runbook}{also}")


def records_options(function: F) -> F:
    """Add `--runs-dir` and `--config`, which are read by `settings` and not passed to the command."""

    @functools.wraps(function)
    def wrapper(*, runs_dir: str | None, config: str | None, **others: Any) -> Any:
        return function(**others)

    return cast(F, runs_dir_option(config_option(wrapper)))


def settings(**overrides: object) -> Settings:
    """Load the settings. `--runs-dir` and `--config` may come before or after a subcommand's name."""
    context = click.get_current_context()
    parent = context.parent or context
    config, root = (context.params[name] or parent.params[name] for name in ("config", "runs_dir"))
    return settings_from(config, runs_dir=root, **overrides)


def runs_dir() -> Path:
    return settings().runs_dir


def example(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  runsheets {command}" for command in commands)


def confirm(question: str, yes: bool) -> bool:
    """Ask the question, unless `yes` is set. Any answer but yes, or the end of input, means no."""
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


def load_one(name: str | None, settings: Settings, *, adopt: bool) -> "runbooks.Runbook":
    """The runbook that RUNBOOK means. A library is refused."""
    path = locate(name, settings)
    if not path.is_dir() or (not adopt and (path / runbooks.MAIN_FILE).exists()):
        try:
            return runbooks.load_runbook(path, adopt=adopt)
        except runbooks.NotARunbook as error:
            if path.is_dir():
                raise
            raise RunbookError(f"{error}; for plain markdown, give --adopt") from error
    loaded = runbooks.load_path(path, adopt=adopt)
    if isinstance(loaded, runbooks.Runbook):
        return loaded
    example = next(iter(loaded.entries)).path
    raise RunbookError(f"{path} is a library of runbooks; name one of them, such as {example}")
