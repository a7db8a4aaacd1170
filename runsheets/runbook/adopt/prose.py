"""What the prose before a fence says about it. All of this is guesswork, and only for English."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from runsheets.shell import shorten

_TAIL = 1500
_LAST_LINE = 200
_HEADING = re.compile(r"^#{1,6} +(.*)", re.MULTILINE)
_PASSAGE = re.compile(r"\n[ \t>]*+(?:\n|(?:[-*+]|\d++[.)]) )")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{0,300}\)")

_OUTPUT_LABEL = re.compile(
    r"(?:(?:an?|the|example|sample|expected|typical|possible|truncated|partial|command) ){0,3}"
    r"(?:output|response|result)s?(?: example| \(.*\))?",
    re.IGNORECASE,
)
_OUTPUT_MENTION = re.compile(
    r"\b(?:output|prints|returns|you (?:should|will) (?:see|get)|looks? (?:something )?like|similar to)\b",
    re.IGNORECASE,
)
_TO_RUN = re.compile(r"\b(?:(?:re-?)?run(?:ning)?|execut(?:e|ing)|commands?|type|invoke|set|export)\b", re.I)
_FILE = r"`?(?P<file>[\w~$/.-]{0,200}[./][\w-]{1,60})`?"
_TO_SAVE = re.compile(
    rf"""\b(?: (?:save|write|put|paste|add|append|copy)[ ](?:this|these|the[ ]following)
               (?:[ ](?:script|lines?|snippet|contents?|code|text|function))?[ ](?:as|to|in|into)
             | create )
         (?:[ ](?:an?|the|your|new|shell|file|script|called|named|at)){{0,5}}[ ]{_FILE}
         (?:[ ]file)?(?:,?[ ](?:with|containing|and|on)\b[^.:]{{0,80}})?[.:]?$""",
    re.VERBOSE | re.IGNORECASE,
)

_QUOTED = r"`[^`]{1,100}`"
_TO_REPLACE = re.compile(
    rf"""\b(?: (?:replac(?:e|ing)|substitut(?:e|ing)|chang(?:e|ing)|swap(?:ping)?)[ ](?:\w{{1,20}}[ ]){{0,3}}
               (?P<a>{_QUOTED}(?:(?:,|,?[ ]and)[ ]{_QUOTED}){{0,5}})[ ](?:\w{{1,20}}[ ]){{0,3}}?
               (?:with|by|for|to)[ ](?:your|the|an?|that|those|its|whichever)\b
             | (?:in[ ]place|instead)[ ]of[ ](?P<b>{_QUOTED}),?[ ](?:use|put|give)[ ](?:your|the)\b
             | your[ ](?:\w{{1,20}}[ ]){{1,4}}(?:in[ ]place[ ]of|instead[ ]of)[ ](?P<c>{_QUOTED})
             | where[ ](?P<d>{_QUOTED})[ ]is[ ](?:your|the[ ](?:name|id|address)|an[ ]example)\b )""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE = re.compile(
    r"""\b(?:for|in)[ ]this[ ]example,?[ ](?:we|I)(?:['’]\w{1,2}|[ ]will|[ ]are|[ ]am)?[ ]us(?:e|ing)
        (?:[ ]\w{1,20}){0,3}[ ][`"“]([^`"”\s]{2,200})[`"”]""",
    re.VERBOSE | re.IGNORECASE,
)

_WORDS = r"(?:(?!(?:and|to|of|on|in|for|with|by|is|are)[ ])[\w`'’<>./$-]{1,40}[ ]){0,3}?"
_MACHINE = rf"""(?:(?:each|one|any|all)[ ]of[ ])?{_WORDS}
    (?P<machine>host|node|server|machine|instance|box|vm|pod|container|bastion|jumpbox|primary|replica
      |standby|master|worker|leader|appliance|router|proxy)(?:e?s)?(?![\w/'’-])"""
_HOST_NAME = r"`?(?-i:[a-z]{2,30}(?:[\w.]{0,30}-[\w.-]{0,30}\d|\d\d))[\w.-]{0,60}+`?"
_SOMEWHERE = rf"(?:{_MACHINE}|{_HOST_NAME})"
_SOMEWHERE_TOO = _SOMEWHERE.replace("<machine>", "<kind>")  # A pattern can use a group's name only once.
# Otherwise "in the pod spec" and "on the node pool" would name machines.
_NO_NOUN_FOLLOWS = r"""(?=[,.:;)]|$|[ ][`(]
    |[ ](?:run|execute|where|that|which|with|as|and|to|using|by|for|in|of|you|we|it|itself|check|do|first)\b
    |[ ][a-z]{2,20}ed[ ](?:in|by|above|below|earlier)\b)"""


class Place(Enum):
    HERE = auto()  # "Back on your laptop"
    LEAVE = auto()  # "Log out"
    LOGIN = auto()  # "SSH to the mail server"
    THERE = auto()  # "On the mail server, run"
    ABOUT = auto()  # "Check the disk on the mail server", which a command may also do from here.
    CONNECT = auto()  # "Log in to the shard", which may as well be a service.
    STILL = auto()  # "Still there"


_PLACES = {
    place: re.compile(pattern, re.VERBOSE | re.IGNORECASE)
    for place, pattern in {
        Place.HERE: r"""
            \b(?:on|from|in|back[ ]to)[ ](?:your|the|my|a)[ ](?:own[ ]|local[ ])?
                (?:laptop|workstation|desktop|computer|local[ ](?:machine|host|terminal|shell))\b
          | \b(?:on|from)[ ]your[ ](?:own[ ])?machine\b | \bin[ ](?:a[ ]new|another|a[ ]second)[ ]terminal\b
          | (?:^|(?<=[.:][ ]))locally\b | \brun[ ](?:\w{1,20}[ ]){0,3}locally\b""",
        Place.LEAVE: r"""
            \b(?:exit(?:ing)?|leav(?:e|ing)|outside(?:[ ]of)?)[ ](?:the|that)[ ](?:\w{1,20}[ ])?
                (?:container|pod|shell|session)\b
          | \blog(?:ging)?[ ]out\b""",
        Place.LOGIN: rf"""
            `(?P<command>(?:ssh|(?:kubectl|oc|docker|podman)[ ][^`]{{0,80}}?(?:exec|rsh))[ ][^`]{{1,200}})`
          | \b(?:ssh(?:ing)?|exec|rsh)`?[ ](?:in[ ]?|on)?to\b(?:[ ]{_SOMEWHERE_TOO})?
          | \b(?:ssh[ ](?:access|session)|(?:via|over)[ ]ssh)\b
          | \b(?:get|drop[ ]into)[ ]an?[ ](?:root[ ])?shell\b(?![ ](?:on|in|to|into|inside)\b)
          | \b(?: log(?:ging)?[ -]?(?:in|on)(?:[ ]as[ ]\S{{1,40}})?[ ]?(?:to|on)
                | (?:open|start|get|launch)[ ]an?[ ](?:\w{{1,20}}[ ])?(?:shell|session)
                  [ ](?:on|in|to|into|inside)
              )[ ](?:{_SOMEWHERE}|{_WORDS}image\b)""",
        Place.THERE: rf"""
            (?: (?:^|(?<=[.:,(][ ])|(?<=\()|(?<=then[ ])|(?<=now[ ])|(?<=still[ ])|(?<=once[ ]))(?:on|from|in)
              | \b(?:run|execute|executed)[ ](?:[\w`-]{{1,20}}[ ]){{0,4}}?(?:on|from|in)
              | \b(?:from[ ])?(?:inside|within)(?:[ ]of)?
            )[ ]{_SOMEWHERE}(?:{_NO_NOUN_FOLLOWS}|(?<=container))
          | (?:^|(?<=[.:,][ ]))on[ ]`[a-z][\w.-]{{1,60}}\d`(?=,?[ ](?:run|execute)\b)""",
        Place.ABOUT: rf"\bon[ ]{_SOMEWHERE}{_NO_NOUN_FOLLOWS}",
        Place.CONNECT: rf"""
            \bconnect[ ]to[ ]{_SOMEWHERE}{_NO_NOUN_FOLLOWS}
          | \blog[ ]?(?:in|on)[ ]?to[ ](?:the|an?|each)[ ]\w{{1,30}}""",
        Place.STILL: r"""
            (?:\b(?:still|while|once)|(?:^|(?<=[.:,][ ]))from)[ ](?:there|inside|logged[ ]in|connected)\b
          | \b(?:on|in|from)[ ](?:the[ ]same|that)[ ](?:shell|session|prompt|host|machine|server|node)\b""",
    }.items()
}
_SERVERS = re.compile(
    r"\b(?:server|host|node|machine|instance|vm|cluster|production|alert)s?\b", re.IGNORECASE
)
_DENIED = re.compile(
    r"(?:\bnot|n['’]t|cannot|unable to|without|never|no need to|instead of)(?: \w+)? $", re.I
)


class Said(NamedTuple):
    place: Place
    words: str
    machine: str = ""  # Such as `node`.
    command: str = ""  # As in "Log in with `ssh db-1`".


def labels_output(prose: str) -> bool:
    return bool(_OUTPUT_LABEL.fullmatch(_last_line(prose).strip(" \t#>*_-:.")))


def mentions_output(prose: str) -> bool:
    return bool(_OUTPUT_MENTION.search(_last_line(prose)))


def says_to_run(prose: str) -> bool:
    return bool(_TO_RUN.search(_passages(prose)[-1]))


def file_to_save(prose: str) -> str | None:
    """The file that the fence is to be saved as, or added to."""
    found = _TO_SAVE.search(_passages(prose)[-1])
    return found["file"] if found else None


def examples_to_replace(prose: str) -> Iterator[str]:
    for passage in _passages(prose)[-2:]:
        for found in _TO_REPLACE.finditer(passage):
            yield from found[found.lastgroup or 0].split("`")[1::2]


def running_examples(prose: str) -> list[str]:
    """The values that the rest of the file goes on to use, as in "For this example, we use `pear-3`"."""
    return [text for passage in _passages(prose) for text in _EXAMPLE.findall(passage)]


def places_in(prose: str) -> list[Said]:
    """In the order written. A mere mention of a machine counts only in a heading or just before the fence."""
    passages, has_heading = _passages(prose), starts_section(prose)
    said: list[Said] = []
    for index, passage in enumerate(passages):
        is_near = index == len(passages) - 1 or (has_heading and index == 0)
        found = [
            (each.end(), -place.value, _said(place, each))
            for place, pattern in _PLACES.items()
            if is_near or place is not Place.ABOUT
            for each in pattern.finditer(passage)
            if not _DENIED.search(passage[max(0, each.start() - 40) : each.start()])
        ]
        # Where two end together, as in "on your machine", the kind that is listed first wins.
        said += {end: each for end, _, each in sorted(found, key=lambda each: each[:2])}.values()
    return said


def mentions_servers(prose: str) -> bool:
    return bool(_SERVERS.search(prose))


def starts_section(prose: str) -> bool:
    return bool(_HEADING.search(prose))


def _said(place: Place, found: re.Match[str]) -> Said:
    named = found.groupdict()
    machine = named.get("machine") or named.get("kind") or ""
    return Said(place, shorten(found[0]), machine.lower(), named.get("command") or "")


def _last_line(prose: str) -> str:
    return prose.rstrip()[-_LAST_LINE:].rpartition("\n")[2]


def _passages(prose: str) -> list[str]:
    """The last heading, and the last paragraphs and list items after it: plain, and each on one line."""
    *before, text = _HEADING.split(prose)
    parts = [*(heading[:_TAIL] for heading in before[-1:]), *_PASSAGE.split(f"\n{text[-_TAIL:]}")]
    plain = (" ".join(_LINK.sub(r"\1", part).replace("*", "").split()).lstrip("> ") for part in parts)
    return [each for each in plain if each] or [""]
