"""A set of targets as a runbook writes it, and lists of their names. Nothing here runs a program."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypedDict

from runsheets import humanize, limits
from runsheets.errors import TargetError
from runsheets.variable_names import REFERENCE, mentioned

# A set of the kind `environment` stands for one that only the environments define, until one is chosen.
Kind = Literal["ssh", "inventory", "kubectl", "docker", "command", "each", "environment"]

TARGET = "TARGET"

_WORD = re.compile(r"(?:\[[^\[\]]*\]|[^\s,])+")  # A comma between brackets is part of a range.
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"([0-9]+)-([0-9]+)(?:/([0-9]+))?")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:@%+=-]{0,252}")
_LONGEST_ITEM = 1024


@dataclass(frozen=True)
class TargetSet:
    """Any text here but `text` may mention inputs and captured values, as `$NAME`."""

    text: str  # What `on` or `each` says: `web`, `ssh:$HOSTS`, `REGION in $REGIONS`.
    kind: Kind
    names: tuple[str, ...] = ()  # Hosts, pods, containers or items, before they are split and expanded.
    inventory: str | None = None
    limit: str | None = None  # Ansible's pattern.
    options: tuple[str, ...] = ()  # For kubectl.
    selector: str | None = None
    container: str | None = None
    program: str | None = None  # `docker` or `podman`. None is whichever is installed.
    command: tuple[str, ...] = ()
    sudo: str | None = None  # The user to become.
    send: tuple[str, ...] = ()  # Secrets that go to the target even if a block does not mention them.
    variable: str = TARGET  # Where a block reads its own target, beside TARGET.

    @property
    def is_remote(self) -> bool:
        return self.kind != "each"

    @property
    def is_listed(self) -> bool:
        """Whether its names are known without asking a program."""
        return not (self.inventory or self.selector or self.kind == "environment")

    @property
    def is_single(self) -> bool:
        """Whether it is one target, whatever the inputs are."""
        return len(self.names) == 1 and bool(_NAME.fullmatch(self.names[0]))

    @property
    def settings(self) -> tuple[str, ...]:
        """Its texts other than the names and the command."""
        single = (self.inventory, self.limit, self.selector, self.container, self.sudo)
        return (*self.options, *filter(None, single))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The inputs and captured values that it needs."""
        return tuple(name for name in mentioned(*self.names, *self.settings, *self.command) if name != TARGET)

    def listed_names(self, values: Mapping[str, str]) -> list[str]:
        if self.kind == "environment":
            raise TargetError(f"the set '{self.text}' depends on the environment, and none is chosen")
        text = " ".join(substitute(each, values) for each in self.names)
        return split_names(text, items=self.kind == "each")


class TargetList(TypedDict):
    """A set as it was resolved. It goes on record, and has all that is needed to reach each target again."""

    names: list[str]
    pins: dict[str, str]  # What they all share, such as `context` and `namespace`, or `endpoint`.
    hosts: dict[str, dict[str, str]]  # What an inventory says of each, such as `address`, `user` and `port`.


def substitute(text: str, values: Mapping[str, str]) -> str:
    """Put each value in place of its `$NAME`, once. No shell reads the result."""

    def value_of(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) not in values:
            raise TargetError(f"{name} has no value")
        return values[name]

    return REFERENCE.sub(value_of, text)


def split_names(text: str, *, items: bool = False) -> list[str]:
    """Split at blanks and commas, and expand ranges. The order is kept, and a name counts once."""
    words = _WORD.findall(text)
    if (count := sum(map(_count, words))) > limits.TARGETS:
        raise TargetError(f"there are {count:,} names, which is over the limit of {limits.TARGETS:,}")
    names = list(dict.fromkeys(name for word in words for name in _expand(word)))
    for name in names:
        check_name(name, item=items)
    return names


def check_written_names(text: str, *, items: bool = False) -> None:
    """Refuse what `split_names` would, as far as that is known before each `$NAME` has a value."""
    if not (words := _WORD.findall(text)):
        raise TargetError("it names nothing")
    if "$" in REFERENCE.sub("", text):
        raise TargetError("no shell reads it, so a $ can only start $NAME or ${NAME}")
    known = (word for word in words if not ("[" in word and "$" in word))
    split_names(REFERENCE.sub(lambda found: found[1] or found[2], " ".join(known)), items=items)


def check_name(name: str, *, item: bool = False) -> None:
    """A target's name becomes an argument of a program. An item only ever becomes a variable."""
    if item and not (name.isprintable() and len(name) <= _LONGEST_ITEM):
        raise TargetError(f"the item {humanize.clip(name, 80)!r} is too long, or holds a control character")
    if not item and not _NAME.fullmatch(name):
        raise TargetError(
            f"{humanize.clip(name, 80)!r} cannot be the name of a target: a name starts with a letter, "
            "a digit or _, and has only those and . : @ % + = -"
        )


def _count(word: str) -> int:
    """No fewer than the names that a word gives, without making them."""

    def size(part: str) -> int:
        if not (found := _RANGE.fullmatch(part.strip())):
            return 1
        if len(found[0]) > 60:
            raise TargetError(f"the range {humanize.clip(part, 40)} is over the limit of {limits.TARGETS:,}")
        return max(int(found[2]) - int(found[1]), 0) // max(int(found[3] or 1), 1) + 1

    terms = re.split("[!&^]", word) if "[" in word else [word]
    return sum(
        math.prod(sum(map(size, each.split(","))) for each in _BRACKETS.findall(term)) for term in terms
    )


def _expand(word: str) -> list[str]:
    if "[" not in word:
        return [word]
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # Slow to import.

    try:
        return list(NodeSet(word, resolver=RESOLVER_NOGROUP))  # Looking up a group would run a command.
    except (NodeSetException, ValueError) as error:
        raise TargetError(f"{humanize.clip(word, 80)} is not a range such as web[01-12]: {error}") from error


def fold(names: Iterable[str], most: int = 200) -> str:
    """Names in brief, as `web[01-11],db1`, in `most` characters or so."""
    names = list(names)
    if len(names) > 2 and all(map(_NAME.fullmatch, names)):
        from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

        text = str(NodeSet.fromlist(names, resolver=RESOLVER_NOGROUP))
    else:
        text = ",".join(names)
    return text if len(text) <= most else f"{humanize.clip(text, most)} ({len(names):,} in all)"
