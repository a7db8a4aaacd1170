"""Guess which text of a script stands for a value, where no angle brackets say so."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from runsheets.runbook.adopt.logins import KUBECTL
from runsheets.runbook.adopt.prose import examples_to_replace
from runsheets.runbook.adopt.rereading import AS_NAME, Rereadings
from runsheets.runbook.lint_variables import comes_with_the_shell
from runsheets.shell import ASSIGNMENT, Command, Scanner, Word, names_set, scan, unguarded_reads

_NOUNS = """
    name id uid uuid pod node host hostname namespace cluster container service server instance ip address
    user username email file filename path dir directory url domain bucket region zone project database db
    table volume device image tag version branch number port pid job queue topic token password key value
    app application organization org tenant
"""
_VALUE_WORDS = frozenset(_NOUNS.split())
# Alone and in capitals, the others are as often a column, a keyword or a variable's name.
_NOUNS_ALONE = """
    pod node hostname namespace cluster username filename bucket pid app organization org tenant project
"""
_ALONE = frozenset(_NOUNS_ALONE.split())
_GENERATED = "[bcdfghjklmnpqrstvwxz0-9]"  # Kubernetes makes up suffixes with no vowels.
_BEFORE, _AFTER = r"(?<![\w$%@^{\\.-])", r"(?![\w=}-])"
_SHAPES = re.compile(
    rf"""(?P<braces>(?<![$%@^{{\\])\{{[A-Za-z][\w-]{{1,60}}\}}(?!\}}))
       | (?P<brackets>(?<![^\s=/:"'])\[[A-Za-z][A-Za-z_ -]{{2,60}}(?<![ ])\](?![\w*+?\[{{]))
       | (?P<colon>(?<![^\s]):[a-z][a-z_-]{{1,60}}(?![^\s]))
       | (?P<crosses>(?<![A-Za-z0-9$])(?:x{{3,60}}|X{{3,60}})(?:[.-][xX]{{1,60}}){{0,8}}(?![A-Za-z0-9]))
       | (?P<version>(?<![A-Za-z0-9$])[xX]{{1,2}}\.[yY]{{1,2}}(?:\.[zZ]{{1,2}})?(?![A-Za-z0-9]))
       | (?P<id>(?<![^\s])(?:[1-9]\d{{5,11}}|[0-9a-f]{{40}})(?![^\s]))
       | (?P<dots>(?<![^\s="'])(?:\.\.\.|…)(?![^\s"']))
       | (?P<uuid>(?<![\w-])[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}(?![\w-]))
       | (?:(?<=@)|{_BEFORE})
         (?: (?P<example>(?i:(?:your|my)[-_][\w-]{{1,60}}|change_?me)|(?:[.~]?/)?path/to/[\w./-]{{1,200}})
           | (?P<capitals>[A-Z]{{2,30}}(?:[_-][A-Z]{{2,30}}){{0,5}})
           | (?P<generated>[a-z][a-z0-9-]{{0,200}}-(?=[a-z]{{0,4}}\d)(?!\d{{5}}){_GENERATED}{{5}})
         ){_AFTER}""",
    re.VERBOSE,
)
_WHY = {
    "braces": "is a name in braces",
    "brackets": "is a name in brackets",
    "colon": "is a name after a colon",
    "crosses": "stands for something that was left out",
    "dots": "stands for something that was left out",
    "version": "stands for a version",
    "id": "may be the id of one thing, and an example",
    "uuid": "is the id of one thing, and may be an example",
    "example": "reads like an example",
    "capitals": "is a name in capitals",
    "generated": "is a generated name, which changes",
    "prose": "is to be replaced, says the text before it",
    "running example": "is an example, says the text before it",
}
_LITERAL = re.compile(r"[\w./:@+~-]+")
# Their arguments are patterns, templates or the names of variables.
_NOT_VALUES = """
    grep egrep zgrep rg sed awk jq yq tr mktemp xargs parallel export unset read printenv env declare local
    readonly for case [ [[ test
"""
_TAKE_NO_VALUES = frozenset(_NOT_VALUES.split())
_ABOUT_VARIABLES = re.compile(r"(?:^| )(?:-e|--env|env|config|secrets?|variables?|getenv)(?![\w-])")
_MAX_WORDS = 200
_MAX_EXAMPLES = 20


class Guess(NamedTuple):
    start: int
    text: str
    why: str  # Completes "`text` ...".


def guess_values(
    script: str,
    scanned: Scanner,
    rereadings: Rereadings,
    prose: str,
    variables: Collection[str],
    examples: Sequence[str],
) -> list[Guess]:
    """In order, and with none overlapping. `variables` are the names that the file sets or reads."""
    words = sorted(_arguments(scanned), key=lambda word: word.start)
    starts = [word.start for word in words]
    slots = {index for slot in scanned.slots for index in range(slot.start, slot.start + len(slot.text))}
    found: dict[int, Guess] = {}
    for kind, match in (
        *((each.lastgroup or "", each) for each in _SHAPES.finditer(script)),
        *_named(script, "running example", examples[-_MAX_EXAMPLES:]),
        *_named(script, "prose", [*examples_to_replace(prose)]),
    ):
        at = bisect_right(starts, match.start()) - 1
        word = words[at] if at >= 0 and match.start() < words[at].end else None
        is_taken = not slots.isdisjoint(range(*match.span())) or match[0] in variables
        if word and not is_taken and (kind == "prose" or _is_value(kind, match[0], word, rereadings)):
            found[match.start()] = Guess(match.start(), match[0], _WHY[kind])
    guesses: list[Guess] = []
    for _, guess in sorted(found.items()):
        if not guesses or guess.start >= guesses[-1].start + len(guesses[-1].text):
            guesses.append(guess)
    return guesses


def unset_variables(scanned: Scanner, known: Collection[str]) -> list[str]:
    """Those that the script reads and nothing sets. It may be meant as a program, or as a switch to test."""
    reads = (each for each in unguarded_reads(scanned) if not _is_program(each.word))
    names = dict.fromkeys(each.name for each in reads if each.word.command.program not in ("[", "[[", "test"))
    return [name for name in names if name not in known and not comes_with_the_shell(name)]


def reads_from_outside(script: str) -> set[str]:
    """The variables that it reads and does not set."""
    scanned = scan(script)
    return {each.name for each in unguarded_reads(scanned)} - names_set(script, scanned)


def sets_unseen_variables(scanned: Scanner, rereadings: Rereadings) -> bool:
    is_named_by_value = any(rereadings.of(slot.word) is AS_NAME for slot in scanned.slots)
    return is_named_by_value or any(
        command.program in ("source", ".", "eval") for command in scanned.commands
    )


def _arguments(scanned: Scanner) -> Iterator[Word]:
    for command in scanned.commands:
        if not command.is_data:
            yield from (word for word in command.words if not _is_program(word))
            yield from (each.target for each in command.redirections)


def _is_program(word: Word) -> bool:
    command = word.command
    return bool(command.call) and command.words[-len(command.call)] is word


def _named(script: str, kind: str, named: Sequence[str]) -> Iterator[tuple[str, re.Match[str]]]:
    texts = [text for text in dict.fromkeys(named) if _LITERAL.fullmatch(text)]
    for text in texts[:_MAX_EXAMPLES]:
        for match in re.finditer(rf"(?<![\w${{\\-]){re.escape(text)}(?![\w=-])", script):
            yield kind, match


def _is_value(kind: str, text: str, word: Word, rereadings: Rereadings) -> bool:
    command = word.command
    if len(command.words) > _MAX_WORDS or len(word.pieces) > _MAX_WORDS:
        return False
    is_assigned = bool(ASSIGNMENT.match(word.text)) and command.program in ("", "export")
    if command.program in _TAKE_NO_VALUES and not is_assigned:
        return False
    parts = re.split(r"[^a-z]+", text.lower().strip("[]{}:"))
    names_a_value = not _VALUE_WORDS.isdisjoint(parts)
    is_text = " " in word.text or bool(rereadings.of(word)) or command.program in ("echo", "printf")
    match kind:
        case "braces":  # Templates for a program's output have them too.
            is_template = (
                word.text.count("{.") or "%{" in word.text or any("format" in each for each in command.call)
            )
            return not (is_text or is_template) and (names_a_value or "/" in word.text)
        case "brackets" | "colon":  # So do patterns.
            return not is_text and names_a_value
        case "capitals":
            return not is_text and _is_name_in_capitals(text, parts, word, command)
        case "id":  # A size or a limit is a round number.
            return not is_text and not (text.isdigit() and (text.endswith("00") or int(text) % 64 == 0))
        case "dots":
            return not is_text
        case "generated":
            return command.program in KUBECTL
        case "example":
            return parts[0] != "my" or parts[-1] in _VALUE_WORDS
        case _:
            return True


def _is_name_in_capitals(text: str, parts: list[str], word: Word, command: Command) -> bool:
    if f"{text}:." in word.text or _ABOUT_VARIABLES.search(" ".join(command.call).partition(text)[0][-60:]):
        return False  # A column's title, or a variable's name.
    if len(parts) == 1:
        return parts[0] in _ALONE
    return parts[-1] in _VALUE_WORDS
