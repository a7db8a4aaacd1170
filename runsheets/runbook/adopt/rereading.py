"""Find the words that a program such as `eval` or `ssh` reads again as code. Quoting cannot protect them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runsheets.shell import ASSIGNMENT, CLIENTS, SHELLS, Command, Word, base_name, from_first_operand

_JOINS_ARGUMENTS = frozenset(
    {"eval", "trap", "alias", "watch", "ssh", "pdsh", "parallel", "tmux", "screen", "sqlite3"}
)
_INTERPRETERS = SHELLS | {
    "python",
    "python2",
    "python3",
    "perl",
    "ruby",
    "node",
    "php",
    "source",
    ".",
    "$SHELL",
}
_TAKES_CODE = _INTERPRETERS | CLIENTS | {"su", "runuser", "flock", "script", "sed"}
_CODE_FIRST = frozenset({"awk", "gawk", "sed"})
_RUNS_INPUT = CLIENTS | {"ssh", "su", "at", "batch", "crontab", "xargs", "parallel"}
_DECLARES = frozenset({"export", "declare", "typeset", "local", "readonly"})
_TAKES_NAMES = frozenset({"read", "unset", "mapfile", "readarray", "getopts", "wait"})
_CODE_OPTION = re.compile(r"-[A-Za-z]{0,8}[ceEr]|--(?:command|eval|execute|expression)")
_COMPARISONS = frozenset({"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})


class Rereading(NamedTuple):
    why: str  # Completes "<name> ...".
    numeric: bool = False


ARITHMETIC = Rereading("is used in arithmetic", numeric=True)
EVALUATED = Rereading("feeds arithmetic or an index")
AS_NAME = Rereading("is part of a variable's name or index")


def _by(program: str) -> Rereading:
    return Rereading(f"is read as code by {program.lstrip('$')}")


class Rereadings:
    def __init__(self, commands: Sequence[Command]) -> None:
        self._words: dict[Word, Rereading] = {}
        self._outputs: dict[Command, Rereading] = {}
        self._everything: Rereading | None = None
        for command in reversed(commands):  # Backwards: a command that runs its input marks its sources.
            self._follow_input(command)
        for command in commands:  # Forwards: an outer command marks those in its `$(...)`.
            self._words.update(_reread_words(command))
            if command.inside and (outer := self.of(command.inside)):
                self._outputs[command] = outer

    def of(self, word: Word) -> Rereading | None:
        return self._words.get(word) or self._outputs.get(word.command) or self._everything

    def runs_output_of(self, command: Command) -> bool:
        return command in self._outputs or self._everything is not None

    def _follow_input(self, command: Command) -> None:
        rereading = self._outputs.get(command) or _runs_input(command)
        if not rereading:
            return
        self._words.update(dict.fromkeys(command.input, rereading))
        if source := command.piped_from:
            self._outputs[source] = rereading
            if not source.words:  # A loop or group is piped, and any command may be inside it.
                self._everything = rereading


def _runs_input(command: Command) -> Rereading | None:
    if command.inert or not command.has_input:
        return None
    for index, name in enumerate(map(base_name, command.call)):
        if name in _RUNS_INPUT:
            return _by(name)
        if name in _INTERPRETERS and (name != "." or index == 0):
            rest = command.call[index + 1 :]
            has_script = from_first_operand(rest, ("-o",)) and not {"-s", "-", "/dev/stdin"} & set(rest)
            return None if has_script else _by(name)
    return None


def _reread_words(command: Command) -> Iterator[tuple[Word, Rereading]]:
    yield from _in_builtins(command)
    if not command.inert:
        yield from _in_programs(command)


def _in_builtins(command: Command) -> Iterator[tuple[Word, Rereading]]:
    program, texts = command.program, ["", *command.arguments, ""]
    options = "".join(text for text in command.call if text.startswith("-"))
    first_argument = len(command.words) - len(command.call) + 1
    integers, structures = "i" in options, bool(set(options) & set("aAn"))
    for index, word in enumerate(command.words):
        before, text, after = texts[index : index + 3]
        name, equals, _ = text.partition("=")
        compared = program == "[[" and {before, after} & _COMPARISONS
        if program == "let" or compared or (program in _DECLARES and integers):
            yield word, ARITHMETIC
        elif (
            (program in _DECLARES and ("<" in name or structures))
            or (program in _TAKES_NAMES and before != "-p")
            or (program in ("printf", "test", "[", "[[") and before == "-v")
            or (equals and name.endswith(("]", "]+")) and "<" in name)
        ):
            yield word, AS_NAME
        elif program == "printf" and index == first_argument:
            yield word, Rereading("is part of the format of printf")


def _in_programs(command: Command) -> Iterator[tuple[Word, Rereading]]:
    joiner = taker = awaiting = before = ""
    program = command.program
    for word, text in zip(command.words, command.arguments, strict=True):
        if joiner:
            yield word, _by(joiner)
        elif taker and (_CODE_OPTION.fullmatch(before) or _CODE_OPTION.match(text) or text.startswith("<(")):
            yield word, _by(taker)
            awaiting = awaiting if text.startswith("-") else ""
        elif awaiting and not text.startswith("-") and before not in ("-v", "-F") and text:
            yield word, _by(awaiting)
            awaiting = ""
        name = "" if ASSIGNMENT.match(text) else base_name(text)
        if name in _JOINS_ARGUMENTS or (program == "sudo" and text in ("-i", "-s")):
            joiner = joiner or (name if name in _JOINS_ARGUMENTS else "sudo")
        taker = name if name in _TAKES_CODE else taker
        awaiting = name if name in _CODE_FIRST else awaiting
        # In `sh -c -x CODE`, the code is still to come.
        if not (taker in SHELLS and _CODE_OPTION.fullmatch(before) and text.startswith("-")):
            before = text
