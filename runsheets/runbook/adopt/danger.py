"""Spot commands that look destructive. This is a hint, and no guarantee."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.shell import ASSIGNMENT, Command, base_name, shorten

_ALWAYS = ""
# Each key lists programs. They look destructive when a later argument matches the pattern.
_RULES = {
    "rm shred mkfs mke2fs mkswap wipefs blkdiscard truncate dropdb dropuser userdel": _ALWAYS,
    "lvremove vgremove pvremove lvreduce pkill killall": _ALWAYS,
    "kubectl oc k": r"delete|drain|--replicas[= ]0|--force|--prune",
    "docker docker-compose podman nerdctl crictl": r"rm[ip]?|prune|kill|down",
    "helm": r"uninstall|delete",
    "terraform tofu pulumi": r"destroy|-destroy|-auto-approve|rm",
    "aws gcloud az gsutil openstack": r"(?:delete|terminate|purge)[\w-]*|rb|--delete",
    "git": r"--hard|--force|--force-with-lease|push(?: \S+){0,4} -f|clean|branch -D",
    "find rsync": r"--?delete[\w-]*",
    "dd": r"of=(?!/dev/null)\S+",
    "fdisk sfdisk sgdisk parted": r"mklabel|mkpart|--zap-all|-Z|--delete",
    "ceph rbd rados zfs zpool": r"zap|purge|destroy|delete",
    "etcdctl": r"del|remove|restore",
    "redis-cli": r"(?i:flushall|flushdb|del|shutdown)",
    "patronictl": r"reinit|remove|failover",
    "virsh virtctl": r"destroy|undefine|stop",
    "systemctl": r"reboot|poweroff|halt",
    "iptables ip6tables nft": r"-F|--flush|flush",
    "crontab": r"-r",
    "kill": r"-9|-KILL|-SIGKILL",
    "chmod chown": r"-R",
    "curl": r"(?:-X ?|--request[ =])DELETE",
}
_PATTERNS = {
    program: re.compile(rule and rf"(?<!\S)(?:{rule})(?!\S)")
    for programs, rule in _RULES.items()
    for program in programs.split()
}
_POWER = re.compile(r"\s*(?>(?:(?:sudo|ssh \S+) )*)(?:/\w+/)?(?:reboot|shutdown|poweroff|halt)(?!\S)")
_SQL = re.compile(
    r"(?<![\w-])(?:DROP\s|TRUNCATE\s|(?i:drop\s+(?:table|database|schema|index|view|user|role|column|keyspace)\b"
    r"|truncate\s+table\b|delete\s+from\b)|dropDatabase\b)"
)
_SEPARATOR = re.compile(r"[;|&\n`]")

# In any program. Nothing but a word speaks for these, so they are guesses.
_VERB = re.compile(
    r"(?:[\w-]{1,40}[:_-])?(?:destroy|delete|purge|wipe|erase|drop|remove|rm|del|truncate|terminate|uninstall"
    r"|decommission|prune|flush|zap|nuke|reboot|shutdown|poweroff)(?:[:_-][\w-]{1,40})?"
)
_PHRASE = re.compile(
    r" (?:power (?:off|cycle|reset)|--(?:delete|destroy|purge|wipe))(?!\S)|\bgit push .{0,200}(?:-d | :\w)"
)
_ONLY_LOOKS = frozenset(
    {"get", "list", "ls", "show", "describe", "status", "log", "logs", "help", "--help", "can-i", "search"}
)
_TAKE_NO_VERB = frozenset(
    {
        "last",
        "tr",
        "sed",
        "awk",
        "jq",
        "mkdir",
        "touch",
        "cp",
        "mv",
        "tail",
        "head",
        "less",
        "for",
        "export",
        "git",
    }
)
_MAX_SUBCOMMANDS = 3


def find_danger(commands: Sequence[Command], rereadings: Rereadings) -> str | None:
    """The first command that looks destructive."""
    return find_known_danger(commands, rereadings) or _find(commands, rereadings, _sounds_destructive)


def find_known_danger(commands: Sequence[Command], rereadings: Rereadings) -> str | None:
    """Like `find_danger`, but only for programs that we know."""
    return _find(commands, rereadings, _looks_destructive)


def _find(commands: Sequence[Command], rereadings: Rereadings, test: Callable[[str], bool]) -> str | None:
    for command in commands:
        for text in _texts_that_run(command, rereadings):
            for part in _SEPARATOR.split(text):
                if test(part):
                    return shorten(part)
    return None


def _texts_that_run(command: Command, rereadings: Rereadings) -> Iterator[str]:
    if not command.inert or rereadings.runs_output_of(command):
        yield " ".join(command.arguments)
    yield from (word.text for word in command.input if rereadings.of(word))


def _looks_destructive(text: str) -> bool:
    if _SQL.search(text) or _POWER.match(text):
        return True
    words, tried = text.split(), set()
    for index, word in enumerate(words):
        name = base_name(word.lstrip("$('\""))
        program = "mkfs" if name.startswith("mkfs.") else name
        if program in _PATTERNS and program not in tried:
            tried.add(program)
            if _PATTERNS[program].search(" ".join(words[index + 1 :])):
                return True
    return False


def _sounds_destructive(text: str) -> bool:
    words = [word for word in text.split() if word != "sudo" and not ASSIGNMENT.match(word)]
    if not words or not _ONLY_LOOKS.isdisjoint(words):
        return False
    program = base_name(words[0])
    if program != "tr" and _PHRASE.search(text):
        return True
    operands = [word for before, word in pairwise(words) if not word.startswith("-") and not _takes(before)]
    verbs = [] if program in _TAKE_NO_VERB else operands[:_MAX_SUBCOMMANDS]
    return any(map(_VERB.fullmatch, verbs))


def _takes(option: str) -> bool:
    """Whether the next word may be its value."""
    return len(option) == 2 and option.startswith("-") and option not in ("--", "-f", "-y", "-v", "-q")
