"""Turn each placeholder of a script into a reference to a variable, so that its value stays data."""

import re
import shlex
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from runsheets.runbook.adopt.rereading import ARITHMETIC, EVALUATED, Rereading, Rereadings
from runsheets.runbook.adopt.values import Script, Value, written_values
from runsheets.runbook.adoption import Placeholder
from runsheets.shell import Heredoc, Quoting, Scanner, Slot, scan

_REFERENCES = {
    Quoting.BARE: '"${%s}"',
    Quoting.PARAMETER: '"${%s}"',
    Quoting.SINGLE: "'\"${%s}\"'",
    Quoting.ANSI: "'\"${%s}\"$'",
}
_SPECIAL_IN_HEREDOC = re.compile(r"[\\$`]")
_PLAIN_DELIMITER = re.compile(r"\w[\w.-]*")
# What a value that is read again as code may be, as an input's pattern. `_guard` says the same in shell.
WHOLE_NUMBER, PLAIN_VALUE = "[0-9]+", "(?!-)[A-Za-z0-9_.,:/@=+-]+"

_MARK = "<guess>"
_PATH_NAME = re.compile(r"(?:^|_)(?:DIR|DIRECTORY|FOLDER|PATH|FILE|FILENAME|KUBECONFIG)(?:_|$)")
_TAKE_NO_PATHS = frozenset({"echo", "printf", "true", "false", ":"})
_TAKE_PATHS = frozenset({"cd", "pushd", "ls", "cat", "du", "cp", "mv", "tail", "less", "source", "mkdir"})

Edits = dict[int, tuple[int, str]]  # Maps the start of a span to its end and its new text.


class Filled(NamedTuple):
    script: str
    placeholders: tuple[Placeholder, ...] = ()
    problem: str | None = None  # Why the script must not run.


class Marked:
    """A script in which each value that is written in it is a slot, guessed or not."""

    def __init__(self, script: Script, values: Sequence[Value]) -> None:
        placed = sorted((each for each in values if each.start is not None), key=attrgetter("start"))
        self.text, self._rereadings = script.text, script.rereadings
        self.slots: list[tuple[Slot, Placeholder]] = []
        if not (any(each.placeholder.guessed for each in placed) and self._mark(script.text, placed)):
            slots = {slot.start: slot for slot in script.scanned.slots}
            written = (each for each in placed if not each.placeholder.guessed)
            self.slots = [(slots[each.start or 0], each.placeholder) for each in written]
        self.variables = [each.placeholder for each in values if each.start is None]

    def _mark(self, script: str, values: Sequence[Value]) -> bool:
        """Write each guess as a placeholder, so that the scanner finds how it is quoted."""
        edits: Edits = {}
        starts, shift = [], 0
        for placeholder, start, _ in values:
            starts.append((start := start or 0) + shift)
            if placeholder.guessed:
                edits[start] = (start + len(placeholder.text), _MARK)
                shift += len(_MARK) - len(placeholder.text)
        scanned = scan(text := _apply(script, edits))
        slots = {slot.start: slot for slot in scanned.slots}
        if not slots.keys() >= set(starts):
            return False
        self.text, self._rereadings = text, Rereadings(scanned.commands)
        self.slots = [(slots[start], each.placeholder) for start, each in zip(starts, values, strict=True)]
        return True

    @property
    def placeholders(self) -> tuple[Placeholder, ...]:
        by_name: dict[str, Placeholder] = {}
        for each in (*(placeholder for _, placeholder in self.slots), *self.variables):
            first = by_name.setdefault(each.name, each)
            by_name[each.name] = first._replace(secret=first.secret or each.secret)
        return tuple(by_name.values())

    def rereading(self, slot: Slot) -> Rereading | None:
        if slot.quoting is Quoting.ARITHMETIC:
            return ARITHMETIC
        return EVALUATED if slot.evaluated else self._rereadings.of(slot.word)

    def paths(self) -> list[Placeholder]:
        """Those where the shell would expand a `~`, had the operator typed the value there."""
        return list({each.name: each for slot, each in self.slots if self._is_path(slot, each)}.values())

    def _is_path(self, slot: Slot, placeholder: Placeholder) -> bool:
        program, before = slot.word.command.program, self.text[slot.start - 1 : slot.start]
        starts_word = slot.start == slot.word.start or (before == "=" and program in ("", "export"))
        if slot.quoting is not Quoting.BARE or not starts_word or self.rereading(slot):
            return False
        is_named_so = _PATH_NAME.search(placeholder.name) and program not in _TAKE_NO_PATHS
        return bool(is_named_so) or program in _TAKE_PATHS

    def substituted(self, variable_of: Callable[[Placeholder], str]) -> str | None:
        """The script with a variable in each slot, or None if that cannot be done safely."""
        edits: Edits = {}
        for slot, placeholder in self.slots:
            edits |= _reference(self.text, slot, variable_of(placeholder))
        for heredoc in dict.fromkeys(slot.heredoc for slot, _ in self.slots):
            if heredoc and heredoc.quoted:
                if heredoc.in_backticks or not _PLAIN_DELIMITER.fullmatch(heredoc.delimiter):
                    return None
                edits |= _unquote(self.text, heredoc)
        return _apply(self.text, edits)


def refer_to_variables(text: str, scanned: Scanner, rereadings: Rereadings) -> Filled:
    """For a script by itself, with only the placeholders that are written as such."""
    script = Script(text, scanned, rereadings, "")
    return with_variables(script, Marked(script, written_values([script], ())[0]), expands_home=False)


def with_variables(script: Script, marked: Marked, *, expands_home: bool) -> Filled:
    if (body := marked.substituted(attrgetter("variable"))) is None:
        return Filled(script.text, problem="a placeholder in its quoted heredoc cannot be filled safely")
    guards: dict[tuple[str, bool], str] = {}
    for slot, placeholder in marked.slots:
        if rereading := marked.rereading(slot):
            guards.setdefault((placeholder.name, rereading.numeric), _guard(placeholder, rereading))
    homes = map(_with_home, marked.paths() if expands_home else ())
    return Filled(
        "".join((*guards.values(), *homes, *map(_assignment, marked.variables), body)), marked.placeholders
    )


def _with_home(placeholder: Placeholder) -> str:
    name = placeholder.variable
    return f"""case "${{{name}}}" in '~'|'~/'*) {name}="${{HOME}}${{{name}#?}}";; esac\n"""


def _assignment(placeholder: Placeholder) -> str:
    """Kept as written, the variable has whatever value the environment gives it."""
    value = f'"${{{placeholder.variable}}}"'
    return f"[ {value} = '{placeholder.text}' ] || {placeholder.text[1:]}={value}\n"


def _reference(script: str, slot: Slot, variable: str) -> Edits:
    reference = _REFERENCES.get(slot.quoting, "${%s}") % variable
    start, end = slot.start, slot.start + len(slot.text)
    if slot.quoting is Quoting.SINGLE and script[start - 1] == script[end : end + 1] == "'":
        return {start - 1: (end + 1, reference.strip("'"))}  # Drop the quotes, which would be empty.
    edits = {start: (end, reference)}
    literal = slot.quoting in (Quoting.SINGLE, Quoting.ANSI, Quoting.QUOTED_HEREDOC)
    if not literal and re.search(r"(?<![\\$])\$\Z", script[max(0, start - 2) : start]):
        edits[start - 1] = (start, "\\$")  # Otherwise "$<price>" would expand $$.
    return edits


def _guard(placeholder: Placeholder, rereading: Rereading) -> str:
    """A line of shell that stops the script unless the value is safe to be read again as code."""
    if rereading.numeric:
        refused, rule = "*[!0-9]*", "must be a whole number"
    else:
        refused, rule = (
            "-*|*[!A-Za-z0-9_.,:/@=+-]*",
            "may hold only letters, digits and _.,:/@=+- (no - first)",
        )
    message = shlex.quote(f"{placeholder.name} {rereading.why}, so it {rule}")
    kept = f"{shlex.quote(placeholder.text)}) ;; " if placeholder.guessed else ""
    return f'case "${{{placeholder.variable}}}" in {kept}{refused}) echo {message} >&2; exit 2;; esac\n'


def _unquote(script: str, heredoc: Heredoc) -> Edits:
    """Let a quoted heredoc expand our variables, and nothing else."""
    specials = _SPECIAL_IN_HEREDOC.finditer(script, *heredoc.body)
    start, end = heredoc.opener
    return {start: (end, heredoc.delimiter)} | {
        found.start(): (found.end(), "\\" + found[0]) for found in specials
    }


def _apply(script: str, edits: Edits) -> str:
    pieces, done = [], 0
    for start, (end, text) in sorted(edits.items()):
        pieces += [script[done:start], text]
        done = end
    return "".join([*pieces, script[done:]])
