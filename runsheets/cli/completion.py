"""Shell completion, for bash, zsh and fish."""

import glob
import os
from collections.abc import Mapping
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from runsheets.cli import options
from runsheets.runbook import step_name

_SHELLS = ("bash", "zsh", "fish")


def complete(
    instruction: str, variable: str, commands: Mapping[str, click.Command], context: Mapping[str, Any]
) -> int:
    """`commands` maps each subcommand's name, and `root`, to its command."""
    shell, _, action = instruction.partition("_")
    completer_class = get_completion_class(shell)
    asked = action == "complete" and {"COMP_WORDS", "COMP_CWORD"} <= os.environ.keys()
    if completer_class is None or shell not in _SHELLS or not (asked or action == "source"):
        raise click.UsageError(f"{variable} must be one of {', '.join(f'{each}_source' for each in _SHELLS)}")
    completer = completer_class(commands["root"], dict(context), "runsheets", variable)
    if action == "source":
        click.echo(completer.source())
        return 0
    arguments, word = completer.get_completion_args()
    subcommands = {name: command for name, command in commands.items() if name != "root"}
    items = []
    if arguments and arguments[0] in subcommands:
        completer.cli = subcommands[arguments.pop(0)]
    elif not arguments:
        named = ((name, command) for name, command in subcommands.items() if name.startswith(word))
        items = [CompletionItem(name, help=command.get_short_help_str()) for name, command in named]
    if items:
        # List the files here: if bash is asked to add them, it drops the subcommands.
        items += [CompletionItem(path) for path in _paths(word)]
    else:
        items = _step_after_run(completer.cli, arguments, word) or completer.get_completions(arguments, word)
    click.echo("\n".join(completer.format_completion(item) for item in items))
    return 0


def step_names(context: click.Context, parameter: click.Parameter | None, word: str) -> list[CompletionItem]:
    """The steps of the runbook on the command line so far, by slug or by name."""
    runbook = options.runbook_so_far(context)
    titles = {slug: step.title for slug, step in runbook.documents.items()} if runbook else {}
    if runbook and parameter:  # An including step stands for several, and `--run` takes only one.
        titles |= {slug: "" for slug in runbook.groups if slug not in titles}
    found = ((slug if slug.startswith(word) else step_name(slug), title) for slug, title in titles.items())
    return [
        CompletionItem(value, help=title if title.isprintable() else None)
        for value, title in found
        if value.startswith(word) and value.isprintable()
    ]


def _step_after_run(command: click.Command, arguments: list[str], word: str) -> list[CompletionItem]:
    if arguments[-1:] != ["--run"] or word.startswith("-"):
        return []
    context = command.make_context("runsheets", arguments[:-1], resilient_parsing=True)
    return step_names(context, None, word) if context.params.get("runbook") else []


def _paths(word: str) -> list[str]:
    found = sorted(glob.glob(f"{glob.escape(word)}*"))
    return [f"{path}/" if os.path.isdir(path) else path for path in found if path.isprintable()]
