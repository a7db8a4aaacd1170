"""Find and name the values that the scripts of one file need."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from runsheets.redact import asks_for_secret
from runsheets.runbook.adopt.guesses import Guess, guess_values, sets_unseen_variables, unset_variables
from runsheets.runbook.adopt.prose import running_examples
from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.runbook.adoption import Placeholder
from runsheets.shell import Quoting, Scanner, Slot, functions_in, names_set

_CLOSING_TAG = re.compile(r"</([\w.:-]+)>")
_UUID = re.compile(r"[0-9a-f-]{36}")
_CONTEXT = 100
# `NAME=`, `--option ` or `"key": `, and then any prefix of the value, such as `ghp_`.
_LABEL = re.compile(r"""(?:--([\w-]++)[ \t]++|(?<![\w-])([\w-]++)\\?["']?(?:=|:[ \t]*+))\\?["']?[\w-]*+\Z""")
_URL_USER = re.compile(r"://[^/:@\n]*+:\Z")
_CREDENTIAL = re.compile(
    r"""(?: \b(?:Bearer|Authorization:[ ]\w++)[ ]
          | \bcurl[ ].*(?:-u|--user)[ ]["']?[^:\n"'/]*+:
          | \b(?:mysql\w*+|mariadb)[ ](?:.*[ ])?(?-i:-p)["']?
          | \b(?:(?:sshpass|login)[ ](?:.*[ ])?-p|redis-cli[ ](?:.*[ ])?-a)[ ]["']?
          | \b(?:PASSWORD|IDENTIFIED[ ]BY)[ ]' )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
# A word that says only that something goes there.
_VAGUE = re.compile(
    r"FILL|IN|ME|THIS|IT|HERE|YOUR|THE|A|VALUE|TODO|TBD|CHANGE|CHANGEME|REPLACE|INSERT|ENTER|SET|REDACTED"
    r"|STRING|PLACEHOLDER|REQUIRED|X+"
)


class Script(NamedTuple):
    text: str
    scanned: Scanner
    rereadings: Rereadings
    prose: str


class Value(NamedTuple):
    """One place where a script needs a value."""

    placeholder: Placeholder
    start: int | None  # None for a variable that nothing sets.
    why: str = ""  # If it is guessed. Completes "`text` ...".


def placeholder_name(text: str) -> str:
    """`<pod name>` is POD_NAME. A letter with no ASCII form is written as its code point."""
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    escaped = "".join(
        f"U{ord(char):X}" if char.isalnum() and not char.isascii() else char for char in letters
    )
    return "_".join(re.findall("[A-Za-z0-9]+", escaped)).upper() or "VALUE"


def find_values(
    scripts: Sequence[Script], inputs: Collection[str], given: Collection[str]
) -> list[list[Value]]:
    """For each script of a file. A name has one value in a run, so the names are chosen together."""
    written = written_values(scripts, given)
    names = _GuessNames({each.placeholder.name for values in written for each in values})
    sets = [names_set(each.text, each.scanned) for each in scripts]
    set_anywhere = set(inputs).union(*sets)
    variables = set_anywhere | {read.name for each in scripts for read in each.scanned.expansions}
    set_so_far, is_unseen = set(inputs), False
    examples: list[str] = []
    for script, own, values in zip(scripts, sets, written, strict=True):
        examples += running_examples(script.prose)
        guesses = guess_values(
            script.text, script.scanned, script.rereadings, script.prose, variables, examples
        )
        values += [names.for_text(script.text, guess) for guess in guesses]
        set_so_far |= own
        is_unseen |= sets_unseen_variables(script.scanned, script.rereadings)
        known = set_anywhere if functions_in(script.text) else set_so_far  # A function may be called later.
        values += [] if is_unseen else map(names.for_variable, unset_variables(script.scanned, known))
    return written


def written_values(scripts: Sequence[Script], given: Collection[str]) -> list[list[Value]]:
    """`A=<fill in>` and `B=<fill in>` are two values, unless someone has given one for FILL_IN."""
    slots = [list(_slots(each)) for each in scripts]
    labels: dict[str, set[str]] = defaultdict(set)
    for script, own in zip(scripts, slots, strict=True):
        for slot in own:
            if _is_vague(name := placeholder_name(slot.text)) and name not in given:
                labels[name].add(_label(script.text, slot.start))

    def value(script: str, slot: Slot) -> Value:
        name = placeholder_name(slot.text)
        if len(labels[name]) > 1:
            name = _label(script, slot.start) or name
        return Value(
            Placeholder(slot.text, name, _is_secret(name, script, slot.start, slot.text)), slot.start
        )

    return [[value(script.text, slot) for slot in own] for script, own in zip(scripts, slots, strict=True)]


class _GuessNames:
    """Different texts never share a name, or keeping one as written would put it in the other's place."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._names: dict[tuple[str, str], str] = {}
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))

    def for_text(self, script: str, guess: Guess) -> Value:
        name = "ID" if _UUID.fullmatch(guess.text) else placeholder_name(guess.text)
        name = self._unique(guess.text, (_is_vague(name) and _label(script, guess.start)) or name)
        secret = _is_secret(name, script, guess.start, guess.text)
        return Value(Placeholder(guess.text, name, secret, guessed=True), guess.start, guess.why)

    def for_variable(self, variable: str) -> Value:
        name = placeholder_name(variable)
        placeholder = Placeholder(
            f"${variable}", self._unique(f"${variable}", name), asks_for_secret(name), True
        )
        return Value(placeholder, None, "is not set by any block before it")

    def _unique(self, text: str, wanted: str) -> str:
        if (text, wanted) not in self._names:
            name = wanted
            while name in self._taken:
                name = f"{wanted}_{next(self._numbers[wanted])}"
            self._taken.add(name)
            self._names[text, wanted] = name
        return self._names[text, wanted]


def _slots(script: Script) -> Iterator[Slot]:
    """A quoted `<name>` is XML or HTML if the script also has `</name>`."""
    tags = set(_CLOSING_TAG.findall(script.text))
    for slot in script.scanned.slots:
        if slot.quoting is Quoting.BARE or slot.text[1:-1].partition(" ")[0] not in tags:
            yield slot


def _is_vague(name: str) -> bool:
    return all(map(_VAGUE.fullmatch, name.split("_")))


def _label(script: str, start: int) -> str:
    """The name of the variable, option or key that the value is for."""
    found = _LABEL.search(script[max(0, start - _CONTEXT) : start])
    return placeholder_name(found[1] or found[2]) if found else ""


def _is_secret(name: str, script: str, start: int, text: str) -> bool:
    """By its name, or by what comes just before it, such as `API_TOKEN=`."""
    before, end = script[max(0, start - _CONTEXT) : start], start + len(text)
    # In a URL, what follows `host:` is a port, and what follows `user:` has an @ after it.
    if (
        asks_for_secret(name)
        or _CREDENTIAL.search(before)
        or (_URL_USER.search(before) and script.startswith("@", end))
    ):
        return True
    label = _LABEL.search(before)
    if not label or (label[1] == "secret" and "name" in text):  # It says which secret to look up.
        return False
    return asks_for_secret(placeholder_name(label[1] or label[2]))
