"""Find attributes that say where or whether a step runs, but are written so that they would not be read.

To ignore one would run the step here, or unguarded. But `on` and `when` are also plain English, so a comment
that does not start like attributes counts only if the word has a value of the attribute's own kind.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from runsheets.humanize import clip
from runsheets.runbook import front_matter
from runsheets.runbook.comments import quote_values
from runsheets.runbook.ignored import outside_fences
from runsheets.runbook.steps import ATTRIBUTES, GUARDS, TARGET_ATTRIBUTES, Draft
from runsheets.runbook.target_sets import IN_PLACE
from runsheets.yaml_text import Fields, YamlError, as_boolean

_FORMS = {
    "on": 'on: web, batch: 2 --> or <!-- on: "ssh:web[01-12],db1"',
    "each": 'each: REGION in $REGIONS --> or <!-- each: "REGION in eu, us"',
    "batch": "on: web, batch: 2",
    "max_failures": "on: web, max_failures: 1",
    "when": "when: CAUSE == 'disk'",
    "ask": "ask: CAUSE",
    "always": "always: true",
    "approval": "approval: true",
    "include": "include: drain.md",
    "with": "include: drain.md, with: {HOST: $PRIMARY}",
}
# Each is taken for its attribute only where a value of that attribute's kind follows.
_MISSPELT = {
    "max_failures": "max[- ]?failures",
    "each": "for[-_]?each",
    "on": "no|onn|om|hosts?|targets?|runs?[-_]?on",
    "when": "wehn|whne|hwen|wh?ee?nn?|whn",
    "ask": "aks|sak|asks",
    "always": "all?w[ay]{1,2}s?|alawys|always[-_]run|run[-_]always",
    "include": "in[cl]{1,2}[ud]{1,2}e?s?|inc[ul]{2}des?|inlcudes?",
    "with": "wiht|wtih",
    "approval": "ap+ro+v+(?:al+s?|el?)|approval[-_]?(?:required|needed)|(?:requires?|needs?)[-_]?approval",
}
_END = r"""["']?(?:[ \t]*+(?:[,;}\n]|\Z)|[ \t]++\w++:)"""  # The last is a key after a forgotten comma.
_VARIABLE = r"\$?[A-Z][A-Z0-9_]++"
_VALUES = {
    "each": r"\$?\w++ in \S",
    "batch": rf"(?:[0-9]++%?|all){_END}",
    "max_failures": "[0-9]",
    "when": rf"[^\n]{{0,200}}?(?:[=!]=|\| ?int\b)|(?:not )?{_VARIABLE}(?:{_END}|\|| ?[<>]| (?:not )?in "
    rf"| is (?:not |un)?defined| (?:and|or) (?:not )?{_VARIABLE})"
    rf"|[^\n]{{1,200}}?['\"] (?:not )?in {_VARIABLE}"
    rf"|(?:true|false|never){_END}",
    "ask": rf"{_VARIABLE}{_END}|\[ ?{_VARIABLE} ?[,\]]",
    "always": rf"(?i:true|yes){_END}",
    "include": rf"\S{{1,200}}\.md\b|\[?\.\.?/\S|[\w.-]{{1,200}}/[\w./-]{{0,200}}{_END}",
    "with": r"\{",
    "approval": rf"(?i:true|yes){_END}|\[",
}
_ONE_WORD = re.compile(rf"(?![0-9]+[-/][0-9]+[-/][0-9])\S{{1,300}}{_END}")  # But not a date.
# A value that is all there is, up to the next key. It tells `on web` from `on web, the port differs`.
_BARE_VALUE = re.compile(r"(?:\w++ in \$)?\S{1,300}\s*+(?:\Z|,?\s*+\w++:)")
_BARE = (*TARGET_ATTRIBUTES, "always", "approval", "include")  # `ask DBA` is as likely to be a note.
_COMPARISON = re.compile(rf"""{_VARIABLE}(?:\|\w++)? ?[=!<>]=? ?(?:'[^']*+'|"[^"]*+"|[0-9]++)\s*+""")
_ENDS_A_VALUE = re.compile(r"(?:,|: ?(?:[0-9]+|true|false))\s*\Z")
_NAMES = "|".join(GUARDS)
_WORD = re.compile(
    rf"""(?<![^\s,;{{"'-])(?<!\w-)({_NAMES}|{"|".join(_MISSPELT.values())})(?![\w-])"""
    r"""["']?[ \t]*+([:=]?)\s*+""",
    re.IGNORECASE | re.ASCII,
)
_FIRST_KEY = re.compile(r"""[\s{"'-]*+([A-Za-z_][\w-]*+)["']?[ \t]*+:""")
_QUOTED_VALUE = re.compile(r"""([:=][ \t]*+)("[^"]*+"|'[^']*+')""")
_RUN_ON_KEY = re.compile(rf"\s(?:{'|'.join((*ATTRIBUTES, *GUARDS))})[:=]")
_OPENING = re.compile("<!--")
_COMMENT = re.compile(r"<!--(.*?)(?:-?-->|(?=<!--)|\Z)", re.DOTALL)
_COMMENTED_OUT = re.compile(r"^[ \t>]*(?:```|~~~|## )", re.MULTILINE)


class Misread(NamedTuple):
    name: str
    problem: str
    is_last: bool = False  # Nothing follows it, so it may be meant for the heading below.


@lru_cache(maxsize=64)
def _value_pattern(name: str, sets: tuple[str, ...]) -> re.Pattern[str]:
    known = "".join(rf"|{re.escape(each)}{_END}" for each in sets)
    value = rf"(?:{'|'.join(IN_PLACE)}):[\w$]{known}" if name == "on" else _VALUES[name]
    return re.compile(rf"""["']?(?:{value})""")


def names_a_set(text: str, sets: Sequence[str]) -> bool:
    return bool(_value_pattern("on", tuple(sets)).match(text))


def asks_for_approval(fields: Fields) -> bool:
    """Whether `approval` has a value of ours, and is not a note such as `approval: change board`."""
    value = fields["approval"]
    return isinstance(value, list) or bool(as_boolean(value))


def guards_in(text: str, sets: Sequence[str]) -> Iterator[str]:
    """The guards that a comment's text sets, or tries to, as they are spelt there."""
    first = _FIRST_KEY.match(text)
    first_key = first[1] if first else None
    return (found[1] for found in _words(text) if _is_guard(found, text, first_key, sets))


def _is_guard(found: re.Match[str], text: str, first_key: str | None, sets: Sequence[str]) -> bool:
    word, mark = found.groups()
    name, is_attributes = _name(word), first_key in (*ATTRIBUTES, *GUARDS)
    before = text[max(found.start() - 80, 0) : found.start()].rstrip(" \t{\"'-")
    is_first = not before.strip()
    has_value = bool(_value_pattern(name, tuple(sets)).match(text, found.end()))
    if not mark:  # `on web`
        is_key = is_first or (is_attributes and bool(_ENDS_A_VALUE.search(before)))
        if word == "when":  # `when A == 'x'`, but not `when a == b, it is safe`.
            return is_key and bool(_COMPARISON.fullmatch(text, found.end()))
        if word == "always" and not text[found.end() :].strip():
            return is_key
        return is_key and has_value and word in _BARE and bool(_BARE_VALUE.match(text, found.end()))
    if has_value or word.lower() not in GUARDS:
        return has_value
    if is_attributes:
        return True
    if name == "on" and is_first:  # `On: web`, whether or not there is such a set.
        return bool(_ONE_WORD.match(text, found.end()))
    is_key = before.rstrip().endswith(",") or (name == "on" and before.endswith("\n"))
    return bool(first_key) and is_key and word == name  # `owner: ops, on: web`


def _words(text: str) -> Iterator[re.Match[str]]:
    """Each word that may be a guard, but for those inside a quoted value."""
    return _WORD.finditer(_QUOTED_VALUE.sub(lambda found: found[1] + "." * len(found[2]), text))


def _name(word: str) -> str:
    """The guard that a word stands for."""
    if (word := word.lower()) in GUARDS:
        return word
    return next(name for name, spellings in _MISSPELT.items() if re.fullmatch(spellings, word))


def _advice(word: str) -> str:
    form = _FORMS[name := _name(word)]
    quotes = ", and quotes around a value with , or [" if name in TARGET_ATTRIBUTES else ""
    return f"write <!-- {form} -->, with commas between attributes{quotes}"


def _one_line(name: str) -> str:
    return next(each for each in _FORMS[name].partition(" -->")[0].split(", ") if each.startswith(name))


def in_attributes(draft: Draft, sets: Sequence[str]) -> str | None:
    """What is wrong with attributes that did parse."""
    fields, text = draft.attributes, draft.comment
    if text and fields.keys().isdisjoint(GUARDS) and not _WORD.search(text):  # The usual case.
        return None
    if text is None:  # Front matter has a key on each line, so other keys there are only notes.
        lines = (f"{key}: {fields.typed(key)}" for key in fields if _WORD.fullmatch(key))
        words = [word for line in lines for word in guards_in(line, sets)]
        if word := next((each for each in words if each in fields and each not in GUARDS), None):
            return f"'{word}' is not an attribute; write {_name(word)}"
    else:
        for key in ("when", "with"):  # The words in these are values and inputs, such as HOST.
            if isinstance(fields.get(key), list | Fields):
                text = text.replace(fields.typed(key), "{}")
        words = [*(key for key in fields if key in GUARDS), *guards_in(text, sets)]
        if not words:
            return None
        strays = [key for key in fields if key not in ATTRIBUTES and key not in GUARDS]
        if strays:
            return f"its comment has the stray key '{clip(strays[0], 40)}'; {_advice(words[0])}"
        unread = any(word not in fields for word in words)
        if unread or _RUN_ON_KEY.search(f"{fields.get('on')} {fields.get('each')}"):
            return f"its comment has one attribute inside the value of another; {_advice(words[0])}"
    keys = [pair.key for pair in fields.pairs if pair.key in GUARDS]
    return next((f"it sets {key} twice; keep one" for key in fields if keys.count(key) > 1), None)


def in_text(draft: Draft, sets: Sequence[str], *, is_preamble: bool) -> Iterator[Misread]:
    """Guards in the comments and front matter that were not taken for attributes."""
    body, is_section = draft.body, bool(draft.heading)
    if is_preamble:
        place = "the preamble takes no attributes, which go right under a step's heading"
    elif is_section:
        place = "attributes go in one comment, on lines of its own, right under the ## heading"
    else:
        place = "the attributes of a step's file go in its front matter"
    for found in _COMMENT.finditer(draft.heading):
        for word in guards_in(found[1], sets):
            yield Misread(_name(word), f"'{word}' in the heading is not read: {place}; {_advice(word)}")
    if span := front_matter.find_front_matter(body):
        yaml = body[span.start : span.end].lstrip().partition("\n\n")[0]
        for word in guards_in(yaml, sets) if _FIRST_KEY.match(yaml) else ():
            problem = (
                f"'{word}' after the --- is not read, as that is not the step's front matter in valid YAML"
            )
            yield Misread(_name(word), f"{problem}; {_advice(word)}")
    if "<!--" not in body:
        return
    start, end = len(body) - len(body.lstrip()), len(body.rstrip())
    for line, opening in outside_fences(_OPENING, body, draft.body_line, draft.fences):
        at = opening.start()
        if _is_code(body, at) or not (comment := _COMMENT.match(body, at)):
            continue
        text = _COMMENTED_OUT.split(comment[1], maxsplit=1)[0]
        if not (first := next(guards_in(text, sets), None)):
            continue
        is_placed = is_section and at == start and not draft.attributes
        reason = _yaml_problem(text) or place if is_placed else place
        problem = f"the comment on line {line} of the file has '{first}', but {reason}"
        if is_section or is_preamble:
            problem += f"; {_advice(first)}"
        else:
            problem += f", one to a line, as in {_one_line(_name(first))}"
        yield Misread(_name(first), problem, is_last=comment.end() >= end and not is_placed)


def _is_code(body: str, at: int) -> bool:
    """Whether a place is between backticks, as in prose that explains attributes."""
    before, after = body[max(at - 200, 0) : at].rpartition("\n")[2], body[at : at + 400].partition("\n")[0]
    return before.count("`") % 2 == 1 and "`" in after


def _yaml_problem(text: str) -> str | None:
    try:
        front_matter.parse(f"{{{quote_values(text)}}}")
    except YamlError as error:
        return f"it {error}"
    return None if re.match(r"\s*[\w-]+[ \t]*:", text) else "it does not start with a key and a colon"


def in_flags(words: Sequence[str], sets: Sequence[str]) -> str | None:
    """A guard among a fence's words, in any form. The caller leaves out an `on=` that it reads."""
    text = " ".join(words)
    for found in _words(text):
        word, mark = found.groups()
        value = text[found.end() : found.end() + 300].partition(" ")[0]
        is_guard = word.lower() in GUARDS if mark else word.lower() == "approval"
        if is_guard or (_name(word) == "on" and names_a_set(value, sets)):
            return _name(word)
    return None
