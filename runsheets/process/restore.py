"""Write the bash that puts carried variables and functions back."""

import os
import re
from collections.abc import Iterator

from runsheets.process.shell_state import ShellState, Variable
from runsheets.process.snapshot import CARRIED_ATTRIBUTES

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NEEDS_ESCAPE = re.compile(r"[^ -~]|['\\]")


def restoring(state: ShellState) -> Iterator[str]:
    for name, variable in state.variables.items():
        if _NAME.fullmatch(name):
            # Unset first, to shed an inherited export. It fails only for a name that is read-only here.
            yield f"if builtin unset -v {name}; then"
            yield from _assigning(name, variable) if variable else ["builtin :"]
            yield "fi"
    # A function that was defined under extglob does not parse without it.
    yield "__runsheets_extglob=-u; if builtin shopt -q extglob; then __runsheets_extglob=-s; fi"
    yield "builtin shopt -s extglob"
    for name, text in state.functions.items():
        yield f"builtin unset -f -- {quoted(name)}" if text is None else f"builtin eval {quoted(text)}"
    yield 'builtin shopt "$__runsheets_extglob" extglob; builtin unset -v __runsheets_extglob __runsheets_key'


def quoted(text: str) -> str:
    """Any bytes as one word of plain ASCII, which no locale can misread."""
    raw = os.fsencode(text).decode("latin-1")
    return "$'" + _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", raw) + "'"


def _assigning(name: str, variable: Variable) -> Iterator[str]:
    attributes = "".join(letter for letter in variable.attributes if letter in CARRIED_ATTRIBUTES)
    if isinstance(variable.value, str):
        yield f"{name}={quoted(variable.value)}"
    elif "A" in attributes:
        yield f"builtin declare -A {name}; {name}=()"
        for key, value in variable.value.items():
            yield f'__runsheets_key={quoted(key)}; {name}["$__runsheets_key"]={quoted(value)}'
    else:
        yield f"{name}=()"
        # An index is evaluated as arithmetic, which can run commands, so only a number will do.
        yield from (
            f"{name}[{key}]={quoted(value)}" for key, value in variable.value.items() if key.isdecimal()
        )
    if attributes:
        yield f"builtin declare -{attributes} {name}"  # Last, or `i` would evaluate the value.
