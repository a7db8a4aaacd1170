"""Spot commands that look destructive. This is a hint, and no guarantee."""

import re
from collections.abc import Iterator, Sequence

from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.shell import Command, base_name, shorten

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


def find_danger(commands: Sequence[Command], rereadings: Rereadings) -> str | None:
    """The first command that looks destructive."""
    for command in commands:
        for text in _texts_that_run(command, rereadings):
            for part in _SEPARATOR.split(text):
                if _looks_destructive(part):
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
