"""Which programs and scripts a script starts, seen through wrappers such as `sudo` and `timeout`."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Literal, NamedTuple

from runsheets.shell.scanner import Scanner
from runsheets.shell.syntax import (
    ASSIGNMENT,
    LAUNCHERS,
    SHELLS,
    SUDO_VALUE_OPTIONS,
    Command,
    base_name,
    from_first_operand,
)

_BUILT_IN = """
    . : [ [[ ]] { } ! alias bg bind break builtin caller case cd command compgen complete compopt continue
    coproc declare dirs disown do done echo elif else enable esac eval exec exit export false fc fg fi for
    function getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read
    readarray readonly return select set shift shopt source suspend test then time times trap true type
    typeset ulimit umask unalias unset until wait while
"""
_BUILTINS = frozenset(_BUILT_IN.split())

# Each with its options that take a value.
_WRAPPERS = LAUNCHERS | {
    "sudo": (*SUDO_VALUE_OPTIONS, "-R", "-r", "-t", "-T", "-U", "--chdir"),
    "doas": ("-u", "-C"),
    "timeout": ("-k", "-s", "--kill-after", "--signal"),
    "xargs": ("-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s", "--max-args", "--max-procs", "--delimiter"),
    "watch": ("-n", "--interval"),
    "time": ("-f", "-o", "--format", "--output"),
    "exec": ("-a",),
    "command": (),
    "builtin": (),
    "setsid": (),
}
# After these options a wrapper runs nothing, or looks for the program somewhere that we cannot see.
_STOPS = {
    "command": re.compile(r"-p?[vV]"),
    "env": re.compile(r"-[a-z0]*[CPS].*|--chdir.*|--split-string.*"),
    "sudo": re.compile(r"-[A-Za-z]*[ielDR].*|--(?:login|edit|list|chdir|chroot).*"),
    "doas": re.compile(r"-[a-z]*C.*"),
    "ionice": re.compile(r"-[pPu].*"),
}
_INTERPRETERS = re.compile(r"python[0-9.]*|ruby|perl|php")
_PLAIN_OPTION = re.compile(r"-[euxvBw]+|--")  # Others may take a value, or give the code itself.
_LITERAL = re.compile(r"[\w./+@][\w./+@ -]*")
_FUNCTION = re.compile(r"(?<![\w.:+-])([\w.:+-]++)[ \t]*+\([ \t]*\)|\b(?:function|alias)[ \t]+([\w.:+-]+)")


class Call(NamedTuple):
    """A `script` is given to an interpreter, so it need not be executable or on PATH."""

    kind: Literal["builtin", "program", "script"]
    words: list[str]  # From its own name on.
    command: Command

    @property
    def name(self) -> str:
        return self.words[0]

    @property
    def is_literal(self) -> bool:
        """Whether the name is known without running anything."""
        return bool(_LITERAL.fullmatch(self.name))


def functions_in(script: str) -> set[str]:
    """Aliases too, and too many rather than too few."""
    return {first or second for first, second in _FUNCTION.findall(script)}


def calls_in(scanned: Scanner) -> Iterator[Call]:
    """In the order written, with a wrapper before the program that it starts."""
    for command in scanned.commands:
        words = [] if command.is_data else list(dropwhile(ASSIGNMENT.match, command.arguments))
        while words:
            yield Call("builtin" if words[0] in _BUILTINS else "program", words, command)
            if script := _script(words):
                yield Call("script", script, command)
            words = _wrapped(words)


def _script(words: list[str]) -> list[str]:
    name = base_name(words[0])
    if not (name in SHELLS or words[0] in ("source", ".") or _INTERPRETERS.fullmatch(name)):
        return []
    rest = list(dropwhile(_PLAIN_OPTION.fullmatch, words[1:]))
    gives_code = name not in SHELLS and any("e" in each for each in words[1 : len(words) - len(rest)])
    return [] if not rest or gives_code or rest[0].startswith(("-", "+")) else rest


def _wrapped(words: list[str]) -> list[str]:
    if (name := base_name(words[0])) not in _WRAPPERS:
        return []
    rest = from_first_operand(words[1:], _WRAPPERS[name])
    options = words[1 : len(words) - len(rest)]
    if name in _STOPS and any(map(_STOPS[name].fullmatch, options)):
        return []
    rest = list(dropwhile(ASSIGNMENT.match, rest[1:] if name == "timeout" else rest))
    # `watch` takes a whole command line as one word. A number is the value of an option that we do not know.
    return [] if rest and (" " in rest[0] or rest[0].isdigit()) else rest
