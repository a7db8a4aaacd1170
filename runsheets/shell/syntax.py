"""The parts of a shell script that the scanner finds, and facts about common programs."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import dropwhile

from runsheets.humanize import clip

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "ash"})
CLIENTS = frozenset({"psql", "mysql", "mariadb", "sqlite3", "mongo", "mongosh", "redis-cli", "cqlsh"})
ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[[^\]]*\])?\+?=")
SUDO_VALUE_OPTIONS = ("-u", "-g", "-h", "-p", "-C", "-D", "--user", "--group")

# Programs that never run what their arguments name.
_INERT = frozenset({"echo", "printf", "grep", "egrep", "cat", "ls", "cd", "man", "which", "type", "[", "[["})
_WRAPPERS = frozenset({"command", "builtin", "exec", "env", "nohup", "time"})
_MAX_QUOTED = 80

# Programs that replace themselves with another, each with its options that take a value.
LAUNCHERS = {
    "env": ("-u", "-C", "-P", "--unset", "--chdir"),
    "nice": ("-n", "--adjustment"),
    "ionice": ("-c", "-n", "--class", "--classdata"),
    "stdbuf": ("-i", "-o", "-e"),
    "nohup": (),
}


class Quoting(Enum):
    BARE = auto()
    DOUBLE = auto()
    SINGLE = auto()
    ANSI = auto()  # $'...'
    PARAMETER = auto()  # ${NAME:-...}
    SUBSCRIPT = auto()  # ${NAME[...]} or ${NAME:...}
    ARITHMETIC = auto()
    HEREDOC = auto()
    QUOTED_HEREDOC = auto()


@dataclass(eq=False)
class Word:
    command: Command
    pieces: list[str] = field(default_factory=list)
    quoted: bool = False
    start: int = 0  # Its offset in the script.
    end: int = 0  # `script[start:end]` is the word as written, with its quotes.

    @property
    def text(self) -> str:
        """The word without its quotes, and without the contents of any `$(...)`."""
        return "".join(self.pieces)


Token = Word | str  # Text is an operator.


@dataclass(frozen=True)
class Redirection:
    """Any but a heredoc or a here-string. After `>&` and `<&`, the target may be a descriptor or `-`."""

    operator: str  # One of < > >> >| <> &> &>> >& <&
    descriptor: int | None  # The number before the operator, if one is written.
    target: Word


@dataclass(eq=False)
class Command:
    """A simple command."""

    inside: Word | None = None  # The word that its output becomes part of.
    piped_from: Command | None = None
    conditional: bool = False  # Part of a compound command, or after ||.
    words: list[Word] = field(default_factory=list)
    input: list[Word] = field(default_factory=list)  # Heredocs and here-strings.
    # Those of a loop or a group, as in `done > list`, belong to a command with no words.
    redirections: list[Redirection] = field(default_factory=list)
    fallback: Command | None = None  # The command after its ||.
    is_data: bool = False  # Its words only look like a command: an array, a pattern or arithmetic.

    @cached_property
    def arguments(self) -> list[str]:
        return [word.text for word in self.words]

    @cached_property
    def call(self) -> list[str]:
        """The arguments from the program on, without assignments and wrappers such as `env`."""
        for index, text in enumerate(self.arguments):
            if not (ASSIGNMENT.match(text) or text in _WRAPPERS):
                return self.arguments[index:]
        return []

    @cached_property
    def program(self) -> str:
        return base_name(self.call[0]) if self.call else ""

    @property
    def inert(self) -> bool:
        return self.program in _INERT

    @property
    def reads_file(self) -> bool:
        return any(each.operator == "<" for each in self.redirections)

    @property
    def output(self) -> list[Word]:
        """Where it is redirected to."""
        return [each.target for each in self.redirections if ">" in each.operator]

    @property
    def has_input(self) -> bool:
        return bool(self.input or self.reads_file or self.piped_from)


@dataclass(eq=False)
class Heredoc:
    word: Word
    delimiter: str
    quoted: bool
    strips_tabs: bool
    in_backticks: bool
    opener: tuple[int, int]  # Where the delimiter is in the script.
    body: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Slot:
    """One occurrence of a placeholder."""

    start: int
    text: str
    quoting: Quoting
    word: Word
    evaluated: bool  # Inside arithmetic or an index, however deep.
    heredoc: Heredoc | None


@dataclass(frozen=True)
class Expansion:
    """One `$NAME` or `${NAME...}` that the shell expands."""

    name: str
    start: int
    operator: str  # One of - = + ?, in a form that says what to do if it is unset.
    is_fallback: bool  # It is inside such a form, as B is in ${A:-$B}.
    word: Word


def base_name(program: str) -> str:
    return program.rpartition("/")[2]


def from_first_operand(arguments: Sequence[str], value_options: Collection[str]) -> list[str]:
    """The arguments without their leading options."""
    index = 0
    while index < len(arguments) and (option := arguments[index]).startswith("-"):
        last_of_cluster = option if option.startswith("--") else f"-{option[-1]}"
        attached = len(option) > 2 and option[:2] in value_options
        index += 2 if last_of_cluster in value_options and not attached else 1
    return list(arguments[index:])


def program_call(command: Sequence[str]) -> list[str]:
    """A command from its real program on: `/usr/bin/env -i A=1 bash -e` is `bash -e`."""
    words = list(command)
    while words and (name := base_name(words[0])) in LAUNCHERS:
        words = list(dropwhile(ASSIGNMENT.match, from_first_operand(words[1:], LAUNCHERS[name])))
    return words


def shorten(text: str) -> str:
    """A command on one line, cut short enough to quote in a message."""
    return clip(" ".join(text.split()), _MAX_QUOTED)
