"""The `runsheets` program: picks the command, and turns every error into one line and an exit status."""

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from typing import Any

import click

from runsheets.cli.output import complain
from runsheets.errors import Error, cause

# Each one's module and function.
SUBCOMMANDS = {name: (name, "command") for name in ("run", "history", "store", "undo")}
# Without an argument these still name a runbook to serve, as they did before they were commands.
_NEED_AN_ARGUMENT = {
    "adopt": ("adopt", "command"),
    "resume": ("resume", "resume"),
    "rollback": ("resume", "rollback"),
    "test": ("test", "command"),
    "approve": ("approve", "command"),
    "mcp": ("mcp", "command"),
}
SUBCOMMANDS |= _NEED_AN_ARGUMENT

_COMPLETE = "_RUNSHEETS_COMPLETE"
_CONTEXT: dict[str, Any] = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


def load_command(name: str) -> click.Command:
    module, function = SUBCOMMANDS.get(name, (name, "command"))
    command: click.Command = getattr(importlib.import_module(f"runsheets.cli.{module}"), function)
    return command


def main() -> None:
    _restart_in_utf8()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # The locale may lack a title's characters.
    # Garbage collection during imports, and again at exit, would take longer than a short step.
    gc.set_threshold(100_000)
    status = _exit_status(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _restart_in_utf8() -> None:
    """In the C locale, restart in UTF-8 mode, so that paths and arguments decode as in the records."""
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:  # noqa: SLF001
        with contextlib.suppress(OSError):  # Use -X: blocks would inherit an environment variable.
            os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def _exit_status(arguments: list[str]) -> int:
    try:
        status = _invoke(arguments)
        if sys.stdout:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader closed the pipe. Redirect stdout, or the flush at exit would print an error.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE
    except (KeyboardInterrupt, click.Abort):
        return 128 + signal.SIGINT
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.ClickException as error:
        complain(error.format_message())
    except Error as error:
        complain(str(error))
    except OSError as error:
        complain(cause(error))
    else:
        return status
    return 1


def _is_command(name: str, *rest: str) -> bool:
    if name not in _NEED_AN_ARGUMENT:
        return name in SUBCOMMANDS
    root = load_command("root")
    try:
        given = root.make_parser(click.Context(root, **_CONTEXT)).parse_args(list(rest))[0]
    except click.UsageError:
        return True
    return isinstance(given.get("runbook"), str) or not set(rest).isdisjoint(_CONTEXT["help_option_names"])


def _invoke(arguments: list[str]) -> int:
    """Run the command that the arguments name, and return its exit status."""
    if instruction := os.environ.get(_COMPLETE):
        from runsheets.cli.completion import complete

        commands = {name: load_command(name) for name in ("root", *SUBCOMMANDS)}
        return complete(instruction, _COMPLETE, commands, _CONTEXT)
    # A subcommand counts only as the first argument, so `./run` is still a directory to serve.
    name = arguments.pop(0) if arguments and _is_command(*arguments) else None
    command = load_command(name or "root")
    colour = False if os.environ.get("NO_COLOR") else None
    program = f"runsheets {name}" if name else "runsheets"
    try:
        context = command.make_context(program, arguments, color=colour, **_CONTEXT)
    except click.NoSuchOption as error:
        # For `--resume` or `--dry-run`, click would suggest `--run`, which does something else.
        if not name and any(error.option_name in each.opts for each in load_command("run").params):
            raise click.UsageError(f"{error.option_name} goes with `runsheets run RUNBOOK`") from error
        raise
    with context:
        return command.invoke(context) or 0
