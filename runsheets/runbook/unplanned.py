"""A command that is in no runbook, as a block; and the runbook of a run that has none."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from runsheets.errors import TargetError
from runsheets.redact import is_secret
from runsheets.runbook.adopt.danger import find_danger
from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.runbook.model import Block, Runbook, Step
from runsheets.runbook.set_lookup import EnvironmentSets, SetLookup
from runsheets.runbook.step_flow import Names, captures_in
from runsheets.runbook.steps import LANDING
from runsheets.runbook.target_sets import Sets
from runsheets.runbook.values import Input
from runsheets.shell import scan
from runsheets.targets import TargetSet
from runsheets.variable_names import VARIABLE_NAME
from runsheets.yaml_text import Fields

UNPLANNED = "unplanned"
BLANK = "blank"
_LITERAL = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\$])*\"""")


def blank_runbook(directory: Path, inputs: Collection[str] = (), slug: str = BLANK) -> Runbook:
    """Its commands run in `directory`."""
    path = directory / "(no runbook)"
    return Runbook(
        slug=slug,
        title="Blank run",
        dir=directory,
        main_path=path,
        single_file=True,
        landing=Step(LANDING, "Blank run", "manual", path, "", 1),
        inputs=tuple(
            Input(name, name, secret=is_secret(name, "")) for name in inputs if VARIABLE_NAME.fullmatch(name)
        ),
        blank=True,
    )


def unplanned_block(runbook: Runbook, number: int, code: str, on: TargetSet | None) -> Block:
    step = UNPLANNED
    while step in runbook.documents:
        step += "-command"
    kind = "destructive" if danger_in(code) else "run"
    return Block(f"{step}-{number}", step, "bash", (kind,), kind, code, 0, ("bash",), on=on, unplanned=True)


def danger_in(code: str) -> str | None:
    """The first command that looks destructive."""
    commands = scan(code).commands
    return find_danger(commands, Rereadings(commands))


def secrets_in(code: str) -> Iterator[tuple[str, str]]:
    """The name and value of each word such as `API_TOKEN=abc`, and of each URL that has a password."""
    for word in (word for command in scan(code).commands for word in command.words):
        name, equals, value = word.text.partition("=")
        name = name.lstrip("-").replace("-", "_").upper()
        name, value = (name, value) if equals and VARIABLE_NAME.fullmatch(name) else ("URL", word.text)
        is_expanded = "$" in value and "$" in _LITERAL.sub("", code[word.start : word.end])
        if not is_expanded and is_secret(name, value):
            yield name, value


def set_names(runbook: Runbook) -> list[str]:
    """The sets that a command can be sent to by name."""
    lookup = _lookup(runbook)
    chosen = lookup.environments.chosen
    used = (block.on.text for block in runbook.blocks.values() if block.on and block.on.is_remote)
    return list(dict.fromkeys([*used, *lookup.own.recognised, *(chosen.names if chosen else ())]))


def set_named(runbook: Runbook, text: str) -> TargetSet:
    """A set of the runbook's, or one written in place, as in `ssh:db1,db2`."""
    used = (block.on for block in runbook.blocks.values() if block.on)
    found = next((each for each in used if each.text == text.strip()), None) or _lookup(runbook).on(text)
    if found is None or found.kind in ("each", "environment"):
        raise TargetError(f"'{text}' is not a set of targets in this run")
    return found


def _lookup(runbook: Runbook) -> SetLookup:
    names = Names({each.name: each for each in runbook.inputs}, captures_in(runbook.blocks.values()))
    front_matter, environment, home = runbook.written_sets or (Fields(), Fields(), None)
    name = runbook.environment_name
    return SetLookup(
        front_matter, names, EnvironmentSets({name: Sets(environment)} if name else {}, home, name)
    )
