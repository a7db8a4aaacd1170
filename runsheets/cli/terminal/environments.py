"""Choosing a runbook's environment, and keeping its name in the operator's sight."""

from collections.abc import Callable, Mapping

from runsheets.cli.terminal.console import Console, Screen
from runsheets.engine import choose_environment, overrides, shown_before_a_run
from runsheets.errors import InputError, RunError
from runsheets.record import RunRecord
from runsheets.runbook import Runbook


def choose(
    console: Console, runbook: Runbook, name: str | None, record: RunRecord | None = None, *, attended: bool
) -> Runbook:
    """The runbook in the environment that `--env` names, or that `record` was in, or the operator picks."""
    recorded = record.environment if record else None
    if name is not None or not (runbook.environments or recorded):
        return runbook.in_environment(name)
    if not (recorded or attended):
        names = ", ".join(runbook.environments)
        raise RunError(f"{runbook.slug} needs an environment: give --env NAME, one of {names}")
    name = recorded or _pick(console, runbook)
    try:
        return choose_environment(runbook, name)
    except InputError:
        if not attended:
            raise RunError(f"that run is in {name}, which is protected: give --env {name}") from None
    console.say(f"{'That run is in' if recorded else 'You chose'} {name}, which is PROTECTED.", fg="red")
    while True:
        try:
            return choose_environment(runbook, name, console.insist("Type its name to go on: "))
        except InputError:
            console.say("  That is not its name. Ctrl-C quits.", fg="red")


def _pick(console: Console, runbook: Runbook) -> str:
    console.say(f"Environments of {runbook.title}:")
    numbered = {str(number): name for number, name in enumerate(runbook.environments, 1)}
    for number, name in numbered.items():
        protected = runbook.environments[name].protected
        console.say(f"{number:>4}) {name}{'  (PROTECTED)' * protected}", fg="red" if protected else None)
    while True:
        typed = console.insist("Which environment? (its number in the list, or its name): ").strip()
        if typed in runbook.environments:
            return typed
        if typed in numbered:
            return numbered[typed]
        console.say("  Choose one of these. There is no default.", dim=True)


def keep_in_sight(screen: Screen, runbook: Runbook, values: Callable[[], Mapping[str, str]]) -> None:
    """Start every heading and question with the environment, and with its overrides as they then stand."""
    if (environment := runbook.environment) is None:
        return

    def tag() -> str:
        overridden = ", ".join(overrides(runbook, values()))
        text = f"{'PROTECTED ' * environment.protected}{environment.name}"
        text += f", overriding {overridden}" if overridden else ""
        colour = "red" if environment.protected else "magenta"
        return f"{screen.styled(f'[{text}]', fg=colour, bold=True, reverse=environment.protected)} "

    screen.tag = tag


def show(screen: Screen, runbook: Runbook, values: Mapping[str, str]) -> None:
    if (environment := runbook.environment) is None:
        return
    if environment.protected:
        screen.say(f"Environment: {environment.name}  *** PROTECTED ***", fg="red", bold=True)
    else:
        screen.say(f"Environment: {environment.name}", bold=True)
    shown, usual = shown_before_a_run(runbook, values), shown_before_a_run(runbook, environment.inputs)
    for name in overrides(runbook, values):
        screen.say(f"  Override: {name}={shown[name]}, in place of {usual[name]}", fg="yellow")
