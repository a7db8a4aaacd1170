"""Turn each `<placeholder>` of a script into a reference to a variable, so that its value stays data."""

import re
import shlex
import unicodedata
from typing import NamedTuple

from runsheets.redact import asks_for_secret
from runsheets.runbook.adopt.rereading import ARITHMETIC, EVALUATED, Rereading, Rereadings
from runsheets.runbook.model import Placeholder
from runsheets.shell import Heredoc, Quoting, Scanner, Slot

_REFERENCES = {
    Quoting.BARE: '"${%s}"',
    Quoting.PARAMETER: '"${%s}"',
    Quoting.SINGLE: "'\"${%s}\"'",
    Quoting.ANSI: "'\"${%s}\"$'",
}
_SPECIAL_IN_HEREDOC = re.compile(r"[\\$`]")
_CLOSING_TAG = re.compile(r"</([\w.:-]+)>")
_PLAIN_DELIMITER = re.compile(r"\w[\w.-]*")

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

Edits = dict[int, tuple[int, str]]  # Maps the start of a span to its end and its new text.


class Filled(NamedTuple):
    script: str
    placeholders: tuple[Placeholder, ...] = ()
    problem: str | None = None  # Why the script must not run.


def placeholder_name(text: str) -> str:
    """`<pod name>` is POD_NAME. A letter with no ASCII form is written as its code point."""
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    escaped = "".join(
        f"U{ord(char):X}" if char.isalnum() and not char.isascii() else char for char in letters
    )
    return "_".join(re.findall("[A-Za-z0-9]+", escaped)).upper() or "VALUE"


def refer_to_variables(script: str, scanned: Scanner, rereadings: Rereadings) -> Filled:
    tags = set(_CLOSING_TAG.findall(script))
    slots = [slot for slot in scanned.slots if not _is_tag(slot, tags)]
    placeholders: dict[str, Placeholder] = {}
    guards: dict[tuple[str, bool], str] = {}
    edits: Edits = {}
    for slot in slots:
        name = placeholder_name(slot.text)
        placeholder = placeholders.setdefault(name, Placeholder(slot.text, name))
        if asks_for_secret(name) or _stands_for_secret(script, slot):
            placeholders[name] = placeholder._replace(secret=True)
        edits |= _reference(script, slot, placeholder)
        if rereading := _rereading(slot, rereadings):
            guards.setdefault((name, rereading.numeric), _guard(placeholder, rereading))
    for heredoc in dict.fromkeys(slot.heredoc for slot in slots):
        if heredoc and heredoc.quoted:
            if heredoc.in_backticks or not _PLAIN_DELIMITER.fullmatch(heredoc.delimiter):
                return Filled(script, problem="a placeholder in its quoted heredoc cannot be filled safely")
            edits |= _unquote(script, heredoc)
    return Filled("".join(guards.values()) + _apply(script, edits), tuple(placeholders.values()))


def _is_tag(slot: Slot, tags: set[str]) -> bool:
    """A quoted `<name>` is XML or HTML if the script also has `</name>`."""
    return slot.quoting is not Quoting.BARE and slot.text[1:-1].partition(" ")[0] in tags


def _stands_for_secret(script: str, slot: Slot) -> bool:
    """Whether what comes just before a placeholder says that it is a secret, as `API_TOKEN=` does."""
    before, end = script[max(0, slot.start - _CONTEXT) : slot.start], slot.start + len(slot.text)
    # In a URL, what follows `host:` is a port, and what follows `user:` has an @ after it.
    if _CREDENTIAL.search(before) or (_URL_USER.search(before) and script.startswith("@", end)):
        return True
    label = _LABEL.search(before)
    if not label or (label[1] == "secret" and "name" in slot.text):  # It says which secret to look up.
        return False
    return asks_for_secret(placeholder_name(label[1] or label[2]))


def _reference(script: str, slot: Slot, placeholder: Placeholder) -> Edits:
    reference = _REFERENCES.get(slot.quoting, "${%s}") % placeholder.variable
    start, end = slot.start, slot.start + len(slot.text)
    if slot.quoting is Quoting.SINGLE and script[start - 1] == script[end : end + 1] == "'":
        return {start - 1: (end + 1, reference.strip("'"))}  # Drop the quotes, which would be empty.
    edits = {start: (end, reference)}
    literal = slot.quoting in (Quoting.SINGLE, Quoting.ANSI, Quoting.QUOTED_HEREDOC)
    if not literal and re.search(r"(?<![\\$])\$\Z", script[max(0, start - 2) : start]):
        edits[start - 1] = (start, "\\$")  # Otherwise "$<price>" would expand $$.
    return edits


def _rereading(slot: Slot, rereadings: Rereadings) -> Rereading | None:
    if slot.quoting is Quoting.ARITHMETIC:
        return ARITHMETIC
    return EVALUATED if slot.evaluated else rereadings.of(slot.word)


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
    return f'case "${{{placeholder.variable}}}" in {refused}) echo {message} >&2; exit 2;; esac\n'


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
