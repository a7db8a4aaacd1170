"""Read the snapshots that carry.bash writes, and tell what a script changed."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from runsheets.process.shell_state import ShellChange, Variable

_Item = TypeVar("_Item")

# Not `r`: a block that says `readonly` must be able to run twice.
CARRIED_ATTRIBUTES = "aAilnux"

# HOSTNAME is absent on purpose: runbooks assign it, and bash never changes it.
_NOT_THE_SCRIPTS = re.compile(
    r"_|_?RUNSHEETS_.*|__runsheets_.*|BASH(_.*|OPTS|PID)?|COLUMNS|COPROC(_PID)?|DIRSTACK|EPOCH(REALTIME|SECONDS)"
    r"|E?UID|FUNCNAME|GROUPS|HISTCMD|IFS|LINENO|LINES|MAPFILE|(OLD)?PWD|OPT(ARG|ERR|IND)|PIPESTATUS"
    r"|POSIXLY_CORRECT|PPID|PS[0-4]|S?RANDOM|REPLY|SECONDS|SHELLOPTS|SHLVL"
)
_DECLARATION = re.compile(r"declare -(\S+) [^=\n]+(=?)(.*)", re.DOTALL)
_EMPTY_MAP = re.compile(r"^declare -(\w*A\w*) (\w+)$", re.MULTILINE)


@dataclass
class _Snapshot:
    cwd: str = ""
    variables: dict[str, Variable | None] = field(default_factory=dict)
    functions: dict[str, str | None] = field(default_factory=dict)


def change_in(report: bytes) -> ShellChange | None:
    """From the first snapshot to the last. None unless there are two, and all are whole."""
    try:
        before, *_, after = _snapshots(report)
    except (ValueError, IndexError):
        return None
    variables = _difference(before.variables, after.variables)
    return ShellChange(
        {name: variable for name, variable in variables.items() if not _NOT_THE_SCRIPTS.fullmatch(name)},
        _difference(before.functions, after.functions),
        after.cwd if after.cwd != before.cwd and after.cwd else None,
    )


def _difference(
    before: Mapping[str, _Item | None], after: Mapping[str, _Item | None]
) -> dict[str, _Item | None]:
    return {name: after.get(name) for name in {**before, **after} if before.get(name) != after.get(name)}


def _snapshots(report: bytes) -> Iterator[_Snapshot]:
    fields = os.fsdecode(report).split("\0")[::-1]
    take = fields.pop
    while fields != [""]:
        snapshot = _Snapshot()
        while (kind := take()) != "end":
            if kind == "cwd":
                snapshot.cwd = take().removesuffix("\n")
            elif kind == "maps":
                for flags, name in _EMPTY_MAP.findall(take()):
                    snapshot.variables[name] = Variable({}, _attributes(flags))
            elif kind == "function":
                listing, text = take(), take().removesuffix("\n")
                _, flags, name = listing.split(" ", 2)
                snapshot.functions[name] = f"{text}\ndeclare -fx {name}" if "x" in flags else text
            elif kind == "variable":
                name, declaration, count = take(), take(), int(take())
                snapshot.variables[name] = _variable(declaration, [take() for _ in range(count)])
            else:
                raise ValueError("not a snapshot")
        yield snapshot


def _variable(declaration: str, keys_then_values: list[str]) -> Variable | None:
    """The attributes come from `declare -p`. The value does not, because its quoting varies by version."""
    match = _DECLARATION.match(declaration)
    if not match or not (match[2] or "A" in match[1]):
        return None
    attributes = _attributes(match[1])
    if "n" in attributes:
        return Variable(match[3].strip('"\n'), attributes)
    if "a" in attributes.lower():
        half = len(keys_then_values) // 2
        return Variable(dict(zip(keys_then_values[:half], keys_then_values[half:], strict=True)), attributes)
    return Variable(keys_then_values[-1], attributes) if keys_then_values else None


def _attributes(flags: str) -> str:
    return "".join(letter for letter in CARRIED_ATTRIBUTES if letter in flags)
