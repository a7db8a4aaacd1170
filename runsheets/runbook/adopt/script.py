"""Turn a fence into a script: strip its prompts, keep continuation lines, and drop pasted output."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runsheets.shell import ASSIGNMENT, CLIENTS, SHELLS, Scanner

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
_PROMPT = re.compile(
    rf"(?P<indent>[ \t]*+)(?:\([\w.-]++\)[ ]?)?(?:{_OWN}|(?P<foreign>{_FOREIGN}))(?:[ \t\xa0]++|$)",
    re.VERBOSE,
)
_INLINE_CODE = re.compile(r"`([^`\n]{2,200})`|\(([^`()\s]{2,60})\)")
_HEADING = re.compile(r"^#{1,6} ", re.MULTILINE)
_ROOT = "# "

_COMMON_PROGRAMS = """
    ansible ansible-playbook apt apt-get awk aws az brew cat cd ceph chmod chown chroot cp crictl curl dd df
    dig dmesg dnf docker du echo etcdctl exit export find for free gcloud git grep head helm if ip iptables
    journalctl jq kill kubectl ln ls lsblk lsof make mkdir mount mv npm oc openssl pip ping podman printf ps
    python python3 reboot rm rsync scp sed service set sleep source ss ssh su sudo sysctl systemctl tail tar
    terraform top touch umount unset uptime vault virtctl watch wget while yum
"""
_PROGRAMS = SHELLS | CLIENTS | set(_COMMON_PROGRAMS.split())
_OUTPUT = re.compile(
    r"""[ \t]*+(?:
        [A-Z][A-Z%()/_-]++(?:[ ][A-Z%()/_-]++)?(?:[ ]{2,}+|\t)[A-Z%][A-Z%()/_-]    # A table's header,
      | [A-Z][a-z]++[ ]{2,}+[A-Z]
      | [+|]?[-=]{3}                                                            # or its rule.
      | (?:-[ ])?[A-Za-z][\w./-]*+:(?:\s|$)                                     # YAML, or `error: ...`
      | (?:\[\s*+)?\{\s*+"[^"\n]*+"\s*+:                                        # JSON
      | \[?\d{4}[-/]\d\d[-/]\d\d[T ]\d | [IWEF]\d{4}[ ]\d\d:                    # A log.
      | \[?(?:\.\.\.|…)\]?[ \t]*+(?:\n|$)
      | Error[ ]from[ ]server | No[ ]resources[ ]found
      | [a-z][\w.]*+/[\w.-]++[ ](?:created|configured|patched|deleted|unchanged|scaled|labeled)\b
    )""",
    re.VERBOSE,
)
_LABEL = re.compile(
    r"(?:(?:an?|the|example|sample|expected|typical|possible|truncated|partial|command) ){0,3}"
    r"(?:output|response|result)s?(?: example| \(.*\))?",
    re.IGNORECASE,
)
_MENTION = re.compile(
    r"\b(?:output|prints|returns|you (?:should|will) (?:see|get)|looks? (?:something )?like|similar to)\b",
    re.IGNORECASE,
)
_PROSE_TAIL = 200


class Transcript(NamedTuple):
    script: str  # Empty if the fence holds no command.
    foreign_prompt: str | None = None


def read_transcript(code: str, prose: str, *, session: bool) -> Transcript:
    """`session` is true when the fence's language, such as `console`, means a terminal transcript."""
    lines = code.removesuffix("\n").split("\n")
    if _shows_root_prompt(lines, session):
        own = [f"$ {line[2:]}" if _is_root_command(line) else line for line in lines]
        return Transcript(_read_prompted(own).script, "#")
    if _has_prompt(lines):
        return _read_prompted(lines)
    first = next(filter(_is_code, lines), "")
    if _looks_like_output("\n".join(lines)) and not any(map(_looks_like_command, lines)):
        return Transcript("")
    return Transcript("" if _introduced_as_output(prose, first) else _read_plain(lines))


def prompt_in_prose(prose: str) -> str | None:
    """The last prompt that the prose names, as in "(`db-1#`) Restart it", if it is another machine's."""
    prompt = None
    for quoted in _INLINE_CODE.finditer(_HEADING.split(prose)[-1]):
        found = _PROMPT.match(quoted[1] or quoted[2])
        # `word$` is more often a regular expression than a prompt.
        if found and not re.fullmatch(r"[\w.]+\$", found["foreign"] or ""):
            prompt = found["foreign"]
    return prompt


def _is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _is_root_command(line: str) -> bool:
    return (
        line.startswith(_ROOT) and _looks_like_command(line[2:]) and line[2:].split()[0] not in ("if", "for")
    )


def _shows_root_prompt(lines: Sequence[str], session: bool) -> bool:
    """Whether `# ` is root's prompt and not a comment: a command follows it, and then only output."""
    rest = list(filter(_is_code, lines))
    if not _is_root_command(lines[0]) or any(
        _looks_like_command(line) or _PROMPT.match(line) for line in rest
    ):
        return False
    return session or (bool(rest) and _looks_like_output(rest[0]))


def _has_prompt(lines: Sequence[str]) -> bool:
    scanner = Scanner()
    for line in lines:
        if not (scanner.in_text or scanner.after_backslash) and _PROMPT.match(line):
            return True
        scanner.feed(line)
    # An apostrophe in a comment or in output can hide the prompts after it.
    return not scanner.complete and any(map(_PROMPT.match, lines))


def _read_plain(lines: Sequence[str]) -> str:
    kept: list[str] = []
    index, in_output = 0, False
    while index < len(lines):
        line = lines[index]
        resumes = _looks_like_command(line) and "  " not in line.strip()  # A table's row has wide gaps.
        in_output = (in_output and not resumes) or _looks_like_output("\n".join(lines[index : index + 3]))
        command = [] if in_output else list(_command(line, lines, index + 1, prompted=False))
        kept += command
        index += len(command) or 1
    return _script(kept)


def _read_prompted(lines: Sequence[str]) -> Transcript:
    kept: list[str] = []
    index, prompted, foreign = 0, False, None
    while index < len(lines):
        line, command = lines[index], []
        if prompt := _PROMPT.match(line):
            prompted, foreign = True, foreign or prompt["foreign"]
            first, indent = line[prompt.end() :], prompt["indent"]
            command = _with_continuation_prompts(first, lines, index + 1, indent) or list(
                _command(first, lines, index + 1, prompted=True, indent=indent)
            )
            kept += _without_last_backslash(command)
        elif not prompted and _looks_like_command(line):
            kept += (command := list(_command(line, lines, index + 1, prompted=True)))
        elif line.startswith("#") or (not line.strip() and kept and kept[-1]):
            kept.append(line.strip())
        index += len(command) or 1
    while kept and not kept[-1]:
        kept.pop()
    return Transcript(_script(kept), foreign)


def _command(
    first: str, lines: Sequence[str], start: int, *, prompted: bool, indent: str = ""
) -> Iterator[str]:
    """The lines of the command that begins with `first` and may go on at `lines[start]`."""
    scanner, line = Scanner(), first
    for index in range(start, len(lines) + 1):
        following = lines[index].removeprefix(indent) if index < len(lines) else None
        # Blanks after a backslash would cut the command short, and its rest would run as another.
        if not scanner.in_text and following and line.rstrip().endswith(" \\"):
            line = line.rstrip()
        scanner.feed(line)
        yield line
        if scanner.complete or following is None:
            return
        line = following
        if prompted and not scanner.in_text and (prompt := _PROMPT.match(line)):
            if scanner.after_backslash:
                return
            line = line[prompt.end() :]


def _with_continuation_prompts(first: str, lines: Sequence[str], start: int, indent: str) -> list[str]:
    """The command, if every further line of it starts with the shell's `> `."""
    scanner, command = Scanner(), [first]
    scanner.feed(first)
    for index in range(start, len(lines)):
        line = lines[index].removeprefix(indent)
        if scanner.complete or line[:2] not in (">", "> "):
            break
        command.append(line[2:])
        scanner.feed(line[2:])
    return command if scanner.complete and len(command) > 1 else []


def _without_last_backslash(command: list[str]) -> list[str]:
    """A stray backslash must not join a command to the one at the next prompt."""
    last = command[-1]
    stray = (len(last) - len(last.rstrip("\\"))) % 2
    return [*command[:-1], last[:-1].rstrip() if stray else last]


def _script(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines) if any(map(_is_code, lines)) else ""


def _looks_like_command(line: str) -> bool:
    first = next(iter(line.split(maxsplit=1)), "")
    return first in _PROGRAMS or first.startswith(("./", "$")) or bool(ASSIGNMENT.match(first))


def _looks_like_output(text: str) -> bool:
    return bool(_OUTPUT.match(text))


def _introduced_as_output(prose: str, first_line: str) -> bool:
    """Whether the last line of the prose says that a fence with no prompts is output."""
    last = prose.rstrip()[-_PROSE_TAIL:].rpartition("\n")[2]
    if _LABEL.fullmatch(last.strip(" \t#>*_-:.")):
        return True
    # "Check the output of:" often introduces a command, so the fence must not look like one.
    could_be_command = _looks_like_command(first_line) or re.match(r"\s*[a-z/~(\[{][^:]*$", first_line)
    return bool(_MENTION.search(last)) and not could_be_command
