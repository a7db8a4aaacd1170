"""Tell pasted output from commands where no prompt does."""

import re

from runsheets.shell.syntax import ASSIGNMENT, CLIENTS, SHELLS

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


def looks_like_command(line: str) -> bool:
    first = next(iter(line.split(maxsplit=1)), "")
    return first in _PROGRAMS or first.startswith(("./", "$")) or bool(ASSIGNMENT.match(first))


def looks_like_output(text: str) -> bool:
    return bool(_OUTPUT.match(text))


def introduced_as_output(prose: str, first_line: str) -> bool:
    """Whether the last line of the prose says that a fence with no prompts is output."""
    last = prose.rstrip()[-_PROSE_TAIL:].rpartition("\n")[2]
    if _LABEL.fullmatch(last.strip(" \t#>*_-:.")):
        return True
    # "Check the output of:" leads to a command just as often, so the fence has to agree.
    could_be_command = looks_like_command(first_line) or re.match(r"\s*[a-z/~(\[{][^:]*$", first_line)
    return bool(_MENTION.search(last)) and not could_be_command
