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
from runsheets.runbook.ignored import outside_fences
from runsheets.runbook.steps import ATTRIBUTES, GUARDS, LANDING, Draft
from runsheets.runbook.target_sets import IN_PLACE
from runsheets.yaml_text import YamlError

_FORMS = {
    "on": 'on: web, batch: 2 --> or <!-- on: "ssh:web[01-12],db1"',
    "each": 'each: REGION in $REGIONS --> or <!-- each: "REGION in eu, us"',
    "batch": "on: web, batch: 2",
    "max_failures": "on: web, max_failures: 1",
}
_END = r"""["']?[ \t]*(?:[,;}\n]|\Z|\w+:)"""
_VALUES = {
    "each": r"\$?\w+ in \S",
    "batch": rf"(?:[0-9]+%?|all){_END}",
    "max_failures": "",
    "when": rf"[^\n]{{0,200}}?(?:[=!]=|\| ?int\b)|(?:not )?\$?[A-Z][A-Z0-9_]+(?:{_END}| ?[<>]| (?:not )?in )",
    "ask": rf"[A-Z][A-Z0-9_]+{_END}",
    "always": rf"(?i:true|yes){_END}",
    "include": r"\S{1,200}\.md\b",
    "with": r"\{",
    "approval": rf"(?i:true|yes){_END}|\[",
}
_ONE_WORD = re.compile(rf"""["']?[A-Za-z_$][\w.$-]*{_END}""")
_NAMES = "|".join(GUARDS)
_WORD = re.compile(
    rf"""(?<![^\s,;{{"'])({_NAMES}|max[- ]?failures)(?![\w-])["']?[ \t]*([:=]?)\s*""", re.IGNORECASE
)
_FIRST_KEY = re.compile(r"""[\s{"'-]*([A-Za-z_][\w-]*)["']?[ \t]*:""")
_QUOTED_VALUE = re.compile(r"""[:=][ \t]*+(?:"[^"]*+"|'[^']*+')""")
_RUN_ON_KEY = re.compile(rf"\s(?:{'|'.join((*ATTRIBUTES, *GUARDS))})[:=]")
_COMMENT = re.compile(r"<!--(.*?)(?:-?-->|\Z)", re.DOTALL)
_COMMENTED_OUT = re.compile(r"^[ \t>]*(?:```|~~~|## )", re.MULTILINE)
_FLAG = re.compile(rf"""(?<![^\s,;{{"'])-*+({_NAMES})["']?(?: ?([:=])|(?= ))""", re.IGNORECASE)


class Misread(NamedTuple):
    name: str
    problem: str
    is_last: bool = False  # Nothing follows it, so it may be meant for the heading below.


@lru_cache(maxsize=64)
def _value_pattern(name: str, sets: tuple[str, ...]) -> re.Pattern[str]:
    known = "".join(rf"|{re.escape(each)}{_END}" for each in sets)
    value = rf"(?:{'|'.join(IN_PLACE)}):{known}" if name == "on" else _VALUES[name]
    return re.compile(rf"""["']?(?:{value})""")


def names_a_set(text: str, sets: Sequence[str]) -> bool:
    return bool(_value_pattern("on", tuple(sets)).match(text))


def guards_in(text: str, sets: Sequence[str]) -> Iterator[str]:
    """The guards that a comment's text sets, or tries to, as they are spelt there."""
    first = _FIRST_KEY.match(text)
    is_attributes = bool(first and (first[1] in ATTRIBUTES or first[1] in GUARDS))
    quoted = {at for found in _QUOTED_VALUE.finditer(text) for at in range(found.start() + 1, found.end())}
    for found in _WORD.finditer(text):
        word, mark = found.groups()
        if found.start() in quoted:
            continue
        name = _name(word)
        before = text[max(found.start() - 80, 0) : found.start()].rstrip(" \t{\"'-")
        is_first, after_comma = not before.strip(), before.rstrip().endswith(",")
        has_value = bool(_value_pattern(name, tuple(sets)).match(text, found.end()))
        if not mark:  # `on web`
            counts = has_value and name in _FORMS and word == name and (is_first or is_attributes)
        elif is_attributes or has_value:
            counts = True
        elif name == "on" and is_first:  # `On: web`, whether or not there is such a set.
            counts = bool(_ONE_WORD.match(text, found.end()))
        else:  # `owner: ops, on: web`
            is_key = after_comma or (name == "on" and before.endswith("\n"))
            counts = bool(first and is_key and word == name)
        if counts:
            yield word


def _name(word: str) -> str:
    return word.casefold() if word.casefold() in GUARDS else "max_failures"


def _advice(word: str) -> str:
    if not (form := _FORMS.get(name := _name(word))):
        return f"this version of runsheets does not have '{name}'; if this is only a note, reword it"
    return f"write <!-- {form} -->, with commas between attributes, and quotes around a value with , or ["


def in_attributes(draft: Draft, sets: Sequence[str]) -> str | None:
    """What is wrong with attributes that did parse."""
    fields, text = draft.attributes, draft.comment
    if text is None:  # Front matter has a key on each line, so other keys there are only notes.
        lines = (f"{key}: {fields.typed(key)}" for key in fields if key.lower() in (*GUARDS, "max-failures"))
        words = [word for line in lines for word in guards_in(line, sets)]
        if word := next((each for each in words if each not in GUARDS), None):
            return f"'{word}' is not an attribute; write {_name(word)}"
    else:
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


def in_text(draft: Draft, sets: Sequence[str], *, is_section: bool) -> Iterator[Misread]:
    """Guards in the comments and front matter that were not taken for attributes."""
    body = draft.body
    if draft.slug == LANDING:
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
    start, end, passed = len(body) - len(body.lstrip()), len(body.rstrip()), 0
    for line, opening in outside_fences(re.compile("<!--"), body, draft.body_line, draft.fences):
        at = opening.start()
        if at < passed or _is_code(body, at) or not (comment := _COMMENT.match(body, at)):
            continue
        passed, text = comment.end(), _COMMENTED_OUT.split(comment[1], 1)[0]
        if not (first := next(guards_in(text, sets), None)):
            continue
        is_placed = is_section and at == start and not draft.attributes
        reason = _yaml_problem(text) or place if is_placed else place
        problem = f"the comment on line {line} of the file has '{first}', but {reason}"
        if is_section or draft.slug == LANDING or _name(first) not in _FORMS:
            problem += f"; {_advice(first)}"
        yield Misread(_name(first), problem, is_last=passed >= end and not is_placed)


def _is_code(body: str, at: int) -> bool:
    """Whether a place is between backticks, as in prose that explains attributes."""
    before, after = body[max(at - 200, 0) : at].rpartition("\n")[2], body[at : at + 400].partition("\n")[0]
    return before.count("`") % 2 == 1 and "`" in after


def _yaml_problem(text: str) -> str | None:
    try:
        front_matter.parse(f"{{{text}}}")
    except YamlError as error:
        return f"it {error}"
    return None if re.match(r"\s*[\w-]+[ \t]*:", text) else "it does not start with a key and a colon"


def in_flags(words: Sequence[str], sets: Sequence[str]) -> str | None:
    """A guard among a fence's words, in any form. The caller leaves out an `on=` that it reads."""
    text = _QUOTED_VALUE.sub("=", " ".join(words))
    for found in _FLAG.finditer(text):
        following = text[found.end() :].split()[:1]
        if found[2] or (found[1].lower() == "on" and following and names_a_set(following[0], sets)):
            return _name(found[1])
    return None
