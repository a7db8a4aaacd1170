"""Lint for sets of targets. It looks for programs and files, and runs none."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from runsheets.errors import TargetError
from runsheets.runbook.lint_finding import Rule
from runsheets.runbook.target_sets import Sets
from runsheets.targets import TargetSet
from runsheets.variable_names import mentioned
from runsheets.yaml_text import Fields


def is_installed(program: str, directory: Path) -> bool:
    return bool(shutil.which(os.path.join(directory, program) if "/" in program else program))


def missing_for(targets: TargetSet, directory: Path) -> Iterator[tuple[str, Rule]]:
    """What this machine lacks to reach a set. A path that depends on an input cannot be checked."""
    for choices in _clients(targets):
        if not mentioned(*choices) and not any(is_installed(each, directory) for each in choices):
            text = f"the program {' or '.join(choices)} for the targets '{targets.text}' is not installed"
            yield text, "missing-program"
    if targets.inventory and not mentioned(targets.inventory):
        path = os.path.normpath(directory / os.path.expanduser(targets.inventory))
        if not os.path.exists(path):
            yield f"the inventory {path} does not exist", "missing-path"


def _clients(targets: TargetSet) -> list[tuple[str, ...]]:
    """The programs that a set needs, each as the choices that will do."""
    match targets.kind:
        case "inventory":
            return [("ansible-inventory",), ("ssh",)]
        case "docker":
            return [(targets.program,) if targets.program else ("docker", "podman")]
        case "environment":  # A stand-in, until an environment is chosen.
            return []
        case "command":
            return [targets.command[:1]]
        case _:
            return [(targets.kind,)]


def unused_set_problems(front_matter: Fields) -> Iterator[str]:
    """For a runbook with no `on`, whose loading leaves `targets` unread."""
    sets = Sets(front_matter)
    for name in sets.recognised:
        try:
            sets.named(name)
        except TargetError as error:
            yield str(error)
        else:
            yield f"no step uses the set '{name}', so all run on this machine; add <!-- on: {name} -->"
