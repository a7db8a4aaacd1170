"""Which variables a script may set, and which it reads without allowing for their being unset."""

import re
from itertools import pairwise

from runsheets.shell.scanner import Scanner
from runsheets.shell.syntax import Expansion
from runsheets.variable_names import VARIABLE_NAME

# Loose on purpose, to cover arithmetic, `{fd}>`, and text that `trap` or `alias` will run.
_SET = re.compile(
    r"(?<![\w$-])([A-Za-z_]\w*+)(?:(?:\[[^\]\n]{0,80}\])?[ ]?[-+*/]?=(?![=~])|\+\+|--|\}[<>])", re.ASCII
)
_SET_THEIR_ARGUMENTS = frozenset(
    {"read", "mapfile", "readarray", "getopts", "declare", "typeset", "local", "readonly", "let", "wait"}
)
_TESTS = frozenset({"[", "[[", "test"})


def names_set(script: str, scanned: Scanner) -> set[str]:
    """Too many rather than too few. It leaves out what `source` and `eval` set."""
    names = set(_SET.findall(script))
    names |= {each.name for each in scanned.expansions if each.operator == "="}
    for command in scanned.commands:
        arguments = command.call[1:]
        if command.program in _SET_THEIR_ARGUMENTS:
            names.update(VARIABLE_NAME.findall(" ".join(arguments)))
        elif command.program in ("for", "select"):
            names.update(arguments[:1])
        elif command.program == "coproc":
            names.update(name + suffix for name in arguments[:1] for suffix in ("", "_PID"))
        elif command.program == "printf" and arguments[:1] == ["-v"]:
            names.update(VARIABLE_NAME.findall(" ".join(arguments[1:2])))
    return names


def unguarded_reads(scanned: Scanner) -> list[Expansion]:
    """One `${NAME:-x}`, `${NAME:?}` or `[ -n "$NAME" ]` shows that the author knows NAME may be unset."""
    guarded = {each.name for each in scanned.expansions if each.operator}
    for command in scanned.commands:
        if command.program in _TESTS:
            is_about_blank = len(command.call) <= 3 or not {"", "x"}.isdisjoint(command.call)
            for option, operand in pairwise(command.call):
                if is_about_blank or option in ("-n", "-z", "-v"):
                    guarded.update(VARIABLE_NAME.findall(operand))
    return [each for each in scanned.expansions if not (each.is_fallback or each.name in guarded)]
