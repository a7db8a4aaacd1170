"""Asking for names and values."""

from collections.abc import Iterable

from runsheets.cli.terminal.console import Console
from runsheets.config import Settings
from runsheets.engine import identity, inputs
from runsheets.engine.run import Run
from runsheets.errors import InputError
from runsheets.redact import is_secret
from runsheets.runbook import Input, Placeholder


def missing_identity(settings: Settings) -> list[str]:
    asked = (("an engineer (-e NAME)", settings.engineer), ("a reason (-w TEXT)", settings.why))
    return [what for what, given in asked if not given]


def ask_identity(console: Console, settings: Settings) -> tuple[str, str]:
    """Who and why, from the settings or else from the operator."""
    engineer, why = settings.engineer, settings.why
    likely = "" if engineer else identity.likely_engineer()
    while not engineer:
        engineer = console.insist(f"Your name{offer(likely)}: ").strip() or likely
    while not why:
        why = console.insist("Why (a ticket, an alert, a sentence): ").strip()
    return engineer, why


def offer(default: str) -> str:
    return f" [{default}]" if default else ""


def ask_input(console: Console, declared: Input, current: str, *, required: bool = False) -> str:
    """A value that the input accepts. A blank answer, or none, keeps `current`."""
    secret = declared.secret or is_secret(declared.name, current)
    choices = f", one of {', '.join(declared.choices)}" if declared.choices and not secret else ""
    shown = "Enter keeps it" if secret and current else current
    prompt = f"{declared.prompt} ({declared.name}{choices}){offer(shown)}: "
    while True:
        answer = console.ask(prompt, secret=secret)
        value = (answer if secret or not answer else answer.strip()) or current
        problem = _problem(declared, value) or (required and not value and f"{declared.name} needs a value")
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


def fill_placeholders(console: Console, run: Run, placeholders: Iterable[Placeholder]) -> None:
    for placeholder in placeholders:
        current = run.variables.filled.get(placeholder.name, "")
        shown = current and run.variables.shown(placeholder.name, current)
        prompt = f"Value for {placeholder.text}{offer(shown)}: "
        if value := console.insist(prompt, secret=is_secret(placeholder.name, "")).strip():
            run.fill({placeholder.name: value})


def _problem(declared: Input, value: str) -> str | None:
    try:
        return declared.problem(inputs.clean_value(declared.name, value))
    except InputError as error:
        return str(error)
