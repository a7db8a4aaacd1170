"""Recognise the prompt at the start of a line, and tell whose it is."""

import re
from typing import NamedTuple

from runsheets.runbook.adopt.appearance import resembles_command

_OWN = r"(?:~[\w./-]*+[ ]?)?\$ | [%❯➜]"
_FOREIGN = r"""
    \[[\w.<>-]++@[^\]\n]{1,100}\][ ]?[$\#%]                         # [root@host ~]#
  | [\w.<>-]++@[\w.<>-]++(?:[: ][\w~/.-]*+)?[ ]?[$\#%>]             # user@host:~$
  | [\w.-]++=[\#>] | [\w.-]++=[*!]\#                                # psql=#
  | [A-Za-z][\w.-]++(?:\([\w/,-]++\))?(?::[\w~/.-]++[ ]?)?[$\#]     # sh-5.1#, db-container#
  | /[ ][$\#] | ~[ ]\#                                              # BusyBox
  | (?:mysql|sqlite|mongo|redis|cqlsh|SQL|s?ftp|irb\S{0,30}|MariaDB[ ]\[[^\]\n]{1,64}\]|PS[ ][^>\n]{1,100})>
  | [\w.-]++:(?:\d++|PRIMARY|SECONDARY)> | >>>
"""
_END = r"(?:[ \t\xa0]++|$)"
# What runs without a review depends on this pattern. Add to `_RARE` instead.
_USUAL = re.compile(
    rf"(?P<indent>[ \t]*+)(?P<text>(?:\((?P<note>[\w.-]++)\)[ ]?)?(?:{_OWN}|(?P<foreign>{_FOREIGN}))){_END}",
    re.VERBOSE,
)
_RARE = re.compile(
    rf"""(?P<indent>[ \t]*+)(?P<text>
        (?P<own>\$>)
      | \[[A-Za-z][\w.:/~ -]{{0,60}}\](?:[ ]?[$%]|\#|[ ]?(?:{_FOREIGN}))         # [web-1]$, [prod] me@web-1$
      | \([\w.-]++\)\# | -(?:ba|z|k)?sh-[\d.]++[$\#] | [\w.-]++@[\w.-]++>
      | (?P<like_comment>/[\w/-]++[ ][$\#] | [A-Za-z][\w.-]*+:[ ]\#)            # /app #, box: #
    ){_END}""",
    re.VERBOSE,
)
_THIS_MACHINE = re.compile(r"(?<![a-z])(?:local|laptop|workstation|desktop|macbook)(?![a-z])", re.IGNORECASE)
_ANOTHER_MACHINE = re.compile(r"remote|server|host|container|pod|node|vm|bastion|chroot", re.IGNORECASE)
_PYTHON_ENVIRONMENT = re.compile(r"env|^base$|conda|^py", re.IGNORECASE)
_INLINE_CODE = re.compile(r"`([^`\n]{2,200})`|\(([^`()\s]{2,60})\)")
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)


class Prompt(NamedTuple):
    text: str
    indent: str = ""
    end: int = 0  # Where the command starts.
    foreign: str | None = None  # The part that shows another machine, user or program.
    sure: bool = True
    is_rare: bool = False

    @property
    def names_this_machine(self) -> bool:
        return bool(_THIS_MACHINE.search(self.text.partition(":")[0]))


def usual_prompt(line: str) -> Prompt | None:
    if not (found := _USUAL.match(line)):
        return None
    prompt, note = Prompt(found["text"], found["indent"], found.end(), found["foreign"]), found["note"]
    if prompt.foreign or not note or prompt.names_this_machine or _PYTHON_ENVIRONMENT.search(note):
        return prompt
    if _ANOTHER_MACHINE.fullmatch(note):
        return prompt._replace(foreign=prompt.text)
    # A virtual environment may have any name, but it puts a blank after it.
    return prompt if " " in prompt.text else prompt._replace(foreign=prompt.text, sure=False)


def any_prompt(line: str) -> Prompt | None:
    if prompt := usual_prompt(line):
        return prompt
    if not (found := _RARE.match(line)):
        return None
    if found["like_comment"] and not _is_prompt_not_comment(found["text"], line[found.end() :]):
        return None
    prompt = Prompt(found["text"], found["indent"], found.end(), is_rare=True)
    return prompt if found["own"] or prompt.names_this_machine else prompt._replace(foreign=prompt.text)


def _is_prompt_not_comment(text: str, rest: str) -> bool:
    """`/usr/bin/sync # flush` is a command, and `port: # optional` is YAML."""
    return "bin/" not in text and (resembles_command(rest) or text.count("/") == 1)


def prompt_in_prose(prose: str) -> str | None:
    """The last prompt that the prose names, as in "(`db-1#`) Restart it", if it is another machine's."""
    prompt = None
    for quoted in _INLINE_CODE.finditer(_HEADING.split(prose)[-1]):
        found = _USUAL.match(quoted[1] or quoted[2])
        # `word$` is more often a regular expression than a prompt.
        if found and not re.fullmatch(r"[\w.]+\$", found["foreign"] or ""):
            prompt = found["foreign"]
    return prompt
