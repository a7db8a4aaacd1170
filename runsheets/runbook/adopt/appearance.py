"""Tell from a line's looks whether it is a command or pasted output."""

import re

from runsheets.shell import ASSIGNMENT, CLIENTS, SHELLS

# What runs without a review depends on this list and on `_OUTPUT`. Add to the wider ones below instead.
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

_OTHER_PROGRAMS = """
    apk base64 blkid bundle cargo chgrp crontab cut date diff docker-compose env ethtool fdisk file fsck gem
    getent gh go gpg gsutil gunzip gzip hostname htop id ifconfig iostat java killall last less logout
    lscpu man modprobe mtr mvn mysqldump nano nc netstat nginx node nohup npx nslookup pg_dump pg_restore
    pgrep php pip3 pkill pushd pwd rails rake rpm ruby screen sftp shutdown sort ssh-add ssh-keygen stat
    strace tcpdump tee telnet time timeout tmux traceroute ulimit uname unzip useradd usermod vi vim vmstat
    wc which who whoami xargs yarn yq zcat zgrep zip
"""
_MORE_PROGRAMS = _PROGRAMS | set(_OTHER_PROGRAMS.split())
_NAMED_LIKE_A_PROGRAM = re.compile(
    r"[a-z][\w-]*(?:ctl|cli|adm)|\.\.?/\S+|[\w/.~-]*\.(?:sh|bash)|(?:[\w/.~-]*/)?s?bin/[\w.-]+"
)
_MAY_BE_A_PROGRAM = re.compile(r"[a-z][\w.+-]*")
_SHELL_SYNTAX = re.compile(r" (?:--?[A-Za-z]|\| [a-z]|&& |\\$|\$[({A-Za-z])")
_QUOTE_OR_COMMENT = re.compile(r"""["'`<]| #""")
_ENGLISH = re.compile(
    r"(?<!\S)(?:the|an|is|are|was|were|be|been|this|that|your|has|have|of|will|should|must|cannot)(?!\S)"
)
_LOG = re.compile(
    r"""[ \t]*+(?:
        [\w./-]{1,200}\.\w{1,6}:\d++[\]:]                                       # worker.c:88]
      | \[[ ]*+\d++\.\d++\] | \[?\d\d:\d\d:\d\d | (?:[A-Z][a-z]{2}[ ]++){1,2}\d\d?[ ]\d\d:\d\d
      | \[?(?:DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|FATAL)[\]: ] | Traceback[ ]\(
      | (?:ts|time|level)=\S++[ ](?:level|msg|caller)=
    )""",
    re.VERBOSE,
)
_OTHER_LANGUAGE = re.compile(
    r"""[ \t]*+(?:
        [A-Za-z_][\w:]*+\{[ ]*+\w++[ ]?[=!]                                     # A metric and its labels.
      | (?:SELECT|INSERT|UPDATE|DELETE|ALTER|CREATE|DROP|GRANT|SHOW|VACUUM|EXPLAIN)\s
      | \[[\w. -]++\][ \t]*+$ | [\w.-]++[ ]=[ ]                                 # Settings.
    )""",
    re.VERBOSE,
)
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")
_MAX_LINE = 500


def is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def first_word(line: str) -> str:
    return next(iter(line.split(maxsplit=1)), "")


def looks_like_command(line: str) -> bool:
    first = first_word(line)
    return first in _PROGRAMS or first.startswith(("./", "$")) or bool(ASSIGNMENT.match(first))


def looks_like_output(text: str) -> bool:
    return bool(_OUTPUT.match(text))


def looks_like_log(line: str) -> bool:
    return bool(_LOG.match(line))


def is_ellipsis(line: str) -> bool:
    return bool(_ELLIPSIS.fullmatch(line.strip()))


def is_other_language(line: str) -> bool:
    return bool(_OTHER_LANGUAGE.match(line))


def may_be_command(line: str) -> bool:
    """Nothing speaks against it: it is no sentence, row of a table, setting or output."""
    line = line.strip()[:_MAX_LINE]
    first, unquoted = first_word(line), _QUOTE_OR_COMMENT.split(line, maxsplit=1)[0].rstrip("\\ ")
    if looks_like_output(line) or looks_like_log(line) or is_other_language(line):
        return False
    if first != "echo" and (_ENGLISH.search(unquoted) or "  " in unquoted or "\t" in unquoted):
        return False
    return looks_like_command(line) or _is_program(first) or bool(_MAY_BE_A_PROGRAM.fullmatch(first))


def resembles_command(line: str) -> bool:
    """Something also speaks for it: its program's name, an option or a pipe."""
    line = line.strip()[:_MAX_LINE]
    return may_be_command(line) and (
        looks_like_command(line) or _is_program(first_word(line)) or bool(_SHELL_SYNTAX.search(line))
    )


def _is_program(word: str) -> bool:
    return word in _MORE_PROGRAMS or bool(_NAMED_LIKE_A_PROGRAM.fullmatch(word))
