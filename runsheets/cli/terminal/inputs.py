"""Asking the operator for the values of inputs and placeholders."""

from collections.abc import Iterable, Mapping

from runsheets.cli.terminal.console import Console
from runsheets.engine import MissingValues, Run, clean_value, to_fetch
from runsheets.errors import InputError
from runsheets.redact import is_secret
from runsheets.runbook import Input, Placeholder, Runbook

_NO_VALUE = "-"  # Empties an optional input, where Enter would keep its value.
_AS_WRITTEN = "="  # Not Enter: an example value must not run because someone was in a hurry.


def offer(default: str) -> str:
    return f" [{default}]" if default else ""


def comes_later(runbook: Runbook, name: str, values: Mapping[str, str], missing: MissingValues) -> bool:
    """Whether a fetch will give this input, or else a step will ask for it before anything needs it."""
    return name in to_fetch(runbook, values) or (name in missing.unanswered and name not in missing)


def ask_input(console: Console, declared: Input, current: str, *, required: bool = False) -> str:
    """A value that the input accepts. A blank answer, or none, keeps `current`."""
    secret = declared.secret or is_secret(declared.name, current)
    choices = f", one of {', '.join(declared.choices)}" if declared.choices and not secret else ""
    shown = "Enter keeps it" if secret and current else current
    can_empty = declared.optional and current and not (declared.secret or declared.fetch)
    optional = f", or {_NO_VALUE} for none" if can_empty else ", optional" * declared.optional
    prompt = f"{declared.prompt} ({declared.name}{choices}{optional}){offer(shown)}: "
    while True:
        answer = console.ask(prompt, secret=secret)
        value = (answer if secret or not answer else answer.strip()) or current
        if can_empty and value == _NO_VALUE and answer:
            return ""
        is_lacking = required and not (value or declared.optional)
        problem = _problem(declared, value) or (is_lacking and f"{declared.name} needs a value")
        if answer is None or not problem:
            return value
        if not console.at_terminal:  # The next line is the answer to another question.
            raise InputError(problem)
        console.say(f"  {problem}", fg="red")


def change_inputs(console: Console, run: Run, names: Iterable[str]) -> None:
    wanted = set(names)
    asked = (declared for declared in run.runbook.inputs if declared.name in wanted)
    values = run.values | {each.name: ask_input(console, each, run.values[each.name]) for each in asked}
    if values != run.values:
        run.change_inputs(values)
    for name in () if console.exhausted else wanted.intersection(run.unanswered):
        if values[name]:  # Its default was accepted.
            run.answer(name)


def fill_placeholders(console: Console, run: Run, placeholders: Iterable[Placeholder]) -> None:
    for placeholder in placeholders:
        current = run.variables.filled.get(placeholder.name, "")
        shown = current and run.variables.shown(placeholder.name, current)
        keep = f" (a guess; {_AS_WRITTEN} keeps it as written)" if placeholder.guessed else ""
        prompt = f"Value for {placeholder.text}{keep}{offer(shown)}: "
        if value := console.insist(
            prompt, secret=placeholder.name in run.runbook.secret_placeholders
        ).strip():
            run.fill({placeholder.name: placeholder.text if keep and value == _AS_WRITTEN else value})


def _problem(declared: Input, value: str) -> str | None:
    try:
        return declared.problem(clean_value(declared.name, value))
    except InputError as error:
        return str(error)
